"""Models from bytes and with supplied weights, their metadata, and runs for some outputs."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def parsed(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def product(w):
    return parsed("g (float[batch, ?] x) => (float[batch, ?] y) { y = MatMul(x, w) }", w=w)


def with_external(model, location):
    tensor = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(tensor, location)
    tensor.ClearField("raw_data")
    return model.SerializeToString()


def test_any_buffer_is_a_model_and_may_change_afterwards(od):
    w = np.arange(3 * 4000, dtype=np.float32).reshape(3, -1)
    content = bytearray(product(w).SerializeToString())
    models = [od.load(form) for form in (bytes(content), content, memoryview(content))]
    content[:] = bytes(len(content))
    content.clear()
    for model in models:
        assert_array_equal(model.run({"x": X})["y"], X @ w)


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (b"", "is empty"),
        (b"model.onnx", "is not an ONNX model"),
        (b"\x08\x0a\x3a\x7f", "truncated"),
    ],
)
def test_other_bytes_are_told_apart(od, content, hint):
    with pytest.raises(ValueError, match=f"the model in memory: .*{hint}"):
        od.load(content)


def test_bytes_reach_external_data_only_within_a_folder_that_is_given(od, tmp_path, monkeypatch):
    (tmp_path / "w.bin").write_bytes(X.T.tobytes())
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path)
    content = with_external(product(X.T), "w.bin")
    with pytest.raises(ValueError, match=r"initializer 'w'.*give a data folder"):
        od.load(content)
    assert_array_equal(od.load(content, data_folder=tmp_path).run({"x": X})[0], X @ X.T)
    (tmp_path / "inner" / "model.onnx").write_bytes(content)
    assert_array_equal(od.load("inner/model.onnx", data_folder=".").run({"x": X})[0], X @ X.T)
    with pytest.raises(ValueError, match="outside the data folder"):
        od.load(with_external(product(X.T), "../w.bin"), data_folder="inner")


@pytest.mark.parametrize("device", [None, "queued"])
@pytest.mark.parametrize("columns", [2, 100, 30_000])
@pytest.mark.parametrize("order", "CF")
def test_a_supplied_weight_is_copied_in_place_of_the_stored_one(od, device, columns, order):
    w = np.asarray(np.arange(3 * columns).reshape(3, -1) % 101, np.float32, order)
    expected = X @ w
    supplied = w if device is None else od.tensor(w, device=device)
    model = od.load(product(w + 1).SerializeToString(), device, weights={"w": supplied})
    supplied[...] = 0
    assert_array_equal(model.run({"x": X})[0], expected)


def test_supplied_weights_bind_inputs_replace_defaults_and_decide_shapes(od):
    content = parsed(
        """g (float[2, 3] x, int64[2] shape, float gain) => (float[?, ?] y) {
          scaled = Mul(x, gain)
          y = Reshape(scaled, shape)
        }""",
        gain=np.array(1, np.float32),
    ).SerializeToString()
    model = od.load(content, weights={"shape": [3, 2], "gain": 2.0})
    assert [(port.name, port.has_default) for port in model.inputs] == [
        ("x", False),
        ("gain", True),
    ]
    assert_array_equal(model.run({"x": X})[0], 2 * X.reshape(3, 2))
    assert_array_equal(model.run({"x": X, "gain": 3})[0], 3 * X.reshape(3, 2))
    with pytest.raises(ValueError, match=r"'shape': is i64\[1\], but the model wants i64\[2\]"):
        od.load(content, weights={"shape": [6]})


def test_int4_is_supplied_as_its_packed_bytes(od):
    model = parsed("g (float scale) => (float[3] y) { y = DequantizeLinear(w, scale) }")
    model.graph.initializer.append(TensorProto(name="w", data_type=TensorProto.INT4, dims=[3]))
    content = model.SerializeToString()
    opened = od.load(content, weights={"w": np.array([0xF1, 0x07], np.uint8)})
    assert opened.run({"scale": 2})[0].tolist() == [2, -2, 14]
    with pytest.raises(ValueError, match="as a list of u8"):
        od.load(content, weights={"w": np.array([1, -1, 7], np.int8)})
    with pytest.raises(ValueError, match="takes 2 bytes, but 3"):
        od.load(content, weights={"w": np.zeros(3, np.uint8)})


@pytest.mark.parametrize(
    ("weights", "hint"),
    [
        ({"v": X.T}, "'v': the main graph has no initializer or input of that name"),
        ({"w": X}, r"'w': is f32\[2, 3\], but the model wants f32\[3, 2\]"),
        ({"w": X.T.astype("f8")}, r"'w': is f64\[3, 2\], but"),
    ],
)
def test_a_weight_that_does_not_fit_is_named(od, weights, hint):
    with pytest.raises(ValueError, match=hint):
        od.load(product(X.T).SerializeToString(), weights=weights)


def test_metadata_and_the_names_of_free_dimensions(od):
    model = product(X.T)
    bare = od.load(model.SerializeToString())
    assert bare.metadata == od.Metadata("", "", "", "", "g", "", None, 10, {})
    assert bare.inputs[0].dimension_names == ("batch", None)
    assert bare.inputs[0].shape == (None, None)

    model.producer_name, model.producer_version, model.domain = "exporter", "2.1", "org.example"
    model.doc_string, model.graph.doc_string, model.model_version = "reads", "layers", 0
    custom = {"alphabet": "\n".join(map(chr, range(0x4E00, 0x9FFF))), "empty": ""}
    helper.set_model_props(model, custom)
    described = od.Metadata("exporter", "2.1", "org.example", "reads", "g", "layers", 0, 10, custom)
    assert od.load(model.SerializeToString()).metadata == described


def test_metadata_is_always_text_and_has_a_limit(od):
    content = product(X.T).SerializeToString()
    entry = b"\x72\x08\x0a\x01k\x12\x03a\x00\xff"
    assert od.load(content + entry).metadata.custom == {"k": r"a\x00\xff"}
    with pytest.raises(NotImplementedError, match="metadata has over 1000000 entries"):
        od.load(content + b"\x72\x00" * 1_000_001)


@pytest.fixture
def branching(od):
    text = """g (float[n] x, int64[k] at, int64 rounds, float gain) =>
        (float[n] scaled, float[k] picked, int64[1, ?] places, float[n] doubled, float one) {
      scaled = Mul(x, gain)
      picked = Gather(scaled, at)
      places = NonZero(scaled)
      doubled = Loop(rounds, "", scaled) <body = b (int64 i, bool go, float[n] a)
                                                 => (bool more, float[n] twice) {
        more = Identity(go)
        twice = Add(a, a)
      }>
      one = Constant<value_float = 1.0>()
    }"""
    return od.load(parsed(text, gain=np.array(3, np.float32)).SerializeToString())


def test_every_choice_of_outputs_gives_what_the_whole_model_does(branching):
    inputs = {"x": [1, 0, 2], "at": [2], "rounds": 2}
    whole = {name: tensor.tolist() for name, tensor in branching.run(inputs).items()}
    assert list(whole.values()) == [[3, 0, 6], [6], [[0, 2]], [12, 0, 24], 1]
    for bits in [*range(1, 32), 1]:
        names = [name for i, name in enumerate(whole) if bits >> i & 1][::-1]
        results = branching.run(inputs, outputs=names)
        assert [(name, each.tolist()) for name, each in results.items()] == [
            (name, whole[name]) for name in names
        ]


def test_work_that_the_outputs_do_not_need_is_not_done(od, branching):
    troubling = {"x": [1, 0, 2], "at": [99], "rounds": 2**62, "gain": 2}
    with pytest.raises(IndexError):
        branching.run(troubling, outputs=["picked"])
    assert branching.run(troubling, outputs=["scaled"])[0].tolist() == [2, 0, 4]
    target = od.zeros(1)
    branching.run({"x": [1]}, outputs=["scaled"], out={"scaled": target})
    assert target.tolist() == [3]
    assert "nonzero" not in branching.explain()
    assert branching.select(["one"]).run({})[0].item() == 1
    with pytest.raises(ValueError, match="missing input 'at';"):
        branching.run({"x": [1]}, outputs=["picked"])
    with pytest.raises(
        ValueError, match=r"no output named 'z'; the model gives:\n  scaled: f32\[n"
    ):
        branching.select(["z"])
    with pytest.raises(TypeError, match=r"such as \['one'\]"):
        branching.select("one")
