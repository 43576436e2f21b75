"""The forms that model files take, and files that are no models."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import assert_same, floats, ints, model_of, node

W = floats(2, 3)


def giving(weight):
    """A model whose result is its weight `w`."""
    return model_of([node("Identity", ["w"], ["y"])], weights={"w": weight})


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def giving_encoded(tensor):
    """The same for a TensorProto's bytes, in forms that the onnx package would not write."""
    model = model_of([node("Identity", ["w"], ["y"])])
    graph = model.graph.SerializeToString() + field(5, tensor)
    model.ClearField("graph")
    return model.SerializeToString() + field(7, graph)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
)
def test_typed_fields_and_raw_data_give_the_same_tensor(dtype, run):
    array = ints(0, 1, -1, 100).astype(dtype)
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    typed = helper.make_tensor("w", kind, array.shape, array)
    assert not typed.raw_data
    assert_same(run(giving(typed)) + run(giving(array)), [array, array])


def test_bf16_is_read_from_its_bit_patterns(run):
    weight = TensorProto(name="w", dims=[2], data_type=16, int32_data=[0x3FC0, 0xC000])
    model = model_of([node("Cast", ["w"], ["y"], to=TensorProto.FLOAT)], weights={"w": weight})
    assert_same(run(model), [np.float32([1.5, -2])])


@pytest.mark.parametrize(
    ("dtype", "key"), [("f4", 4 << 3 | 5), ("f8", 10 << 3 | 1), ("i4", 5 << 3), ("i8", 7 << 3)]
)
def test_repeated_fields_may_be_packed_or_not(dtype, key, run):
    array = np.array([[1, -2, 300]], dtype)
    tensor = TensorProto(name="w", data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
    encoded = tensor.SerializeToString() + field(1, varint(1) + varint(3))
    for value in array.flat:
        encoded += varint(key) + (value.tobytes() if dtype[0] == "f" else varint(int(value)))
    assert_same(run(giving_encoded(encoded)), [array])


@pytest.mark.parametrize(("dtype", "number", "wire_type"), [("f4", 4, 5), ("f8", 10, 1)])
@pytest.mark.parametrize(
    "pieces", [[50_000], [3, 20_000, 1, 1, 9_000, 30_000, 5], [8_191, 8_192], [1] * 10_000], ids=len
)
def test_a_long_list_of_floats_may_come_in_any_pieces(dtype, number, wire_type, pieces, run):
    array = floats(sum(pieces), dtype=dtype)
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    encoded = b""
    for piece in np.split(array, np.cumsum(pieces)[:-1]):
        unpacked = varint(number << 3 | wire_type) + piece.tobytes()
        encoded += unpacked if piece.size == 1 else field(number, piece.tobytes())
    encoded += TensorProto(name="w", dims=array.shape, data_type=kind).SerializeToString()
    assert run(giving_encoded(encoded))[0].tobytes() == array.tobytes()


def test_the_last_of_several_raw_fields_counts(run):
    large = floats(10_000)
    for first, last in [(large, W), (W, large), (-large, large)]:
        encoded = field(9, first.tobytes()) + numpy_helper.from_array(last, "w").SerializeToString()
        assert_same(run(giving_encoded(encoded)), [last])


def test_large_tensors_may_stand_in_nodes_branches_and_functions(device, run):
    parts = [floats(20_000) + i for i in range(4)]

    def constant(name, index):
        return node("Constant", [], [name], value=numpy_helper.from_array(parts[index]))

    branch = helper.make_graph(
        [node("Neg", ["inner"], ["out"])],
        "branch",
        [],
        [helper.make_empty_tensor_value_info("out")],
        [numpy_helper.from_array(parts[1], "inner")],
    )
    nodes = [
        constant("a", 0),
        node("If", ["flag"], ["b"], then_branch=branch, else_branch=branch),
        node("Shift", ["a"], ["c"], domain="own"),
        node("Shift", ["b"], ["d"], domain="own"),
        node("Sum", ["c", "d", "w"], ["y"]),
    ]
    inputs = {"flag": np.array(True)}
    model = model_of(nodes, inputs, weights={"w": parts[3]})
    body = [constant("k", 2), node("Add", ["x", "k"], ["y"])]
    model.functions.append(
        helper.make_function("own", "Shift", ["x"], ["y"], body, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("own", 1))
    assert_same(run(model, inputs, device), [parts[0] - parts[1] + 2 * parts[2] + parts[3]])


def test_damage_in_or_after_a_large_tensor_is_reported(refusal):
    tensor = numpy_helper.from_array(floats(20_000), "w").SerializeToString()
    whole = giving_encoded(tensor)
    for content in (whole[:-1], whole + b"\x3a\x7f", giving_encoded(tensor[:-1])):
        assert "is truncated or damaged" in refusal(content)


@pytest.mark.parametrize("shift", range(8))
def test_raw_data_may_lie_at_any_address(shift, device, run):
    model = model_of([node("Neg", ["w"], ["y"])], weights={"w": W.astype("f8")})
    model.producer_name = "x" * shift
    assert_same(run(model, device=device), [-W.astype("f8")])


def test_any_byte_but_zero_is_true(run):
    weight = TensorProto(name="w", dims=[3], data_type=TensorProto.BOOL, raw_data=b"\0\2\xff")
    assert run(giving(weight))[0].tobytes() == b"\0\1\1"


def test_tensors_may_be_empty_or_of_rank_zero(run):
    for array in (floats(2, 0), np.float32(3)):
        assert_same(run(giving(array)), [array])


def test_the_default_domain_may_be_spelled_out(run):
    model = giving(W)
    model.graph.node[0].domain = model.opset_import[0].domain = "ai.onnx"
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 99))
    assert_same(run(model), [W])


