"""Puts the built packages on the path, and opens the devices that the tests share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("OPDOCK_BUILD_DIR", Path(__file__).parents[3] / "build"))
SAMPLES = [BUILD / "samples" / name for name in ("npu", "opencl", "minimal")]

sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")
os.environ["OPDOCK_PLUGIN_PATH"] = os.pathsep.join(map(str, SAMPLES))
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def open_device():
    import opdock_torch

    def open_or_skip(name):
        plugin = f"opdock-{name.partition(':')[0]}.so"
        if not any((folder / plugin).exists() for folder in [BUILD / "lib/opdock", *SAMPLES]):
            pytest.skip(f"{plugin} was not built")
        return opdock_torch.device(name)

    return open_or_skip


@pytest.fixture(params=["cpu", "gpusim"])
def device(request, open_device):
    """One device in host memory, and one with opaque memory and streams."""
    return open_device(request.param)


@pytest.fixture(autouse=True)
def forbidden_fallback():
    import opdock_torch
    import torch

    torch.manual_seed(0)
    opdock_torch.set_fallback("error")
    opdock_torch.explain(reset=True)


@pytest.fixture(scope="session")
def python():
    def run(*args, status=0):
        command = [sys.executable, *map(str, args)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run
