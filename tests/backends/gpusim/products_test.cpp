// Products on tensor cores, and with their terms split over blocks. gpusim:0 has tensor cores and
// gpusim:1 has none. With their two multiprocessors, two large tiles fill the device, and the terms
// of one or two small tiles are split.
#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <opdock/opdock.hpp>

#include "support/checks.hpp"
#include "support/difference.hpp"
#include "support/scoped_variable.hpp"

namespace opdock::test {
namespace {

using Lines = std::vector<std::string>;

constexpr const char* large_tiles = "multiply_large_tiles";
constexpr const char* small_tiles = "multiply_small_tiles";
constexpr const char* plain_tiles = "multiply_tiles";
constexpr const char* thin_teams = "multiply_thin";
constexpr const char* both_widths[] = {"gpusim:0", "gpusim:1"};

/// The kernels that `body` launches, without their template arguments, and "graph" before each
/// graph's.
Lines kernels_of(const std::function<void()>& body) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("opdock-products-" + std::to_string(getpid()));
  {
    const ScopedVariable log("OPDOCK_GPUSIM_LOG", path.c_str());
    body();
  }
  Lines kernels;
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (word == "graph" || (word == "launch" && file >> word))
      kernels.push_back(word.substr(0, word.find('<')));
  }
  std::filesystem::remove(path);
  return kernels;
}

/// The call is right at both widths, and is one launch: of `kernel` where there are tensor cores.
void check_product(const std::string& kernel, const std::string& op,
                   const std::vector<Argument>& args, Layout output = Layout::dense) {
  const Tensor expected = call(op, values_on(reference(), args), reference());
  std::string text = op;
  for (const Argument& arg : args) {
    if (const auto* array = std::get_if<Array>(&arg)) text += ", " + array->text();
  }
  for (const char* name : both_widths) {
    INFO(text, " on ", std::string(name));
    const Device device(name);
    const std::vector<Value> values = values_on(device, args);
    const Tensor out = Array(expected.dtype(), expected.shape().to_vector(), output).on(device);
    const bool keeps_kernel = name == both_widths[0] || kernel == thin_teams;
    CHECK(kernels_of([&] { Operator{op}(values, {out}, device); }) ==
          Lines{keeps_kernel ? kernel : plain_tiles});
    CHECK(first_difference(op, args, expected, out) == "");
  }
}

Array factor(DType dtype, const Shape& shape, Layout layout = Layout::dense) {
  return Array::random(dtype, shape, layout, {-1, 1});
}

/// Only a split has a workspace.
bool is_split(const Array& a, const Array& b) {
  Recorder recorder;
  const Tensor product =
      matmul(recorder.input("a", a.shape, a.dtype), recorder.input("b", b.shape, b.dtype));
  return recorder.prepare({product}, {Device("gpusim:0")}).info().arena_bytes > 0;
}

TEST_CASE("tensor cores take halves in chunks, whichever way the factors and the output lie") {
  for (const Layout a : {Layout::dense, Layout::transposed}) {
    for (const Layout b : {Layout::dense, Layout::transposed}) {
      const DType dtype = a == b ? DType::f16 : DType::bf16;
      // The terms go round the stages, and every extent ends in a part of a tile.
      check_product(large_tiles, "matmul",
                    {factor(dtype, {136, 136}, a), factor(dtype, {136, 72}, b)}, a);
      check_product(small_tiles, "matmul",
                    {factor(dtype, {40, 296}, a), factor(dtype, {296, 72}, b)}, b);
    }
  }
  check_product(large_tiles, "matmul",
                {factor(DType::f16, {2, 67, 8}), factor(DType::f16, {2, 8, 136})}, Layout::offset);
  check_product(small_tiles, "matmul", {factor(DType::f16, {9, 0}), factor(DType::f16, {0, 72})});
}

TEST_CASE("tensor cores take a factor that is not in chunks element by element") {
  constexpr DType dtype = DType::f16;
  for (const Layout layout : input_layouts) {
    if (layout == Layout::channels_last) continue;
    check_product(small_tiles, "matmul",
                  {factor(dtype, {2, 35, 37}, layout), factor(dtype, {37, 67}, layout)},
                  Layout::gapped);
  }
  // Each would have large tiles, but for the start or the pitch of one factor.
  for (const Layout layout : {Layout::offset, Layout::padded_rows}) {
    check_product(small_tiles, "matmul", {factor(dtype, {136, 8}, layout), factor(dtype, {8, 72})});
    check_product(small_tiles, "matmul", {factor(dtype, {136, 8}), factor(dtype, {8, 72}, layout)});
  }
}

TEST_CASE("tensor cores apply the epilogue to packs of outputs, and to single ones") {
  constexpr DType dtype = DType::f16;
  for (const Layout layout : {Layout::dense, Layout::transposed}) {
    for (const int64_t rows : {136, 131}) {
      const Array a = factor(dtype, {rows, 16});
      const Array b = factor(dtype, {16, 72});
      check_product(large_tiles, "fused_matmul",
                    {a, b, factor(dtype, {72}), factor(dtype, {rows, 72}, layout), Value("gelu")},
                    layout);
      check_product(large_tiles, "gemm",
                    {a, b, factor(dtype, {rows, 1}, Layout::gapped), Value(0.5), Value(2.0)},
                    layout);
    }
  }
}