def test_unknown_fields_are_skipped(run):
    unknown = field(900, b"new") + varint(901 << 3) + b"\1"
    unknown += varint(902 << 3 | 1) + bytes(8) + varint(903 << 3 | 5) + bytes(4)
    tensor = unknown + numpy_helper.from_array(W, "w").SerializeToString()
    assert_same(run(giving_encoded(tensor) + unknown), [W])


def test_a_name_that_is_not_utf8_is_escaped(refusal):
    model = model_of([node("ImageDecoder", ["w"], ["y"], name="é??")], weights={"w": W})
    assert r"é\xff\x00 (ImageDecoder)" in refusal(
        model.SerializeToString().replace(b"??", b"\xff\0")
    )


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "f32[3] takes 12 bytes, but 8 are stored"),
        ({"dims": [1], "float_data": [1, 2]}, "f32[1] takes 4 bytes, but 8 are stored"),
        ({"dims": [2**40]}, "but 0 are stored"),
        ({"dims": [-1]}, "no tensor has the shape [-1]"),
        ({"dims": [2**32, 2**32]}, "no tensor has the shape"),
        ({"data_type": TensorProto.FLOAT6E2M3, "dims": [5]}, "float6e2m3[5] takes 4 bytes, but 0"),
        ({"data_type": TensorProto.COMPLEX64}, "the element type complex64 is not supported"),
        ({"data_type": 99}, "the element type 99 is not supported"),
    ],
)
def test_a_tensor_that_makes_no_sense_is_named(fields, problem, refusal):
    message = refusal(giving(TensorProto(**{"name": "w", "data_type": 1} | fields)))
    assert "initializer 'w'" in message
    assert problem in message


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "is empty"),
        (giving(W).SerializeToString()[:40], "is truncated or damaged"),
        (giving(W).SerializeToString()[:-6], "is truncated or damaged"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html></html>", "is a web page"),
        (b"PK\3\4" + bytes(30), "is a zip archive"),
        (b"\x93NUMPY\1\0", "is not an ONNX model"),
        (b"Entry not found", "is not an ONNX model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model_is_identified(content, problem, refusal):
    message = refusal(content)
    assert "model.onnx: " in message
    assert problem in message


def test_a_missing_file_or_a_folder_is_named(refusal, tmp_path):
    assert "absent.onnx: no such file" in refusal(tmp_path / "absent.onnx")
    assert "is a folder" in refusal(tmp_path)


def test_external_data_serves_weights_attributes_and_shapes(device, run, tmp_path):
    nodes = [
        node("Constant", [], ["c"], value=numpy_helper.from_array(2 * W)),
        node("Add", ["w", "c"], ["sum"]),
        node("Reshape", ["sum", "shape"], ["y"]),
    ]
    path = tmp_path / "mödel 模型" / "mödel.onnx"
    path.parent.mkdir()
    onnx.save(
        model_of(nodes, weights={"w": W, "shape": ints(3, 2)}),
        path,
        save_as_external_data=True,
        location="dätä 1.bin",
        size_threshold=0,
        convert_attribute=True,
    )
    assert (path.parent / "dätä 1.bin").stat().st_size == 2 * W.nbytes + 16
    assert_same(run(path, device=device), [3 * W.reshape(3, 2)])


@pytest.fixture
def external(tmp_path):
    """Saves inner/model.onnx with `w` at a place. W is in inner/sub/w.bin and in inner.bin."""
    (tmp_path / "inner" / "sub").mkdir(parents=True)
    (tmp_path / "inner" / "sub" / "w.bin").write_bytes(b"?" + W.tobytes())
    (tmp_path / "inner.bin").write_bytes(W.tobytes())

    def save(**place):
        weight = TensorProto(name="w", dims=W.shape, data_type=1, data_location="EXTERNAL")
        for key, value in place.items():
            weight.external_data.add(key=key, value=str(value))
        path = tmp_path / "inner" / "model.onnx"
        path.write_bytes(giving(weight).SerializeToString())
        return path

    return save


def test_external_data_may_lie_in_a_subfolder_at_an_odd_offset(external, run):
    assert_same(run(external(location="sub/w.bin", offset=1)), [W])


def test_external_data_may_be_over_2_gb_and_start_past_4_gb(device, run, tmp_path):
    start, rows, row = 1 << 32, (1 << 20) + 1, floats(512)
    with (tmp_path / "w.bin").open("wb") as sparse:
        sparse.seek(start + (rows - 1) * row.nbytes)
        sparse.write(row.tobytes())
    table = TensorProto(name="w", dims=[rows, row.size], data_type=1, data_location="EXTERNAL")
    for key, value in {"location": "w.bin", "offset": start, "length": rows * row.nbytes}.items():
        table.external_data.add(key=key, value=str(value))
    inputs = {"i": np.array([rows - 1, 7])}
    model = model_of([node("Gather", ["w", "i"], ["y"])], inputs, weights={"w": table})
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert_same(run(tmp_path / "model.onnx", inputs, device), [np.stack([row, 0 * row])])


def test_external_data_outside_the_folder_is_refused(external, refusal, tmp_path):
    (tmp_path / "inner" / "link.bin").symlink_to(tmp_path / "inner.bin")
    (tmp_path / "inner" / "up").symlink_to(tmp_path)
    absolute = tmp_path / "inner.bin"
    for location in ("../inner.bin", "sub/../../inner.bin", absolute, "link.bin", "up/inner.bin"):
        assert "is outside the model's folder" in refusal(external(location=location))


def test_a_model_and_its_data_may_both_link_into_one_folder(external, run, tmp_path):
    blob = external(location="model.data")
    (blob.parent / "blob").write_bytes(W.tobytes())
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to(blob)
    (snapshot / "model.data").symlink_to(blob.parent / "blob")
    assert_same(run(snapshot / "model.onnx"), [W])


@pytest.mark.parametrize(
    ("place", "problem"),
    [
        ({}, "has no location"),
        ({"location": "absent.bin"}, "external data 'absent.bin': no such file"),
        ({"location": "sub/w.bin", "offset": 2}, "has 25 bytes, too few for 24 at offset 2"),
        ({"location": "sub/w.bin", "offset": 2**64 - 1}, "too few"),
        ({"location": "sub/w.bin", "offset": -1}, "the offset '-1' is not a count of bytes"),
        ({"location": "sub/w.bin", "length": 20}, "takes 24 bytes, but 20 are stored"),
    ],
)
def test_external_data_that_does_not_fit_is_refused(place, problem, external, refusal):
    assert problem in refusal(external(**place))
