"""An array of variable length with an initializer is refused, since hipcc does not compile it."""

import pytest

REFUSED = [
    "void f(int n) { long a[n] = {0}; }",
    "void f(const unsigned n, int) { for (;;) { const char *a[2 * n + 1]{}; } }",
    "void f() { unsigned long n = 3; int a[2][n] = {}; }",
    "void f(int n) { const int m = n / 2; int a[m] = {0}; }",
    "const int n = 2; template <class T> struct P {}; void f(int n) { P<int> a[n] = {}; }",
]
ACCEPTED = [
    "void f(int n) { int a[n]; a[0] = 0; }",
    "void f(int n) { int a[sizeof(n)] = {0}; int b[sizeof n] = {0}; }",
    "void f(int n) { auto a = new unsigned int[n]{}; }",
    "void f(int n) { { constexpr int n = 2; int a[n] = {0}; } }",
    "const int n = 2; void g(int n); void h(int n) {} void f() { int a[n] = {0}; }",
    "const int n = 2; void f() { for (int n = 0; n < 2; ++n) {} int a[n] = {0}; }",
    "template <int m, int n = 2> void f() { int a[m][n] = {}; }",
    "struct S { enum { n = 2 }; }; void f(int n) { int a[S::n] = {0}; }",
    "struct S { int a[2]; }; void f(S *s, int *a, int n) { if (n) s->a[n] = {}; else a[n] = {}; }",
    "void f(int *a, int n) {\n#if 1\n#endif\na[n] = {};\n}",
    "#define FIXED const\nvoid f() { FIXED int n = 2; int a[n] = {0}; }",
]


@pytest.mark.parametrize("code", REFUSED)
def test_it_is_an_error_that_gives_the_cure(translate, code):
    ((line, severity, message),) = translate(f"\n{code}", status=1).diagnostics
    assert (line, severity) == (2, "error")
    assert message.startswith("hipcc cannot initialize a, whose length is not a constant; fill it")


@pytest.mark.parametrize("code", ACCEPTED)
def test_constant_lengths_and_lookalikes_pass(translate, code):
    assert translate(code).diagnostics == []


def test_hipcc_rejects_just_those(hipcc, tmp_path):
    def each_in_a_namespace(cases):
        blocks = (f"namespace case_{i} {{\n{code}\n}}\n" for i, code in enumerate(cases))
        (tmp_path / "cases.hip").write_text("".join(blocks))
        return ["-std=c++17", "--cuda-host-only", "-fsyntax-only", tmp_path / "cases.hip"]

    hipcc(*each_in_a_namespace(ACCEPTED))
    errors = hipcc(*each_in_a_namespace(REFUSED), status=1).stderr
    assert errors.count("error: variable-sized object may not be initialized") == len(REFUSED)
