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
    ("opening", "severity"),
    [
        ("#ifndef __HIP_PLATFORM_AMD__", None),
        ("#ifdef __HIP_PLATFORM_AMD__", "error"),
        ("#if defined(__HIPCC__) || MINE\n#else", None),
        ("#if defined(__HIPCC__) && MINE\n#else", "warning"),
        ("#if 1\n#elif MINE", None),
        ("#if 0\n#elif MINE", "warning"),
        ("#if 0\n#else", "error"),
        ("#if MINE\n#elif 1", "warning"),
        ("#if MINE\n#if 1", "warning"),
        ("#if 0\n#if 1\n#endif", None),
        ("#if 0\n#endif\n#if MINE", "warning"),
        ("#if defined __NVCC__ && (MINE > 2)", None),
        ("#if __CUDA_ARCH__ >= 800", None),
        ("#if !(__CUDA_ARCH__ < 800)", None),
        ("#ifdef __CUDA_ARCH__", "error"),
        ("#ifndef __CUDA_ARCH__", "error"),
        ("#ifdef __CUDACC__", "error"),
        ("#ifndef __CUDACC__", "warning"),
        ("#if CUDART_VERSION == 11020", "error"),
        ("#if CUDA_VERSION >= 12000", None),
        ("#if 0 + 1", "warning"),
        ("#if MINE(0) == 3", "warning"),
        ("#ifndef USE_ROCM", None),
        ("#if USE_ROCM", "error"),
        ("#if LEVEL != 3", None),
        ("#if LEVEL == 3", "error"),
        ("#if ALL_BITS > 0", "warning"),
        ("#ifdef USE_CUDNN", None),
        ("#ifdef _CUFFT_H_", "warning"),
        ("#ifndef MINE", "warning"),
        ("#define MINE 0\n#if MINE", None),
        ("#define MINE\n#ifdef MINE", "error"),
        ("#define MINE 0 + 1\n#if MINE", "warning"),
        ("#undef USE_ROCM\n#ifdef USE_ROCM", None),
        ("#if OTHER\n#undef USE_ROCM\n#endif\n#ifdef USE_ROCM", "warning"),
        ("#ifndef MINE\n#define MINE 0\n#endif\n#if MINE", "warning"),
        ("#ifndef GUARD_H\n#define GUARD_H", "error"),
        ("#pragma once\n#if !defined(GUARD_H)\n#define GUARD_H", "error"),
    ],
)
def test_a_missing_name_is_an_error_only_in_code_that_is_sure_to_be_compiled(
    translate, opening, severity
):
    text = f"{opening}\ncudaGetKernel();\n#endif\n"
    macros = ["-DUSE_ROCM", "-D", "LEVEL=3", "-U", "USE_CUDNN", "-DALL_BITS=0xffffffffffffffffU"]
    result = translate(text, *macros, status=int(severity == "error"))
    found = [kind for line, kind, _ in result.diagnostics if line == opening.count("\n") + 2]
    assert found == ([severity] if severity else [])


def test_strict_refuses_a_missing_name_that_may_be_compiled(translate):
    code = "#ifdef USE_FFT\n#include <cufft.h>\n#endif"
    assert "-D or -U" in translate(code).diagnostics[0][2]
    assert translate(code, "--strict", status=1).lines_with("error") == [2]
    assert translate(code, "--strict", "-UUSE_FFT").diagnostics == []


@pytest.mark.parametrize("directive", ["elif defined", "elifdef", "elifndef"])
def test_a_condition_may_ask_for_any_name(translate, directive):
    assert translate(f"#ifdef cudaGetKernel\n#{directive} cudaGetKernel\n#endif").diagnostics == []


