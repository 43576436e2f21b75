"""What will not compile, or will mean something else, is reported at its line."""

import pytest


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("cudaGetKernel(&k, f);", "cudaGetKernel"),
        ("#define LAUNCH cudaLaunchKernelEx", "cudaLaunchKernelEx"),
        ("cublasSgemmEx(handle);", "cublasSgemmEx"),
        ("cuTensorMapEncodeTiled(&map);", "cuTensorMapEncodeTiled"),
        ("cudnnCreate(&handle);", "cudnnCreate"),
        ("x = __vadd4(a, b);", "__vadd4"),
        ("#include <cudnn.h>", "cudnn.h"),
    ],
)
def test_a_name_with_no_counterpart_is_an_error(translate, code, name):
    ((line, severity, message),) = translate(f"/*\n*/\n{code}\n", status=1).diagnostics
    assert (line, severity) == (3, "error")
    assert message.startswith(f"{name} has no HIP counterpart")


@pytest.mark.parametrize(
    ("opening", "is_compiled"),
    [
        ("#ifndef __HIP_PLATFORM_AMD__", False),
        ("#ifdef __HIP_PLATFORM_AMD__", True),
        ("#if defined(__HIPCC__) || MINE\n#else", False),
        ("#if defined(__HIPCC__) && MINE\n#else", True),
        ("#if 1\n#elif MINE", False),
        ("#if 0\n#elif MINE", True),
        ("#if 0\n#if 1\n#endif", False),
        ("#if 0\n#endif\n#if MINE", True),
        ("#if defined __NVCC__ && (MINE > 2)", False),
        ("#if __CUDA_ARCH__ >= 800", False),
        ("#if !(__CUDA_ARCH__ < 800)", False),
        ("#ifdef __CUDA_ARCH__", True),
        ("#ifdef __CUDACC__", True),
        ("#if 0 + 1", True),
        ("#if MINE(0) == 3", True),
        ("#ifndef USE_ROCM", False),
        ("#if USE_ROCM", True),
        ("#if LEVEL != 3", False),
        ("#if LEVEL == 3", True),
        ("#if ALL_BITS > 0", True),
        ("#ifdef USE_CUDNN", False),
    ],
)
def test_code_that_hipcc_leaves_out_may_use_any_name(translate, opening, is_compiled):
    text = f"{opening}\ncudaGetKernel();\n#endif\n"
    macros = ["-DUSE_ROCM", "-D", "LEVEL=3", "-U", "USE_CUDNN", "-DALL_BITS=0xffffffffffffffffU"]
    result = translate(text, *macros, status=int(is_compiled))
    assert result.lines_with("error") == [opening.count("\n") + 2] * is_compiled


@pytest.mark.parametrize("directive", ["elif defined", "elifdef", "elifndef"])
def test_a_condition_may_ask_for_any_name(translate, directive):
    assert translate(f"#ifdef cudaGetKernel\n#{directive} cudaGetKernel\n#endif").diagnostics == []


def test_a_source_may_supply_a_missing_name_itself(translate):
    assert translate("#define __nanosleep(n)\n__nanosleep(1);").diagnostics == []
    assert translate("int __dp4a(int a); // hipify-ok: our own").diagnostics == []


@pytest.mark.parametrize(
    "code",
    [
        "\nx = __shfl_down_sync(0xffffffff, x, 1);",
        "\nx = __shfl_xor_sync(0xFFFF'FFFFull, x, 1);",
        "\nx = __any_sync(~0u, x);",
        "\n__syncwarp((0xffff));",
        "#define ALL 0xffffffffU\nx = __ballot_sync(ALL, x);",
        "const unsigned int mask = f();\nx = __shfl_sync(mask, x, 0);",
        "\nuint32_t votes = __ballot_sync(all, x);",
        "\nn = __popc(__activemask());",
    ],
)
def test_a_32_bit_lane_mask_is_a_warning(translate, code):
    result = translate(code, "--quiet")
    ((line, severity, message),) = result.diagnostics
    assert (result.text, line, severity) == (code, 2, "warning")
    assert "32-bit lane mask" in message


