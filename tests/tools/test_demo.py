"""opdock-demo, and its network under the command."""

import numpy as np
import onnxruntime
import pytest


@pytest.fixture(scope="module")
def folder(source_dir):
    return source_dir / "tools" / "demo"


@pytest.fixture(scope="module")
def odds(folder):
    session = onnxruntime.InferenceSession(folder / "digits.onnx")
    return session.run(None, {"images": np.load(folder / "images.npy")})[0]


@pytest.fixture
def demo(build_dir):
    return build_dir / "bin" / "opdock-demo"


def test_the_demo_answers_as_onnx_runtime_does(opdock, demo, device, odds, tmp_path):
    # Where cpu is built, the demo must find it unasked, unless it finds a GPU.
    choice = [] if device == "cpu" else ["--device", device]
    result = opdock(*choice, program=demo, cwd=tmp_path, env={"OPDOCK_DISABLE": "cuda,hip"})
    rows = {words[0]: words[1:] for words in map(str.split, result.stdout.splitlines()) if words}
    assert rows["Reading"][:4] == ["10", "digits", "on", device]
    assert list(map(int, rows["answer"])) == odds.argmax(1).tolist()
    assert list(map(float, rows["odds"])) == pytest.approx(odds.max(1), abs=6e-4)
    assert "10 of 10 are right" in result.stdout
    assert rows["fused_conv"][:2] == [device, "kernel"]
    assert result.stderr == ""


def test_the_command_runs_the_demos_network(opdock, folder, device, odds, tmp_path):
    model = [folder / "digits.onnx", "--input", f"images={folder / 'images.npy'}"]
    result = opdock("run", *model, "--device", device, "--compare", "reference", "--out", tmp_path)
    assert result.stdout.startswith("0 of ")
    np.testing.assert_allclose(np.load(tmp_path / "0.npy"), odds, rtol=1e-3, atol=1e-6)


def test_the_demo_has_the_commands_exit_statuses(failure, demo):
    assert "usage: opdock-demo" in failure("--device", program=demo, status=2)
    assert "did you mean 'reference'?" in failure("--device=refrence", program=demo)
