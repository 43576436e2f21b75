"""Translated CUDA compiles with the compatibility header, which computes what CUDA does."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
STRICT = ["-Wall", "-Wextra", "-Werror"]


@pytest.fixture
def translated(tool, tmp_path):
    def run(name, option="--strict"):
        tool(HERE / name, option, "-o", tmp_path / name)
        return tmp_path / name

    return run


def test_awkward_launches_and_newer_functions_compile(translated, hipcc, compat_flags, tmp_path):
    hipcc(*compat_flags, *STRICT, "-c", translated("tour.cu"), "-o", tmp_path / "tour.o")
    symbols = subprocess.check_output(["nm", "-C", tmp_path / "tour.o"], text=True)
    assert "exchange<double, int>" in symbols
    assert "exchange<__half, unsigned int>" in symbols


def test_blas_takes_the_types_of_cublas(translated, hipcc, compat_flags, blas_flags, tmp_path):
    hipcc(*compat_flags, *blas_flags, *STRICT, "-c", translated("blas.cu"), "-o", tmp_path / "o")


def test_warp_functions_groups_and_atomics_agree_with_plain_loops(
    translated, opdock, cmake_cache, compat_flags, tmp_path
):
    program = tmp_path / "lanes"
    folders = [*compat_flags[:2], "-I", HERE / "mock_hip"]
    source = ["-x", "c++", "-D__HIP__", translated("lanes.cu", "--quiet")]
    compiler = cmake_cache["CMAKE_CXX_COMPILER"]
    opdock("-std=c++20", "-pthread", *folders, *source, "-o", program, program=compiler)
    opdock(program=program)


@pytest.mark.parametrize("gpu", ["gfx90a", "gfx1030"])
def test_intrinsics_become_the_right_instructions(
    translated, opdock, hip_setting, compat_flags, gpu, tmp_path
):
    options = [f"--offload-arch={gpu}", "--cuda-device-only", "-S", "-o", tmp_path / "code"]
    options.append("-Wno-unused-command-line-argument")
    source = translated("intrinsics.cu")
    opdock(*compat_flags, *STRICT, *options, source, program=hip_setting("OPDOCK_HIPCC"))
    kernels = dict(re.findall(r"(?ms)^(\w+):(.*?)s_endpgm", (tmp_path / "code").read_text()))
    wanted = {
        "dot_signed": "v_dot4c?_i32_i8",
        "dot_unsigned": "v_dot4_u32_u8",
        "dot_of_constants": "0x4030201",
        "load_streaming": "load_dwordx4 .* slc",
        "load_last": "load_ubyte .* slc",
        "load_global": "load_ushort .* glc",
        "load_volatile": "load_dwordx2 .* glc",
        "store_streaming": "store_dwordx4 .* slc",
        "add_half": "(?s)v_add_f16.*atomic_cmpswap",
        "add_half2": "(?s)v_pk_add_f16.*atomic_cmpswap",
        "add_bfloat16": "(?s)add_f32.*atomic_cmpswap",
        "add_bfloat162": "(?s)add_f32.*atomic_cmpswap",
    }
    for kernel, instruction in wanted.items():
        assert re.search(instruction, kernels[kernel]), kernel
    assert not re.search("glc|slc", kernels["load_cached"])
    assert "clamp" not in kernels["dot_signed"] + kernels["dot_unsigned"]


def test_overloads_are_chosen_as_with_cuda(translated, hipcc, compat_flags, tmp_path):
    program = tmp_path / "overloads"
    hipcc(*compat_flags, *STRICT, "-O0", translated("overloads.cu", "--quiet"), "-o", program)
    printed = subprocess.check_output([program], text=True).splitlines()
    assert printed == ["21 14", "0.5 0.5 1.5", f"{2**40} 3", "2.5 1"]


def as_doubles(bits):
    with np.errstate(invalid="ignore"):
        return (bits.astype(np.uint32) << 16).view(np.float32).astype(np.float64)


def nearest_bfloat16(values):
    """By search among all of them, with 2^128 standing for infinity."""
    ladder = np.append(as_doubles(np.arange(0x7F80)), 2.0**128)
    size = np.abs(values)
    above = np.minimum(np.searchsorted(ladder, size), 0x7F80)
    below = np.maximum(above - 1, 0)
    middle = (ladder[above] + ladder[below]) / 2
    goes_up = (size > middle) | ((size == middle) & (above % 2 == 0))
    return np.where(goes_up, above, below) | np.signbit(values) * 0x8000


def test_bfloat16_rounds_once_to_nearest_even(translated, hipcc, compat_flags, tmp_path):
    program = tmp_path / "bfloat16"
    hipcc(*compat_flags, "-O0", translated("bfloat16.cu"), "-o", program)
    exact = as_doubles(np.arange(0x7F80))
    ties = (exact + np.append(exact[1:], 2.0**128)) / 2
    near = [np.nextafter(ties, 0), np.nextafter(ties, np.inf), ties * (1 + 2.0**-20)]
    sizes = np.concatenate([exact, ties, *near, [1e300, 1e-300, np.inf]])
    values = np.concatenate([sizes, -sizes])
    text = " ".join(map(float.hex, values)) + " nan"
    printed = subprocess.check_output([program], input=text, text=True)
    results = np.array(printed.split(), int).reshape(-1, 3)

    with np.errstate(over="ignore"):
        narrow = nearest_bfloat16(values.astype(np.float32).astype(np.float64))
    np.testing.assert_array_equal(results[:-1, 0], narrow)
    np.testing.assert_array_equal(results[:-1, 1], nearest_bfloat16(values))
    np.testing.assert_array_equal(results[:-1, 2], nearest_bfloat16(as_doubles(narrow) + 1))
    assert np.isnan(as_doubles(results[-1])).all()