def test_a_source_may_supply_a_missing_name_itself(translate):
    assert translate("#define __nanosleep(n)\n__nanosleep(1);").diagnostics == []
    assert translate("int __vadd4(int a); // hipify-ok: our own").diagnostics == []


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
        ("#if CUDART_VERSION >= 11020\n#endif", "becomes 11020"),
        ("#ifdef CUDART_VERSION\n#endif", "does not define"),
        ("#define CALL(name) cuda##name()", "pasted"),
    ],
)
def test_a_change_of_meaning_is_a_warning(translate, code, words):
    ((line, severity, message),) = translate(code).diagnostics
    assert (line, severity) == (1, "warning")
    assert words in message


def test_the_version_of_cuda_becomes_a_number_only_where_it_is_read(translate):
    code = "#if defined(CUDA_VERSION) && CUDA_VERSION > 1\n#endif"
    assert translate(code).text == code.replace("CUDA_VERSION >", "11020 >")
    own = "#define CUDART_VERSION 0\nint version = CUDART_VERSION;"
    assert translate(own, "--strict").text == own


def test_ptx_is_an_error(translate):
    code = 'asm volatile("mov.u32 %0, %%laneid;" : "=r"(x));'
    assert "PTX" in translate(code, status=1).diagnostics[0][2]


@pytest.mark.parametrize(
    ("before", "is_on_device"),
    [
        ("__global__ void f(int n) { if (n) { g(); }", True),
        ("static __device__ void f() {", True),
        ("__global__ void k();\nvoid f() {", False),
        ("__device__ int a[] = {1};\nvoid f() {", False),
        ("#define DEVICE __device__\nvoid f() {", False),
        ("__global__ void k() {\n#if A\nif (a) {\n#else\n{\n#endif\n}}\nvoid f() {", False),
    ],
)
def test_a_launch_from_device_code_is_an_error(translate, before, is_on_device):
    code = f"namespace n {{\n{before}\nk<<<1, 1>>>();\n}}}}"
    result = translate(code, status=int(is_on_device))
    assert result.lines_with("error") == [before.count("\n") + 3] * is_on_device


@pytest.mark.parametrize(
    ("code", "is_marked"),
    [
        ("void @operator+=(float3& a, const float3 &b);", True),
        ("uint2 @operator<<(unsigned int, uint2);", True),
        ("int2 @mine::operator*(int2 a, int b) {}", True),
        ("double @atomicAdd(double* address, double value);", True),
        ("Ray @operator+(Ray a, float3 b);", False),
        ("Ray& @operator+=(float3 b);", False),
        ("float @operator()(float2 a, float2 b);", False),
        ("c = @operator+(a, b);", False),
        ("return @atomicAdd(sum, 1.0);", False),
    ],
)
def test_only_a_function_that_clashes_with_hips_is_marked(translate, code, is_marked):
    marked = code.replace("@", "OPDOCK_PREFERRED " * is_marked)
    assert translate(code.replace("@", "")).text == marked


def test_a_function_that_clashes_once_it_is_renamed_is_marked(translate):
    assert "OPDOCK_PREFERRED atomicAdd(" in translate("float atomicAdd_block(float*, float);").text


def test_a_device_property_is_held_to_the_version_that_it_needs(translate):
    code = "cudaDeviceProp a; f(cudaDeviceProp* b);\na.uuid;\nb->uuid;\nmine.uuid; a.major;"
    assert translate(code, "--hip-version", "5.2", status=1).lines_with("error") == [2, 3]
    assert translate(code, "--hip-version", "6.0").diagnostics == []


def test_cublaslt_needs_hipblaslt(translate):
    code = "cublasLtMatmul(handle, CUBLASLT_EPILOGUE_BIAS);"
    result = translate(code, "--hip-version", "6.0")
    assert result.text == "hipblasLtMatmul(handle, HIPBLASLT_EPILOGUE_BIAS);"
    assert "needs HIP 6.0" in translate(code, "--hip-version", "5.2", status=1).diagnostics[0][2]
    # hipBLASLt accepts this order, and then multiplies as if the matrices were column-major.
    translate("order = CUBLASLT_ORDER_ROW;", status=1)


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
