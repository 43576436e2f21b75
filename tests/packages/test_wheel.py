"""The wheel, in new virtual environments outside the checkout. It needs PyPI and Hugging Face."""

import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

FOR_THE_SAMPLE = ["huggingface_hub", "tokenizers>=1,<2"]


def run(*line, cwd, env=None, status=0):
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("OPDOCK_", "PYTHON"))}
    result = subprocess.run(
        list(map(str, line)),
        cwd=cwd,
        env=clean | (env or {}),
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert result.returncode == status, result.stdout[-5000:] + result.stderr[-5000:]
    return result.stdout


def cached_build(root):
    """Lets ccache serve the build of one copy of the tree from that of another."""
    return {
        "SKBUILD_BUILD_DIR": "build-wheel",
        "CCACHE_BASEDIR": str(root),
        "CCACHE_NOHASHDIR": "1",
    }


def new_environment(folder):
    """Gives a function that runs one of its programs."""
    venv = folder / "né venv"
    run(sys.executable, "-m", "venv", venv, cwd=folder)
    return lambda name, *args, **options: run(venv / "bin" / name, *args, cwd=folder, **options)


@pytest.fixture(scope="module")
def wheel(source_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    line = [sys.executable, "-m", "pip", "wheel", "--no-deps", source_dir]
    run(*line, cwd=folder, env=cached_build(source_dir))
    (file,) = folder.glob("opdock-*.whl")
    return file


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    venv = new_environment(tmp_path_factory.mktemp("from-wheel"))
    venv("pip", "install", wheel, *FOR_THE_SAMPLE)
    return venv


@pytest.fixture(scope="module")
def from_git(source_dir, tmp_path_factory):
    """Of the last commit, not of the working tree."""
    venv = new_environment(tmp_path_factory.mktemp("from-git"))
    url = f"git+{source_dir.as_uri()}"
    venv("pip", "install", url, *FOR_THE_SAMPLE, env=cached_build(tempfile.gettempdir()))
    return venv


@pytest.fixture(params=["from_wheel", "from_git"])
def venv(request):
    return request.getfixturevalue(request.param)


def test_minilm_finds_sentences_by_meaning(venv, source_dir):
    sample = source_dir / "samples" / "semantic_search.py"
    for query, word in [
        ("What can I cook tonight?", "onions"),
        ("Is it going to rain?", "showers"),
    ]:
        device, best, *_ = venv("python", sample, query, "--device", "cpu").splitlines()
        assert device == "on cpu:" and word in best


def test_the_command_is_there(venv):
    assert "cpu" in {
        plugin["name"] for plugin in json.loads(venv("opdock", "devices", "--json"))["plugins"]
    }
    assert "--target" in venv("opdock-hipify", "--help")
    venv("opdock", "no-such-verb", status=2)


def test_cpu_passes_the_kit(venv):
    assert "verdict: level" in venv("opdock", "conform", "--device", "cpu")


def test_it_needs_only_the_systems_c_and_cpp_libraries(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    binaries = [file for file in files if file.read_bytes().startswith(b"\x7fELF")]
    assert {"opdock", "opdock-cpu.so", "libopdock.so"} <= {file.name for file in binaries}
    system = r"ld-linux|lib(c|dl|gcc_s|m|mvec|pthread|rt|stdc\+\+)\.so"
    for binary in binaries:
        if binary.name == "opdock-cuda.so":
            continue
        for name, path in re.findall(
            r"(\S+) => (.*?)(?: \(0x\w+\))?$", run("ldd", binary, cwd=tmp_path), re.M
        ):
            is_ours = "opdock" in name and Path(path).resolve().is_relative_to(tmp_path.resolve())
            assert is_ours or re.match(system, name), f"{binary.name} needs {name} from {path}"


def test_it_carries_the_licence_and_the_notices(wheel):
    archive = zipfile.ZipFile(wheel)
    folder = "opdock/share/doc/opdock"
    assert b"Apache License" in archive.read(f"{folder}/LICENSE")
    assert b"oneDNN" in archive.read(f"{folder}/NOTICE.md")
    for name in ("libdnnl", "libfmt", "libgcc-s1", "libhwy", "nanobind", "robin-map", "tao-json"):
        assert b"copyright" in archive.read(f"{folder}/notices/{name}.txt").lower()


def test_a_type_checker_sees_the_operators(from_wheel, source_dir, tmp_path):
    (tmp_path / "user.py").write_text(
        "import opdock as od\n"
        "x = od.tensor([[1.0]], device='cpu')\n"
        "values, indices = od.sort(od.softmax(x @ x.T + 1, axis=-1))\n"
        "reveal_type(values[0].shape)\n"
        "od.gelu(x, approximation='tan')\n"
    )
    from_wheel("pip", "install", "mypy")
    from_wheel("mypy", "--ignore-missing-imports", source_dir / "samples" / "semantic_search.py")
    text = from_wheel("mypy", "--strict", tmp_path / "user.py", status=1)
    assert re.search(r'user.py:4: note: Revealed type is ".*tuple\[.*int, ...\]"', text)
    assert re.findall(r"user.py:(\d+): error", text) == ["5"]
    # stubtest takes nanobind's functions for other objects, so it can only compare names.
    report = from_wheel("python", "-m", "mypy.stubtest", "opdock._core", "--concise", status=1)
    assert "opdock._core.version is not a function" in report
    unmatched = re.findall(r"(\S+) is not present (?:at runtime|in stub)", report)
    assert [name for name in unmatched if not name.endswith("__")] == []


@pytest.mark.parametrize("peer", ["torch", "onnxruntime"])
def test_a_peer_works_whether_it_is_imported_before_or_after(from_wheel, source_dir, peer):
    """Borrows the peer from an environment that `./dev test` has made."""
    found = sorted(source_dir.glob(f"build/*venv/lib/python*/site-packages/{peer}"))
    if not found:
        pytest.skip(f"{peer} is not installed; ./dev test installs it")
    site = found[0].parent
    script = source_dir / "tests" / "frontends" / "python" / "side_by_side.py"
    python = functools.partial(from_wheel, "python", script, env={"PYTHONPATH": str(site)})
    python(peer, "opdock")
    python("opdock", peer)


def test_a_new_backend_is_a_wheel_that_is_found(from_wheel, source_dir, tmp_path):
    from_wheel("opdock", "new-backend", "my-npu", "--dir", tmp_path / "npu")
    from_wheel("pip", "install", "scikit-build-core")
    from_wheel("pip", "install", "--no-build-isolation", tmp_path / "npu")
    program = "import opdock as od; print(od.tensor([1.5], device='my-npu') + 2)"
    assert from_wheel("python", "-c", program) == "[3.5] (f32[1] on my-npu)\n"
    assert "3.5" in from_wheel("opdock", "call", "add", "a=1.5", "b=2", "--device", "my-npu")

    if not (source_dir / "build" / "onnxruntime" / "include").exists():
        pytest.skip("the wheel has no provider for ONNX Runtime")
    from_wheel("pip", "install", "onnxruntime")
    demo = source_dir / "tools" / "demo"
    sample = source_dir / "samples" / "run_in_onnxruntime.py"
    printed = from_wheel("python", sample, demo / "digits.onnx", demo / "images.npy", "my-npu")
    assert printed == f"OpdockExecutionProvider on my-npu: {np.load(demo / 'labels.npy')}\n"