TEST_CASE("tensor cores convolve, with padding in whole chunks or element by element") {
  for (const Layout layout : {Layout::dense, Layout::channels_last}) {
    // With four channels, a chunk would hold two taps, of which one may be padding.
    for (const int64_t channels : {4, 16}) {
      for (const int64_t pad : {0, 2}) {
        check_product(small_tiles, "conv",
                      {factor(DType::bf16, {2, channels, 7, 8}, layout),
                       factor(DType::bf16, {24, channels, 3, 4}, layout), factor(DType::bf16, {24}),
                       Value(Ints{1, 2}), Value(Ints{pad, pad, 0, pad + 1})},
                      layout);
      }
    }
  }
  const auto pointwise = [](Layout layout) -> std::vector<Argument> {
    return {factor(DType::f16, {2, 16, 9, 8}, layout), factor(DType::f16, {72, 16, 1, 1})};
  };
  check_product(small_tiles, "conv", pointwise(Layout::dense));
  check_product(large_tiles, "conv", pointwise(Layout::channels_last), Layout::channels_last);
}

TEST_CASE("tensor cores keep a run of terms that would each round away beside a large one") {
  constexpr int64_t run = 4096;
  std::vector<double> terms(2 * run + 8, 0);
  terms.front() = 0x1p15;
  std::fill_n(terms.begin() + run, run, 0x1p-14);
  terms.back() = -0x1p15;
  const Device device("gpusim:0");
  // Three tiles are not split.
  const Array a = Array::of(DType::f16, {std::ssize(terms)}, terms)
                      .viewed({3, 32, std::ssize(terms)}, {0, 0, 1});
  const Array b = Array::of(DType::f16, {24}, std::vector<double>(24, 1))
                      .viewed({3, std::ssize(terms), 16}, {1, 0, 1});
  REQUIRE_FALSE(is_split(a, b));
  const Tensor sums = matmul(a.on(device), b.on(device));
  CHECK_VALUES(min(sums), 0.25);
  CHECK_VALUES(max(sums), 0.25);
}

TEST_CASE("few outputs with many terms are split, in one launch and with one epilogue") {
  struct Case {
    int64_t rows;
    int64_t terms;
    int64_t columns;
  };
  // One tile, two tiles, teams side by side, and a single team.
  for (const auto& [rows, terms, columns] :
       {Case{24, 1100, 24}, Case{9, 520, 70}, Case{1, 1600, 37}, Case{1, 33000, 1}}) {
    for (const DType dtype : {DType::f16, DType::f32, DType::f64, DType::i64}) {
      const Array a = factor(dtype, {rows, terms});
      const Array b = factor(dtype, {terms, columns});
      CHECK(is_split(a, b));
      const char* kernel = rows == 1 ? thin_teams : is_half(dtype) ? small_tiles : plain_tiles;
      if (!is_float(dtype)) {
        check_product(kernel, "matmul", {a, b});
        continue;
      }
      const Range large{200, 400};
      check_product(kernel, "fused_matmul",
                    {a, b, Array::random(dtype, {columns}, Layout::dense, large),
                     Array::random(dtype, {rows, columns}, Layout::dense, large), Value("relu")});
    }
  }
  // Tensor cores get through more terms than plain arithmetic in the time of a merger.
  CHECK_FALSE(is_split(Array(DType::f16, {24, 500}), Array(DType::f16, {500, 24})));
  CHECK(is_split(Array(DType::f32, {24, 500}), Array(DType::f32, {500, 24})));
  CHECK_FALSE(is_split(Array(DType::f32, {24, 120}), Array(DType::f32, {120, 24})));
  CHECK_FALSE(is_split(Array(DType::f32, {130, 1100}), Array(DType::f32, {1100, 24})));
}

TEST_CASE("convolutions are split too, and the phases of a transposed one share a workspace") {
  for (const DType dtype : {DType::f16, DType::f32}) {
    const Array x = factor(dtype, {1, 264, 24}, Layout::channels_last);
    check_product(
        is_half(dtype) ? small_tiles : plain_tiles, "conv",
        {x, factor(dtype, {24, 264, 3}), factor(dtype, {24}), Value(Ints{1}), Value(Ints{1, 1})});
    // One phase has two taps, and so more splits than the other, which has one.
    const std::vector<Argument> args{x, factor(dtype, {264, 24, 3}), factor(dtype, {24}),
                                     Value(Ints{2})};
    const auto result_on = [&](Device device) {
      return call("conv_transpose", values_on(device, args), device);
    };
    CHECK(first_difference("conv_transpose", args, result_on(reference()),
                           result_on(Device("gpusim:0"))) == "");
  }
}

TEST_CASE("split products give the same bits when replayed as graphs on two streams") {
  const ScopedVariable graphs("OPDOCK_GRAPHS", "on");
  const Device device("gpusim:0");
  const Tensor wide = factor(DType::f16, {520, 24}).on(device);
  const Tensor tall = factor(DType::f16, {24, 520}).on(device);
  const auto model = [&](const Tensor& x) {
    return matmul(tanh(matmul(tanh(matmul(x, wide)), tall)), wide);
  };
  Recorder recorder;
  const Plan plan = recorder.prepare({model(recorder.input("x", {24, 520}, DType::f16))},
                                     {.device = device, .rewrites = false});
  const Tensor inputs[] = {factor(DType::f16, {24, 520}).on(device),
                           factor(DType::f16, {24, 520}).on(device)};
  const Numbers expected[] = {Numbers(model(inputs[0])), Numbers(model(inputs[1]))};

  const Stream streams[] = {Stream(device), Stream(device)};
  for (const int first : {0, 1}) {
    // Nothing waits until both streams have their work.
    std::vector<Tensor> results;
    const Lines kernels = kernels_of([&] {
      for (int run = 0; run < 6; ++run) {
        const StreamScope scope(streams[run / 3]);
        results.push_back(plan.run({inputs[(first + run) % 2]})[0]);
      }
    });
    CHECK(std::ranges::count(kernels, "graph") >= 2);
    for (int run = 6; run-- > 0;) CHECK(Numbers(results[run]) == expected[(first + run) % 2]);
  }
}

}  // namespace
}  // namespace opdock::test
