"""opdock call."""

import numpy as np
import pytest

X = np.arange(-2, 4, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("add b=X a=X", X + X),
        ("mul a=X b=-1.5e0", X * -1.5),
        ("add a=+2 b=3", np.int64(5)),
        ("where condition=false a=0 b=X", X),
        ("sum x=X axes=1 keep_axes=true", X.sum(1, keepdims=True)),
        ("sum x=X axes=-2 keep_axes=0", X.sum(0)),
        ("reshape x=X shape=3,2", X.reshape(3, 2)),
        ("reshape x=X shape=(6,)", X.ravel()),
        ("permute x=X order=[1,0]", X.T),
        ("concat parts=X,X axis=1", np.hstack([X, X])),
        ("cast x=X dtype=i8", X.astype(np.int8)),
        ("iota count=3 dtype=u16", np.arange(3, dtype=np.uint16)),
        ("hard_sigmoid x=X alpha=0.25 beta=0", np.clip(X / 4, 0, 1)),
        ("gelu x=20.0 approximation=tanh", np.float32(20)),
    ],
)
def test_each_type_of_argument_is_read(outputs_of, saved, device, line, expected):
    args = [word.replace("X", str(saved(X))) for word in line.split()]
    outputs = outputs_of("call", *args, "--device", device)
    np.testing.assert_array_equal(outputs["out"], expected, strict=True)


def test_without_out_the_result_is_printed(opdock, saved):
    result = opdock("call", "relu", f"x={saved(X)}", "--device", "reference")
    assert result.stdout == "out:\n[[0, 0, 0],\n [1, 2, 3]] (f32[2, 3] on reference)\n"
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("line", "status", "hint"),
    [
        ("sofmax x=X", 1, "did you mean 'softmax'?"),
        ("zzzzzz", 1, "`opdock ops` lists them"),
        ("matmul a=X b=X", 1, "a is [2, 3], b is [2, 3]"),
        ("softmax x=X axis=2", 1, "axis"),
        ("gelu x=X approximation=tan", 1, "tanh"),
        ("add a=X", 2, "'b' is missing; add b=FILE.npy"),
        ("add a=X b=", 2, "b=: wanted a .npy file"),
        (f"add a=X b={2**63}", 2, "a number that fits i64"),
        ("add X X", 2, "wanted NAME=VALUE"),
        ("add a=X c=X", 2, "add's arguments: a, b"),
        ("add a=X a=X", 2, "'a' is given twice"),
        ("softmax x=X axis=1.5", 2, "axis=1.5: wanted an integer"),
        ("softmax x=X axis=+-1", 2, "wanted an integer"),
        ("hard_sigmoid x=X alpha=0,5", 2, "alpha=0,5: wanted a number"),
        ("sum x=X keep_axes=yes", 2, "wanted true or false"),
        ("reshape x=X shape=2x3", 2, "wanted integers, such as 1,2"),
        ("cast x=X dtype=float32", 2, "f32"),
    ],
)
def test_a_mistake_gets_one_line(failure, saved, line, status, hint):
    args = [word.replace("X", str(saved(X))) for word in line.split()]
    (message,) = failure("call", *args, "--device", "reference", status=status).splitlines()
    assert message.startswith("opdock: ")
    assert hint in message


def test_out_must_be_a_folder(failure, saved):
    file = saved(X)
    message = failure("call", "relu", "x=1", "--device", "reference", "--out", file)
    assert f"{file}: cannot make this folder" in message
    np.testing.assert_array_equal(np.load(file), X)


def test_a_result_that_cannot_be_stored_names_its_file(failure, tmp_path):
    (tmp_path / "0.npy").mkdir()
    message = failure("call", "relu", "x=1", "--device", "reference", "--out", tmp_path)
    assert f"{tmp_path / '0.npy'}: cannot write it" in message
    assert [file.name for file in tmp_path.iterdir()] == ["0.npy"]
