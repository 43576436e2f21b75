"""Builds of opdock other than the usual one."""

import os
import shutil
from pathlib import Path

import pytest

FETCH = """include(FetchContent)
FetchContent_Declare(opdock GIT_REPOSITORY "{url}" GIT_TAG {commit})
FetchContent_MakeAvailable(opdock)
"""


def test_programs_run_a_model_through_fetch_content(tool, source_dir, check_application, tmp_path):
    if not (source_dir / ".git").exists():
        pytest.skip("the source is not a git checkout")
    commit = tool("git", "-C", source_dir, "rev-parse", "HEAD").strip()
    getting = FETCH.format(url=source_dir.as_uri(), commit=commit)
    # First from a project that knows only C.
    check_application(getting, sources=["run_model.c"])
    assert list(tmp_path.rglob("lib/opdock/probe")), "auto could not try plugins apart"
    check_application(getting)


def test_cpu_conforms_on_onednn_3(tool, opdock, source_dir, tmp_path):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba, which fetches oneDNN 3 from conda-forge, is not installed")
    conda, build = tmp_path / "conda", tmp_path / "build"
    channel = ["--override-channels", "-c", "conda-forge"]
    tool("micromamba", "create", "-y", "-p", conda, *channel, "onednn=3.*=*omp*")
    settings = {
        "BUILD_TESTS": "OFF",
        "CPU_ONEDNN": "ON",
        "ONEDNN_INCLUDE_DIR": conda / "include",
        "ONEDNN_LIBRARY": conda / "lib" / "libdnnl.so",
    }
    options = [f"-DOPDOCK_{name}={value}" for name, value in settings.items()]
    tool("cmake", "--preset", "default", "-B", build, *options, cwd=source_dir)
    tool("cmake", "--build", build, "--parallel", 2, "--target", "opdock-cpu")
    cases = [word for name in ("*conv", "*matmul", "gemm") for word in ("--case", f"{name}/*")]
    plugin = build / "lib" / "opdock" / "opdock-cpu.so"
    # That oneDNN needs a newer C++ library than Debian's.
    report = opdock(
        "conform", "--plugin", plugin, *cases, env={"LD_LIBRARY_PATH": conda / "lib"}
    ).stdout
    assert "oneDNN 3." in report and ", 0 failed" in report


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        (["-DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON"], "libhwy-dev"),
        (["-DOPDOCK_BACKEND_CUDA=ON", "-DCMAKE_CUDA_COMPILER=/no/nvcc"], "CUDA toolkit"),
        (["-DOPDOCK_BACKEND_HIP=ON", "-DOPDOCK_HIPCC=/no/hipcc"], "libamdhip64-dev"),
    ],
)
def test_a_backend_without_its_toolchain_says_what_to_install(
    options, cure, opdock, source_dir, tmp_path
):
    refusal = opdock("-S", source_dir, "-B", tmp_path, *options, program="cmake", status=1)
    assert cure in " ".join(refusal.stderr.split())


def test_dev_goes_on_without_apt(opdock, source_dir, tmp_path):
    for folder in map(Path, os.environ["PATH"].split(os.pathsep)):
        for program in folder.glob("*"):
            link = tmp_path / program.name
            if not program.name.startswith(("apt", "dpkg")) and not link.is_symlink():
                link.symlink_to(program)
    result = opdock("run", "--version", program=source_dir / "dev", env={"PATH": tmp_path})
    assert "there is no apt-get" in result.stderr and "libhwy-dev" in result.stderr
    assert result.stdout.startswith("opdock ")
