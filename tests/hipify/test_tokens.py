"""Only whole names in code change. Every other byte stays."""

import pytest


@pytest.mark.parametrize("target", ["hip", "sim"])
@pytest.mark.parametrize(
    "text",
    [
        "// cudaMalloc k<<<1, 2>>>() __shared__ int a;",
        "/* cudaMalloc\n k<< <1, 2>> >() cudaGetKernel */",
        "/*/ cudaMalloc k<<< */",
        "// a comment goes on \\\n cudaMalloc k<<<",
        "/\\\n/ cudaMalloc k<<<",
        'f("cudaMalloc k<<<1, 2>>>()");',
        r'f("\" cudaMalloc <<< \\", L"cudaFree", u8"cudaFree");',
        'f("a string goes on \\\n cudaMalloc <<<");',
        'f(R"(cudaMalloc " k<<<1, 2>>>()\n cudaFree)");',
        'f(u8R"x(cudaMalloc )" <<< cudaFree )x");',
        'f(R"(a splice is none here )\\\n" cudaMalloc <<<)");',
        "my_cudaMalloc(cudaHelper, cudaMalloc2, cudaMallocé, cuda, $cudaFree, 1cudaFree);",
        '#include "my/cuda_runtime.h"\n#include <cudaMalloc/cuda_runtime.hpp>',
        "friend S& operator<<<T>(S&, V<V<V<T>>> v); friend S& operator<< <T>(S&);",
        "",
    ],
)
def test_what_only_looks_like_cuda_is_untouched(translate, text, target):
    result = translate(text, "--target", target)
    assert (result.text, result.diagnostics) == (text, [])


@pytest.mark.parametrize(
    "before",
    [
        "f(1'000); ",
        "f(0xFF'FF, 1'0.5e+1'0, 'a'); ",
        "f('\"'); ",
        r"f('\'', '\\', u8'/'); ",
        'f("//", "/*"); ',
        'f(R"(\\)"); ',
        'f(MACRO_R"(", 1); ',
        "/* ** \" ' **/ ",
        "/* *\\\n/ ",
        "#if 0\nit's prose\n#endif\n",
        "#error cudaMalloc isn't here\n",
        "#include <a//b.h>\n",
        "#define FREE(p) \\\n  ",
        "// ends with a carriage return\r",
    ],
)
def test_code_after_a_tricky_token_is_still_translated(translate, before):
    assert translate(before + "cudaFree(p); // '").text == before + "hipFree(p); // '"


@pytest.mark.parametrize("splice", ["\\\n", "\\\r\n", "\\ \n"])
def test_a_name_may_be_split_by_a_splice(translate, splice):
    assert translate(f"cuda{splice}Free(p);").text == f"hipFree{splice}(p);"
    assert translate(f"my_{splice}cudaFree(p);").text == f"my_{splice}cudaFree(p);"


@pytest.mark.parametrize(
    ("cuda", "hip"),
    [
        ("case CUDART_VERSION... 99999:", "case 11020 ... 99999:"),
        ("case 0 ...CUDA_VERSION:", "case 0 ... 11020:"),
        ("TEXT(CUDART_VERSION'3' cudaFree)", "TEXT(11020 '3' hipFree)"),
    ],
)
def test_a_name_that_becomes_a_number_stays_one_token(translate, cuda, hip):
    assert translate(cuda).text == hip


def test_a_name_that_becomes_a_number_is_not_the_arguments_of_a_launch(translate):
    assert translate("k<<<1, 2>>>ARGUMENTS;").diagnostics == []
    _, severity, message = translate("k<<<1, 2>>>CUDA_VERSION;", status=1).diagnostics[-1]
    assert severity == "error"
    assert "has no >>>" in message


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_marks_line_ends_tabs_and_foreign_text_survive(translate, ending):
    lines = ["\ufeff#include <{}>", "// déjà 乘 \udce9", "\t{}(p);\f ", "{}(); // no line end"]
    text = ending.join(lines)
    result = translate(text.format("cuda_runtime.h", "cudaFree", "cudaGetLastError"))
    assert result.text == text.format("hip/hip_runtime.h", "hipFree", "hipGetLastError")
    failure = translate(text.format("cuda_runtime.h", "cudaFree", "cudaGetKernel"), status=1)
    assert failure.lines_with("error") == [4]


def test_headers_keep_their_delimiters(translate):
    text = ' #  include/**/"{}" // x\n#if __has_include(<{}>) || __has_include(<cudnn.h>)\n#endif'
    result = translate(text.format("cuda_fp16.h", "cublas_v2.h"))
    assert result.text == text.format("hip/hip_fp16.h", "hipblas/hipblas.h")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a;\n/* b;\nc;", "comment never ends"),
        ('a;\nR"x(b)";\nc;', "raw string never ends"),
        ("a;\nb\0;", "UTF-16"),
        ("a;\nk<<<1, 2>>(x);", "has no >>>"),
    ],
)
def test_broken_text_is_an_error_at_its_line(translate, text, words):
    ((line, severity, message),) = translate(text, status=1).diagnostics
    assert (line, severity) == (2, "error")
    assert words in message


def test_shared_declarations_without_a_semicolon_between_them_are_an_error(translate):
    text = "a;\n__shared__ int b[2], c[2]\n__shared__ int d[2], e[2];"
    line, severity, message = translate(text, "--target", "sim", status=1).diagnostics[0]
    assert (line, severity) == (2, "error")
    assert "end each with a semicolon" in message
