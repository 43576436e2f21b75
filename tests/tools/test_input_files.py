"""Inputs from .npz and .pb files, and inputs of another dtype than the model's."""

import io
import os
import zipfile

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

A = np.arange(6, dtype=np.float32).reshape(2, 3)
REFERENCE = ("--device", "reference")


@pytest.fixture
def archive(cmake_cache, tmp_path):
    if any(
        cmake_cache[f"MINIZIP_{part}"].endswith("NOTFOUND") for part in ("LIBRARY", "ZLIB_LIBRARY")
    ):
        pytest.skip("this build has no minizip")
    return tmp_path / "a = é 模型.npz"


@pytest.fixture
def difference(saved_model):
    return saved_model(
        [onnx.helper.make_node("Sub", ["a", "b/0"], ["y"])], {"a": [2, 3], "b/0": None}
    )


@pytest.fixture
def refusal(failure, archive):
    def message():
        text = failure("call", "copy", f"x={archive}", *REFERENCE)
        assert text.startswith(f"opdock: {archive}: ")
        return text

    return message


def npy_of(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def write_zip(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as file:
        for name, content in members:
            file.writestr(name, content)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_each_input_by_its_name(outputs_of, difference, archive, save):
    b = np.random.default_rng(1).random((100_000, 2, 3), np.float32)
    save(archive, **{"b/0": b, "a": np.asfortranarray(A)})
    assert_array_equal(outputs_of("run", difference, "--input", archive, *REFERENCE)["y"], A - b)


def test_a_name_picks_its_array_or_the_only_one(outputs_of, failure, difference, archive, tmp_path):
    np.savez(archive, a=A, labels=np.array(["unread"]))
    np.savez(tmp_path / "one.npz", A[0])
    only = f"b/0={tmp_path / 'one.npz'}"
    run = ("run", difference, *REFERENCE)
    assert_array_equal(outputs_of(*run, "--input", f"a={archive}", "--input", only)["y"], A - A[0])
    assert "no array named 'b/0', but 'a', 'labels'" in failure(*run, "--input", f"b/0={archive}")
    assert "the array 'labels': its dtype is '<U6'" in failure(*run, "--input", archive)
    assert "no input named 'arr_0'" in failure(*run, "--input", tmp_path / "one.npz")
    np.savez(archive, a=A)
    assert "given twice" in failure(*run, "--input", archive, "--input", archive, status=2)


def test_a_damaged_archive_is_refused_with_the_cause(refusal, archive):
    assert "No such file" in refusal()
    np.savez(archive, x=A)
    whole = archive.read_bytes()
    for content, hint in [
        (b"", "no zip archive"),
        (whole[:-30], "truncated"),
        (whole.replace(A.tobytes(), A[::-1].tobytes()), "it is damaged"),
    ]:
        archive.write_bytes(content)
        assert hint in refusal()
    write_zip(archive, [("data.pkl", b"")])
    assert "'data.pkl', which is no .npy file" in refusal()
    write_zip(archive, [("x.npy", npy_of(A)[:-1])])
    assert "the array 'x': f32[2, 3] needs 24 bytes" in refusal()
    write_zip(archive, [("x.npy", npy_of(A))], zipfile.ZIP_BZIP2)
    assert "another method than deflate" in refusal()
    with pytest.warns(UserWarning, match="Duplicate"):
        write_zip(archive, [("x.npy", npy_of(A))] * 2)
    assert "two arrays are named 'x'" in refusal()


def test_the_sizes_in_an_archive_have_limits(refusal, archive):
    write_zip(archive, [(f"{i}.npy", b"") for i in range(10_001)], zipfile.ZIP_STORED)
    assert "over 10000 arrays" in refusal()
    write_zip(archive, [("x" * 1021 + ".npy", b"")])
    assert "over 1024 bytes" in refusal()
    for claim, hint in [(2**31, "2 GiB or more"), (2**31 - 1, "it is damaged")]:
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
            file.writestr("x.npy", npy_of(A))
            file.filelist[0].file_size = claim
        assert hint in refusal()
    os.truncate(archive, 2**31)
    assert "2 GiB or more" in refusal()


def test_a_tensor_proto_is_an_input(outputs_of, failure, difference, tmp_path):
    onnx.save_tensor(onnx.numpy_helper.from_array(A, "another name"), tmp_path / "a.pb")
    onnx.save_tensor(
        onnx.helper.make_tensor("", onnx.TensorProto.INT64, [], [2]), tmp_path / "b.pb"
    )
    run = ("run", difference, "--input", "a=a.pb", "--input", "b/0=b.pb", *REFERENCE)
    assert_array_equal(outputs_of(*run, cwd=tmp_path)["y"], A - 2, strict=True)
    for content, hint in [
        ((tmp_path / "a.pb").read_bytes()[:-1], "b.pb: is truncated"),
        (onnx.TensorProto(data_type=1, dims=[2**40]).SerializeToString(), "but 0 are stored"),
        (onnx.TensorProto(data_type=1, dims=[2**62] * 2).SerializeToString(), "no tensor has"),
    ]:
        (tmp_path / "b.pb").write_bytes(content)
        assert hint in failure(*run, cwd=tmp_path)


@pytest.fixture
def arguments_for(saved_model, saved):
    def arguments(array, wanted):
        port = (onnx.helper.np_dtype_to_tensor_dtype(np.dtype(wanted)), None)
        model = saved_model([onnx.helper.make_node("Identity", ["x"], ["y"])], {"x": port})
        return "run", model, "--input", f"x={saved(array)}", *REFERENCE

    return arguments


@pytest.mark.parametrize(
    ("values", "given", "wanted"),
    [
        ([-(2**31), 2**31 - 1], "i8", "i4"),
        ([-1, 5], "i4", "i8"),
        ([2**63 - 1], "u8", "i8"),
        ([0, 1], "i8", "?"),
        ([True, False], "?", "f4"),
        ([-(2**63), 2**40, 2**24 - 1], "i8", "f4"),
        ([-0.0, 2.0**63], "f8", "u8"),
        ([np.nan, -np.inf, 2.0**-24], "f4", "f2"),
        ([], "f8", "i1"),
    ],
)
def test_a_dtype_is_converted_where_no_value_changes(
    opdock, arguments_for, tmp_path, values, given, wanted
):
    array = np.array(values, given)
    assert opdock(*arguments_for(array, wanted), "--out", tmp_path).stderr == ""
    assert_array_equal(np.load(tmp_path / "0.npy"), array.astype(wanted), strict=True)


def test_numbers_are_not_converted_to_the_codes_of_a_narrow_float(failure, saved_model, saved):
    cast = onnx.helper.make_node("Cast", ["x"], ["y"], to=onnx.TensorProto.FLOAT)
    model = saved_model([cast], {"x": (onnx.TensorProto.FLOAT8E5M2, None)})
    numbers = saved(np.array([1, 2], "f4"))
    assert "float8e5m2 in u8" in failure("run", model, "--input", f"x={numbers}", *REFERENCE)


@pytest.mark.parametrize("port", ["FLOAT", "FLOAT8E4M3FN", "FLOAT8E5M2"])
def test_codes_go_only_to_a_port_of_their_type(opdock, failure, saved_model, tmp_path, port):
    cast = onnx.helper.make_node("Cast", ["x"], ["y"], to=onnx.TensorProto.FLOAT)
    model = saved_model([cast], {"x": (getattr(onnx.TensorProto, port), None)})
    codes = onnx.helper.make_tensor("", onnx.TensorProto.FLOAT8E5M2, [2], [1, 2])
    onnx.save_tensor(codes, tmp_path / "x.pb")
    run = ("run", model, "--input", f"x={tmp_path / 'x.pb'}", "--out", tmp_path, *REFERENCE)
    if port == "FLOAT8E5M2":
        opdock(*run)
        assert_array_equal(np.load(tmp_path / "0.npy"), [1, 2])
    else:
        assert "it holds float8e5m2, which 'x' does not take" in failure(*run)


def test_f64_is_rounded_to_f32_with_a_note(opdock, arguments_for, tmp_path):
    array = np.asfortranarray([[0.1, 0.5], [1e-300, np.inf]])
    note = opdock(*arguments_for(array, "f4"), "--out", tmp_path).stderr
    assert (
        note == "opdock: converted the input x from f64 to f32, which rounded 2 of its 4 values\n"
    )
    assert_array_equal(np.load(tmp_path / "0.npy"), array.astype("f4"), strict=True)


@pytest.mark.parametrize(
    ("value", "given", "wanted"),
    [
        (2**31, "i8", "i4"),
        (-1, "i8", "u8"),
        (2**64 - 1, "u8", "i8"),
        (2, "u1", "?"),
        (2**24 + 1, "i4", "f4"),
        (2**63 - 1, "i8", "f8"),
        (2.0**63, "f8", "i8"),
        (0.5, "f4", "i8"),
        (np.nan, "f4", "i4"),
        (0.1, "f4", "f2"),
        (1e300, "f8", "f4"),
    ],
)
def test_the_first_value_that_would_change_is_named(failure, arguments_for, value, given, wanted):
    array = np.array([[0, 1, 0], [value, value, 0]], given)
    assert f"which cannot hold the {value} at [1, 0]" in failure(*arguments_for(array, wanted))
