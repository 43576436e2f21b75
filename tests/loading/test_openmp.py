"""An application with its own OpenMP, which needs no PyTorch to be installed."""

import re
import shutil
import subprocess

import pytest


@pytest.mark.parametrize("is_first", [True, False], ids=["before", "after"])
@pytest.mark.parametrize("is_bundled", [False, True], ids=["shared", "bundled"])
def test_both_compute_and_the_application_keeps_its_thread_count(
    application, cpu_plugin, tmp_path, is_first, is_bundled
):
    needs = subprocess.check_output(["ldd", cpu_plugin], text=True)
    runtime = re.search(r"libg?omp\S* => (.+) \(0x", needs)[1]
    if is_bundled and not is_first and "libgomp" not in runtime:
        pytest.skip("LLVM's OpenMP ends a process that starts a second copy of it")
    # As a wheel does.
    peer = f"openmp={shutil.copy(runtime, tmp_path) if is_bundled else runtime}"
    steps = [peer, "opdock"] if is_first else ["opdock", peer]
    expected = ["0 1 2" if step == peer else "1.0" for step in steps]
    assert application(*steps, *steps, env={"OPDOCK_DEVICE": "cpu"}) == expected * 2
