// The fast paths whole, with stand_ins/ for what needs a GPU.
#include <dlfcn.h>
#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <set>
#include <utility>

#include "fast_path_check.hpp"
#include "stand_ins/record.hpp"
#include "support/scoped_variable.hpp"

namespace opdock::test {
namespace {

using doctest::Contains;
using doctest::String;

/// The plugins ask for it by its name alone, which the loader knows only after this.
struct WithLibraries {
  WithLibraries() { REQUIRE(dlopen(STAND_IN_LIBRARY, RTLD_NOW) != nullptr); }
};

/// cuDNN offers engines that it has to compile only if it finds a driver and NVRTC.
struct WithDriver : WithLibraries {
  WithDriver() {
    REQUIRE(dlopen(TOOLKIT_LIBRARIES "/stubs/libcuda.so", RTLD_NOW) != nullptr);
    REQUIRE(dlopen(TOOLKIT_LIBRARIES "/libnvrtc.so", RTLD_NOW) != nullptr);
  }
};

String declined(const std::string& op, const std::vector<Argument>& args,
                std::optional<Layout> output = {}, const std::string& plugin = "nvidia") {
  return check_on(plugin, op, args, output).c_str();
}

Array values(const Shape& shape, DType dtype = DType::f32, Layout layout = Layout::dense) {
  return Array::random(dtype, shape, layout, {-1, 1});
}

/// Of 2 samples and 4 heads in 2 groups. Without an offset it is not causal.
std::vector<Argument> prompt(DType dtype, int64_t queries, int64_t keys,
                             std::optional<int> offset) {
  const Array query =
      values({2, queries, 4, 32}, dtype).viewed({2, 4, queries, 32}, {queries * 128, 32, 128, 1});
  return {query,
          values({2, 2, keys, 32}, dtype),
          values({2, 2, keys, 32}, dtype),
          Value(),
          Value(),
          Value(0.3),
          Value(0.0),
          Value(offset.has_value()),
          Value(offset.value_or(0))};
}

}  // namespace

TEST_CASE("without a library the next kernel runs, and the explanation names the file") {
  const std::vector<Argument> factors{values({64, 64}), values({64, 64})};
  CHECK(declined("matmul", factors) == Contains("cuBLASLt: libstand-ins.so: cannot open"));
  CHECK(declined("matmul", factors, {}, "blas") == Contains("BLAS: libstand-ins.so: cannot open"));
  CHECK(declined("conv", {values({1, 16, 32, 32}), values({16, 16, 1, 1})}) ==
        Contains("cuDNN: libstand-ins.so: cannot open"));
  CHECK(declined("matmul", {values({8, 8}), values({8, 8})}) == Contains("too small to gain"));
  CHECK(declined("conv", {values({1, 2, 4, 4}), values({2, 2, 1, 1})}) ==
        Contains("too small to gain"));
}

TEST_CASE_FIXTURE(WithLibraries,
                  "both BLAS interfaces compute each dtype, transposed and batched") {
  for (const char* plugin : {"nvidia", "blas"}) {
    for (const DType dtype : float_dtypes) {
      const Array a = values({33, 250}, dtype, Layout::transposed);
      const Array b = values({250, 35}, dtype, Layout::offset);
      CHECK(declined("gemm", {a, b, Value(), Value(-0.5)}, Layout::padded_rows, plugin) == "");
    }
    const Array heads = values({2, 33, 3, 90}).viewed({2, 3, 33, 90}, {8910, 90, 270, 1});
    const Array keys = heads.viewed({2, 3, 90, 33}, {8910, 90, 1, 270});
    CHECK(declined("matmul", {heads, keys}, {}, plugin) == "");
  }
}

TEST_CASE_FIXTURE(WithLibraries,
                  "cuBLASLt adds a bias or a scaled matrix, which plain BLAS declines") {
  for (const DType dtype : {DType::f16, DType::f64}) {
    const Array a = values({2, 20, 200}, dtype);
    const Array b = values({2, 200, 35}, dtype);
    CHECK(declined("gemm", {a, b, values({35}, dtype), Value(2.0)}) == "");
    CHECK(declined("gemm", {a, values({2, 200, 40}, dtype), values({2, 1, 40}, dtype)}) == "");
    CHECK(declined("gemm", {a, b, values({35}, dtype, Layout::offset)}) == Contains("not aligned"));
    CHECK(declined("gemm", {a, b, values({2, 1, 35}, dtype)}) == Contains("not aligned"));
    CHECK(declined("gemm", {a, b, values({20, 35}, dtype, Layout::padded_rows), Value(1.0),
                            Value(-2.0)}) == "");
  }
  CHECK(declined("gemm", {values({64, 64}), values({64, 64}), values({64})}, {}, "blas") ==
        Contains("separate addend"));
}

TEST_CASE_FIXTURE(WithLibraries, "cuBLASLt adds a bias and a residual in one call") {
  for (const DType dtype : {DType::f16, DType::f32}) {
    const Array a = values({2, 20, 200}, dtype);
    const Array residual = values({2, 20, 40}, dtype, Layout::padded_rows);
    const Array bias = values({40}, dtype);
    for (const Array& b : {values({200, 40}, dtype), values({2, 200, 40}, dtype)}) {
      CHECK(declined("fused_matmul", {a, b, bias, residual}) == "");
      CHECK(declined("fused_matmul", {a, b, Value(), residual}) == "");
      CHECK(declined("fused_matmul", {a, b, bias}) == "");
      CHECK(declined("fused_matmul", {a, b, values({20, 1}, dtype), residual}) ==
            Contains("of two terms"));
      CHECK(declined("fused_matmul", {a, b, values({40}, dtype, Layout::offset), residual}) ==
            Contains("not aligned"));
      CHECK(declined("fused_matmul", {a, b, bias, residual, Value("relu")}) == Contains("NaN"));
    }
  }
}

TEST_CASE_FIXTURE(WithLibraries,
                  "small products reach cuBLASLt on request, but not 65,536 of them") {
  const ScopedVariable setting("OPDOCK_FAST_PATHS", "always");
  CHECK(declined("matmul", {values({3, 5}), values({5, 2})}) == "");
  CHECK(declined("matmul", {values({65536, 2, 2}), values({65536, 2, 2})}) == Contains("65,535"));
}

TEST_CASE_FIXTURE(WithLibraries,
                  "cuBLASLt's sums of bytes are exact, and wrong ones are found out") {
  const auto factors = [](int64_t rows) -> std::vector<Argument> {
    return {Array::random(DType::i8, {2, rows, 2000}, Layout::dense, {100, 127}),
            Array::random(DType::i8, {2, 8, 2000}, Layout::dense, {-128, -100})
                .viewed({2, 2000, 8}, {16000, 1, 2000})};
  };
  CHECK(declined("int_matmul", factors(2)) == Contains("too small to gain"));
  const ScopedVariable setting("OPDOCK_FAST_PATHS", "always");
  CHECK(declined("int_matmul", factors(3)) == "");
  const ScopedVariable fault("STAND_IN_FAULT", "on");
  CHECK(declined("int_matmul", factors(4)) == Contains("failed its trial"));
}

TEST_CASE_FIXTURE(WithLibraries, "attention is compiled only if it is large, and may be tuned") {
  CHECK(declined("attention", prompt(DType::f16, 16, 16, 0)) == Contains("too small to gain"));
  const ScopedVariable setting("OPDOCK_FAST_PATHS", "always");
  CHECK(declined("attention", prompt(DType::f16, 17, 16, 0)) == Contains("autotune is off"));
}

TEST_CASE_FIXTURE(WithDriver, "with a driver, cuDNN compiles attention with each mask") {
  const ScopedVariable setting("OPDOCK_FAST_PATHS", "always");
  CHECK(declined("attention", prompt(DType::f16, 19, 19, 0)) == "");
  CHECK(declined("attention", prompt(DType::bf16, 17, 23, 6)) == "");
  CHECK(declined("attention", prompt(DType::bf16, 23, 17, {})) == "");

  const ScopedVariable version("STAND_IN_CUDNN_VERSION", "91001");
  CHECK(declined("attention", prompt(DType::f16, 20, 20, 0)) == Contains("needs 9.10.2"));
}

TEST_CASE_FIXTURE(WithDriver, "with a driver, attention that fails its trial is never used again") {
  const ScopedVariable setting("OPDOCK_FAST_PATHS", "always");
  const auto reason = [](int64_t queries) -> String {
    const std::vector<Argument> args = prompt(DType::bf16, queries, 40, 6);
    return Operator("attention").explain(values_on(hosted("nvidia"), args))[0].reasons;
  };
  REQUIRE(reason(16) == "");
  for (const char* fault : {"mask", "groups", "padding", "scale", "huge scores"}) {
    // The verdict lasts as long as its process.
    const pid_t child = fork();
    if (child == 0) {
      setenv("STAND_IN_FAULT", fault, 1);
      const bool is_found = reason(18) == Contains("failed its trial");
      unsetenv("STAND_IN_FAULT");
      _exit(is_found && reason(19) == Contains("an earlier trial") ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK_MESSAGE(status == 0, String(fault));
  }
}

TEST_CASE_FIXTURE(WithLibraries, "a product for which cuBLASLt has no algorithm falls through") {
  const ScopedVariable setting("STAND_IN_HAS_NO_ALGORITHM", "1");
  CHECK(declined("matmul", {values({65, 64}), values({64, 64})}) == Contains("no algorithm"));
}

TEST_CASE_FIXTURE(WithLibraries,
                  "cuDNN has an exact engine for each dtype and format, with a bias or none") {
  for (const DType dtype : float_dtypes) {
    for (const Layout layout : {Layout::dense, Layout::channels_last}) {
      std::vector<Argument> args{values({1, 16, 13, 13}, dtype, layout),
                                 values({16, 16, 3, 3}, dtype, layout)};
      CHECK(declined("conv", args) == "");
      args.emplace_back(values({16}, dtype));
      CHECK(declined("conv", args, layout) == "");
    }
  }
}

TEST_CASE_FIXTURE(WithLibraries,
                  "cuDNN takes 1 to 3 axes, groups, strides, dilations and uneven pads") {
  CHECK(declined("conv", {values({2, 16, 200}), values({16, 16, 3}), values({16})}) == "");
  CHECK(declined("conv", {values({1, 8, 8, 8, 8}), values({8, 8, 3, 3, 3}), values({8})}) == "");
  CHECK(declined("conv", {values({2, 16, 30, 20}, DType::f32, Layout::offset),
                          values({16, 8, 3, 2}), values({16}), Value(Shape{2, 1}),
                          Value(Shape{1, 0, 2, 1}), Value(Shape{1, 2}), Value(2)}) == "");
}

TEST_CASE_FIXTURE(WithLibraries, "if the first engine loses NaN, the next one is tried") {
  const ScopedVariable setting("STAND_IN_LOSES_NAN", "first");
  CHECK(declined("conv", {values({1, 16, 32, 34}), values({16, 16, 1, 1})}) == "");
}

TEST_CASE_FIXTURE(WithLibraries,
                  "with options, f32 may use TF32, and other dtypes keep their sums") {
  const ScopedVariable cache("OPDOCK_CACHE_DIR", "off");
  for (const DType dtype : float_dtypes) {
    CHECK(declined("matmul", {values({64, 64}, dtype), values({64, 64}, dtype)}) == "");
    CHECK(std::exchange(loaded_record().used_tf32, false) == (dtype == DType::f32));
  }
  CHECK(declined("conv", {values({1, 64, 8, 8}, DType::f32, Layout::channels_last),
                          values({64, 64, 1, 1})}) == "");
  CHECK(loaded_record().used_tf32);
}

TEST_CASE_FIXTURE(WithLibraries, "with options, engines are timed once and the fastest is kept") {
  const auto folder = std::filesystem::path(STAND_IN_LIBRARY).parent_path() / "cache";
  std::filesystem::remove_all(folder);
  const ScopedVariable cache("OPDOCK_CACHE_DIR", folder.c_str());
  const ScopedVariable setting("OPDOCK_FAST_PATHS", "always");
  Record& record = loaded_record();
  // The engines that a newly prepared call runs. The last one computes its result.
  const auto engines_for = [&](int64_t width) {
    hosted("nvidia").release_cache();
    record.ranks.clear();
    CHECK(declined("conv", {values({1, 8, 4, width}, DType::f16, Layout::channels_last),
                            values({8, 8, 1, 1}, DType::f16)}) == "");
    return std::set(record.ranks.begin(), record.ranks.end());
  };

  record.engine_milliseconds = [](int64_t rank) { return std::pow(0.8, rank); };
  const std::set<int64_t> tried = engines_for(4);
  REQUIRE(tried.size() > 1);
  const int64_t fastest = *tried.rbegin();
  CHECK(record.ranks.back() == fastest);

  // The later engines are now faster by no more than noise.
  record.engine_milliseconds = [](int64_t rank) { return std::pow(0.9999, rank); };
  CHECK(engines_for(4) == std::set{fastest});
  const std::set<int64_t> others = engines_for(5);
  CHECK(others.size() > 1);
  CHECK(record.ranks.back() == *others.begin());
}

TEST_CASE_FIXTURE(WithLibraries, "unless it autotunes, cuDNN runs its first engine alone") {
  Record& record = loaded_record();
  record.ranks.clear();
  CHECK(declined("conv", {values({1, 16, 32, 35}), values({16, 16, 1, 1})}) == "");
  CHECK(std::set(record.ranks.begin(), record.ranks.end()).size() == 1);
}

TEST_CASE("without a library in the loader's folders, that of a wheel is found") {
  namespace fs = std::filesystem;
  const fs::path prefix = fs::path(STAND_IN_LIBRARY).parent_path() / "environment";
  const fs::path folder = prefix / "lib/python3.11/site-packages/nvidia/cu13/lib";
  fs::remove_all(prefix);
  fs::create_directories(folder);
  fs::create_symlink(STAND_IN_LIBRARY, folder / "libstand-ins.so");
  const ScopedVariable setting("VIRTUAL_ENV", prefix.c_str());
  CHECK(declined("matmul", {values({64, 64}), values({64, 64})}) == "");
}

TEST_CASE_FIXTURE(WithLibraries, "an engine that loses NaN is found out, and not used") {
  const ScopedVariable setting("STAND_IN_LOSES_NAN", "1");
  const Array x =
      Array::of(DType::f32, {1, 16, 32, 33}, std::vector<double>(16 * 32 * 33, std::nan("")));
  CHECK(declined("conv", {x, values({16, 16, 1, 1}), values({16})}) == Contains("loses NaN"));
}

}  // namespace opdock::test
