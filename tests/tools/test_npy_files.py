""".npy files as NumPy writes them, and as accidents leave them."""

import numpy as np
import pytest

DTYPES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture
def copied(outputs_of):
    return lambda file: outputs_of("call", "copy", f"x={file}", "--device", "reference")["out"]


@pytest.fixture
def refusal(failure):
    def message(file):
        text = failure("call", "copy", f"x={file}", "--device", "reference")
        assert text.startswith(f"opdock: {file}: ")
        return text

    return message


def with_header(path, header, data=b""):
    path.write_bytes(b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data)
    return path


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", DTYPES)
def test_every_dtype_keeps_its_bits_in_either_byte_order(copied, saved, code, order):
    dtype = np.dtype(code)
    if dtype.kind == "f":
        values = [np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal, -0.0, -np.inf, 1.5]
    else:
        values = [0, 1] if dtype.kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max - 1, 1]
    result = copied(saved(np.array(values, order + code)))
    assert (result.dtype, result.tobytes()) == (dtype, np.array(values, dtype).tobytes())


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)], ids=str)
@pytest.mark.parametrize(
    "array",
    [CUBE, np.asfortranarray(CUBE), CUBE[1, 2, 3], CUBE[0, 0], CUBE[:, :0], CUBE.reshape(1, 24, 1)],
    ids=["c", "fortran", "rank 0", "rank 1", "empty", "ones"],
)
def test_every_layout_in_every_version(copied, saved, array, version):
    np.testing.assert_array_equal(copied(saved(array, version)), array, strict=True)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L, 4L), }", CUBE),
        ('{"shape":(4,3,2),"fortran_order":True,"descr":"<f4"}\n', CUBE.T),
        ("{'descr': '<f4', 'fortran_order': True, 'shape': (2, 0, 4)}", CUBE[:, :0]),
        ("{'descr': '<f4', 'fortran_order': True, 'shape': ()}", CUBE[1, 2, 3]),
    ],
    ids=["python 2", "compact", "empty fortran", "rank 0 fortran"],
)
def test_headers_as_other_writers_spell_them(copied, tmp_path, header, expected):
    file = with_header(tmp_path / "x.npy", header, expected.tobytes("A"))
    np.testing.assert_array_equal(copied(file), expected, strict=True)


def test_a_written_file_is_what_numpy_would_write_but_for_padding(opdock, saved, tmp_path):
    file = saved(CUBE)
    opdock("call", "copy", f"x={file}", "--device", "reference", "--out", tmp_path)
    written = (tmp_path / "0.npy").read_bytes()
    assert written[10:].split() == file.read_bytes()[10:].split()
    assert (len(written) - CUBE.nbytes) % 64 == 0


def test_bf16_is_written_as_f32(outputs_of, saved):
    outputs = outputs_of("call", "cast", f"x={saved(CUBE)}", "dtype=bf16", "--device", "reference")
    np.testing.assert_array_equal(outputs["out"], CUBE, strict=True)


def test_a_file_cut_at_any_length_is_called_truncated(refusal, saved):
    file = saved(CUBE[0, 0])
    whole = file.read_bytes()
    for length in range(len(whole)):
        file.write_bytes(whole[:length])
        assert ("it is truncated" if length else "it is empty") in refusal(file)


@pytest.mark.parametrize(
    ("dtype", "hint"),
    [
        ("<c8", "its dtype is '<c8'"),
        ("<U3", "its dtype is '<U3'"),
        ("O", "its dtype is '|O'"),
        ("<M8[s]", "its dtype is '<M8[s]'"),
        ([("é", "f4")], "structured array"),
    ],
    ids=str,
)
def test_an_unsupported_dtype_is_named(refusal, saved, dtype, hint):
    assert hint in refusal(saved(np.zeros(2, dtype)))


@pytest.mark.parametrize(
    ("shape", "hint"),
    [
        ("(-1,)", "damaged"),
        ("(x,)", "damaged"),
        (f"({2**64},)", "damaged"),
        (f"({2**62}, {2**62})", "truncated"),
        (f"({2**62}, {2**62}, 0)", "over the limit"),
    ],
)
def test_an_impossible_shape_is_refused(refusal, tmp_path, shape, hint):
    header = f"{{'descr': '<f4', 'fortran_order': True, 'shape': {shape}}}"
    assert hint in refusal(with_header(tmp_path / "x.npy", header))


def test_other_files_are_told_apart(refusal, saved, tmp_path):
    whole = saved(CUBE).read_bytes()
    np.savez(tmp_path / "x.npz", CUBE)
    assert ".npz" in refusal((tmp_path / "x.npz").rename(tmp_path / "archive.npy"))
    assert "No such file" in refusal(tmp_path / "absent.npy")
    assert "Is a directory" in refusal(tmp_path)
    file = tmp_path / "x.npy"
    assert "damaged" in refusal(with_header(file, "{'descr': '<f4', 'shape': ()}", bytes(4)))
    for content, hint in [
        (b"1,2,3\n", "it is no .npy file"),
        (whole * 2, "holds several arrays"),
        (whole[:6] + b"\4" + whole[7:], "format version is 4"),
    ]:
        file.write_bytes(content)
        assert hint in refusal(file)