@pytest.mark.parametrize(
    "code",
    [
        "#define WARP_SIZE 32",
        "constexpr int kWarpSize{32};",
        "int a = threadIdx.x % 32;",
        "sums[threadIdx.x >> 5] = x;",
        "if ((threadIdx.x & 0x1f) == 0) f();",
        "int warps = (n + 31) / 32u;",
        "int lane_id = tid & 31;",
        "x = __shfl_sync(all, f(a, b), 0, 32);",
        "for (int d = 16; d > 0; d /= 2) x += __shfl_down_sync(all, x, d);",
    ],
)
def test_a_literal_32_as_the_warp_width_is_a_warning(translate, code):
    ((line, severity, message),) = translate(f"\n{code}", "--quiet").diagnostics
    assert (line, severity) == (2, "warning")
    assert "use warpSize" in message
    assert translate(f"{code} // hipify-ok", "--strict").diagnostics == []
    assert translate(code, "--strict", status=1).lines_with("error") == [1]


def test_portable_code_gets_no_warning(translate):
    code = """
        constexpr int tile = 32, max_warps = 32, plane = n / 32;
        unsigned bits = 0xffffffff;
        auto all = ~decltype(__activemask()){};
        unsigned long long int votes = __ballot_sync(all, x);
        int lane = threadIdx.x % warpSize, word = i / 32;
        if (warp_size == 32) launch<32>();
        for (int d = warpSize / 2; d > 0; d /= 2) x += __shfl_xor_sync(~0ull, x, d);
        x = __shfl_sync(all, x, 32);
    """
    assert translate(code, "--quiet").diagnostics == []


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("#if __CUDA_ARCH__ >= 800\n#endif", "oldest GPUs"),
        ("#if 800 <= __CUDA_ARCH__\n#endif", "oldest GPUs"),
        ("#if 900 == __CUDA_ARCH__\n#endif", "oldest GPUs"),
        ("#if CUDART_VERSION >= 11020\n#endif", "reads it as 0"),
        ("#define CALL(name) cuda##name()", "pasted"),
        ('asm volatile("mov.u32 %0, %%laneid;" : "=r"(x));', "PTX"),
    ],
)
def test_a_change_of_meaning_is_a_warning(translate, code, words):
    ((line, severity, message),) = translate(code).diagnostics
    assert (line, severity) == (1, "warning")
    assert words in message


def test_a_condition_that_tests_the_platform_too_gets_no_warning(translate):
    code = "#if defined(__HIP_PLATFORM_AMD__) || CUDART_VERSION >= 11020\n#endif"
    assert translate(code).diagnostics == []


def test_a_name_is_held_to_the_version_that_it_needs(translate):
    code = "cudaStreamGetDevice(s, &d);"
    assert translate(code).diagnostics == [(1, "note", "cudaStreamGetDevice needs HIP 5.6")]
    assert translate(code, "--hip-version", "5.10.1").diagnostics == []
    ((_, _, message),) = translate(code, "--hip-version", "5.5", status=1).diagnostics
    assert "needs HIP 5.6, and the target is 5.5" in message


def test_the_compatibility_header_is_named_once_and_only_if_needed(translate):
    code = "x = __shfl_sync(all, x, 0);\nx = __any_sync(all, x);"
    ((line, severity, message),) = translate(code, "--hip-version", "5.2").diagnostics
    assert (line, severity) == (1, "note")
    assert "--write-compat" in message
    assert translate(code, "--hip-version", "7.0").diagnostics == []


def test_a_kernel_that_relies_on_nvccs_own_include_gets_a_note(translate):
    kernel = "__global__ void k() {}"
    assert translate(kernel).lines_with("note") == [1]
    assert translate("#include <cuda_runtime.h>\n" + kernel).diagnostics == []
