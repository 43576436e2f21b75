"""A vendor's CUDA source, built for AMD by opdock_add_backend(... HIPIFY)."""

import re
import shutil
import subprocess

import pytest

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(acme LANGUAGES C CXX)
find_package(opdock 1.0 REQUIRED)
opdock_add_backend(acme HIPIFY SOURCES minimal.c kernels/fill.cu host.cpp {headers})
"""
KERNEL = """
#include "kernels/value.cuh"
__global__ void fill(float* x) { *x = __shfl_sync(~decltype(__activemask()){}, VALUE, 0); }
void launch(float* x) { fill<<<1, 1>>>(x); }
"""
HOST = """
#include <cuda_runtime_api.h>
bool wait_for_device() { return cudaDeviceSynchronize() == cudaSuccess; }
"""


@pytest.fixture
def project(source_dir, cmake_cache, tmp_path):
    if "OPDOCK_HIP_LIBRARY" not in cmake_cache:
        pytest.skip("this build has no hip backend, so hipcc may be missing")
    folder = tmp_path / "acmé source"
    (folder / "kernels").mkdir(parents=True)
    shutil.copy(source_dir / "samples" / "minimal" / "minimal.c", folder)
    (folder / "CMakeLists.txt").write_text(PROJECT.format(headers="kernels/value.cuh"))
    (folder / "kernels" / "fill.cu").write_text(KERNEL)
    (folder / "kernels" / "value.cuh").write_text("#define VALUE 1.0F\n")
    (folder / "host.cpp").write_text(HOST)
    return folder


def test_it_builds_and_loads_and_never_from_stale_files(
    project, configure, cmake, installed, tmp_path
):
    build, header = tmp_path / "acmé build", project / "kernels" / "value.cuh"
    configure(project, build)
    cmake("--build", build)
    plugin = build / "opdock-acme.so"
    exports = subprocess.check_output(["nm", "-D", "--defined-only", plugin], text=True)
    assert exports.split()[2:] == ["opdock_plugin"]
    assert b"amdgcn-amd-amdhsa--gfx90a" in plugin.read_bytes()
    listing = installed("devices", env={"OPDOCK_PLUGIN_PATH": build}).stdout
    assert re.search(r"^acme +\w+ ", listing, re.MULTILINE)

    def failure():
        return cmake("--build", build, status=1).stdout

    header.write_text("\n#error changed\n")
    assert f"{header}:2:2: error: changed" in failure()

    header.write_text("#define VALUE cudaGetKernel\n")
    assert f"{header}:1: error: cudaGetKernel has no HIP counterpart" in failure()
    assert not list(build.rglob("value.cuh"))

    header.write_text("#define VALUE 1.0F\n")
    cmake("--build", build, "--target", "opdock-acme-translation")
    header.unlink()
    (project / "CMakeLists.txt").write_text(PROJECT.format(headers=""))
    assert "'kernels/value.cuh' file not found" in failure()


def test_without_hipcc_the_cure_is_named(project, configure, tmp_path):
    result = configure(project, tmp_path / "build", "-DOPDOCK_HIPCC=/no/hipcc", status=1)
    assert "Debian: hipcc and libamdhip64-dev" in " ".join(result.stderr.split())
