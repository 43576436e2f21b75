// The arguments for BLAS and cuDNN, read as their manuals read them.
#include <doctest/doctest.h>

#include <cmath>
#include <opdock/opdock.hpp>

#include "fast_path_check.hpp"

namespace opdock::test {
namespace {

using doctest::Contains;
using doctest::String;

Array values(const Shape& shape, Layout layout = Layout::dense) {
  return Array::random(DType::f32, shape, layout);
}

/// With the last two axes swapped in memory.
Array by_columns(Shape shape) {
  std::swap(shape.back(), shape[shape.size() - 2]);
  const Array dense = values(shape);
  Shape strides = dense.strides;
  std::swap(shape.back(), shape[shape.size() - 2]);
  std::swap(strides.back(), strides[strides.size() - 2]);
  return dense.viewed(shape, strides);
}

String declined(const std::string& op, const std::vector<Argument>& args,
                std::optional<Layout> output = {}) {
  return check_on("mapped", op, args, output).c_str();
}

Layout any_layout() {
  return random_integer(0, 1) == 0 ? Layout::dense : random_choice(input_layouts);
}

std::optional<Layout> any_output() {
  return random_integer(0, 1) == 0 ? std::nullopt : std::optional(random_choice(output_layouts));
}

}  // namespace

TEST_CASE("the products of real models all map to BLAS") {
  CHECK(declined("matmul", {values({5, 3}), values({3, 4})}) == "");
  CHECK(declined("matmul", {by_columns({5, 3}), by_columns({3, 4})}, Layout::transposed) == "");
  CHECK(declined("matmul",
                 {values({2, 5, 3}, Layout::padded_rows), values({3, 4}, Layout::offset)}) == "");
  CHECK(declined("matmul", {values({5, 3}), values({2, 3, 4})}, Layout::padded_rows) == "");
  CHECK(declined("matmul", {values({3}), values({3, 4})}) == "");
  CHECK(declined("matmul", {values({4, 3}), values({3}, Layout::gapped)}) == "");
  // Attention: [batch, tokens, heads, width] seen as [batch, heads, tokens, width].
  const Array heads = values({2, 5, 3, 4}).viewed({2, 3, 5, 4}, {60, 4, 12, 1});
  CHECK(declined("matmul", {heads, heads.viewed({2, 3, 4, 5}, {60, 4, 1, 12})}) == "");
  CHECK(declined("gemm", {values({2, 5, 3}), by_columns({3, 4}), values({4})}) == "");
  CHECK(declined("gemm",
                 {values({5, 3}), values({3, 4}), values({5, 4}), Value(-0.5), Value(2.0)}) == "");
  CHECK(declined("gemm", {values({5, 3}), values({3, 4}), values({5, 1})}, Layout::transposed) ==
        "");
}

TEST_CASE("the stride of an axis of one element does not matter to BLAS") {
  for (const int64_t stride : {0, 1, 1000}) {
    CHECK(declined("matmul", {values({4}).viewed({1, 4}, {stride, 1}), values({4, 3})}) == "");
    CHECK(declined("matmul", {values({4}).viewed({4, 1}, {1, stride}),
                              values({3}).viewed({1, 3}, {stride, 1})}) == "");
  }
}

TEST_CASE("any product is mapped rightly, or declined") {
  int mapped = 0;
  for (int round = 0; round < 600; ++round) {
    const auto size = [] { return random_choice<int64_t>({1, 1, 2, 3, 4, 7}); };
    const int64_t m = size(), n = size(), k = size();
    Shape a, b, c;
    for (int64_t axis = random_integer(0, 3); axis > 0; --axis) {
      const int64_t extent = size();
      a.push_back(random_choice({extent, extent, int64_t{1}}));
      b.push_back(random_choice({extent, extent, int64_t{1}}));
      c.push_back(random_choice({a.back(), int64_t{1}}));
    }
    a.insert(a.end(), {m, k});
    b.insert(b.end(), {k, n});
    c.insert(c.end(), {random_choice({m, int64_t{1}}), random_choice({n, n, int64_t{1}})});
    const DType dtype = random_choice(float_dtypes);
    const auto operand = [&](const Shape& shape) {
      return Array::random(dtype, shape, any_layout());
    };
    const std::vector<Argument> args{operand(a), operand(b), operand(c),
                                     Value(random_choice({1.0, -0.5})),
                                     Value(random_choice({1.0, 1.0, 0.0, 2.0}))};
    mapped += declined("gemm", args, any_output()) == "" ? 1 : 0;
  }
  CHECK(mapped > 300);
}

TEST_CASE("BLAS is declined with the reason") {
  const Array a = values({5, 3});
  const Array b = values({3, 4});
  const Array nan = Array::of(DType::f32, {1, 1}, {std::nan("")});
  CHECK(declined("matmul", {values({5, 3}, Layout::gapped), b}) ==
        Contains("mapping: a factor has neither"));
  CHECK(declined("matmul", {values({5, 3}, Layout::broadcast_rows), b}) ==
        Contains("a factor has neither"));
  CHECK(declined("matmul", {a, b}, Layout::gapped) == Contains("the output has neither"));
  CHECK(declined("matmul", {values({2, 0}), values({0, 3})}, Layout::dense) ==
        Contains("inner size is 0"));
  CHECK(declined("gemm", {a, b, values({4}), Value(1.0), Value(2.0)}) ==
        Contains("nor an unscaled bias"));
  CHECK(declined("gemm", {nan, nan, Value(), Value(0.0)}) == Contains("would lose a NaN"));
  CHECK(declined("gemm", {values({1, 3}), b, nan, Value(1.0), Value(0.0)}) == "");
}

TEST_CASE("sizes past 32 bits are declined") {
  const auto reasons = [](const Shape& a, const Shape& b, bool is_conv) {
    Recorder recorder;
    const Tensor x = recorder.input("a", a);
    const Tensor y = recorder.input("b", b);
    const Plan plan = recorder.prepare({is_conv ? conv(x, y) : matmul(x, y)}, {hosted("mapped")});
    return String(plan.explain()[0].reasons);
  };
  constexpr int64_t limit = (int64_t{1} << 31) - 1;
  CHECK(reasons({limit, 2}, {2, 2}, false) == "");
  CHECK(reasons({limit + 1, 2}, {2, 2}, false) == Contains("32-bit limit"));
  CHECK(reasons({limit + 1, 2, 2}, {limit + 1, 2, 2}, false) == Contains("32-bit limit"));
  CHECK(reasons({1, 1, limit}, {1, 1, 1}, true) == "");
  CHECK(reasons({1, 1, limit + 1}, {1, 1, 1}, true) == Contains("32-bit limit"));
}

TEST_CASE("any dense convolution maps to cuDNN, with channels first or last") {
  for (int round = 0; round < 200; ++round) {
    const int64_t axes = random_integer(1, 3);
    const int64_t groups = random_integer(1, 3);
    const int64_t channels = random_integer(1, 2);
    Shape x{random_integer(1, 2), groups * channels};
    Shape weight{groups * random_integer(1, 2), channels};
    Shape strides, dilations, pads;
    for (int64_t axis = 0; axis < axes; ++axis) {
      weight.push_back(random_integer(1, 3));
      strides.push_back(random_integer(1, 2));
      dilations.push_back(random_integer(1, 2));
      x.push_back((weight.back() - 1) * dilations.back() + random_integer(1, 3));
      pads.insert(pads.end(), {random_integer(0, 2), random_integer(0, 1)});
    }
    const Layout layout = random_choice({Layout::dense, Layout::offset, Layout::channels_last});
    const DType dtype = random_choice(float_dtypes);
    Argument bias = Value();
    if (round % 3 != 0) bias = Array::random(dtype, {weight[0]}, Layout::offset);
    CHECK(declined("conv",
                   {Array::random(dtype, x, layout), Array::random(dtype, weight, layout), bias,
                    Value(strides), Value(pads), Value(dilations), Value(groups)},
                   round % 2 == 0 ? std::optional(layout) : std::nullopt) == "");
  }
}

TEST_CASE("cuDNN is declined with the reason") {
  const Array x = values({1, 2, 4, 4});
  const Array weight = values({3, 2, 2, 2});
  CHECK(declined("conv", {values({1, 2, 4, 4}, Layout::channels_last), weight}) ==
        Contains("not all dense"));
  CHECK(declined("conv", {x, weight}, Layout::padded_rows) == Contains("not all dense"));
  CHECK(declined("conv", {x, weight, values({3}, Layout::gapped)}) ==
        Contains("the bias is not dense"));
  CHECK(declined("conv", {values({1, 0, 4, 4}), values({3, 0, 2, 2})}) == Contains("empty"));
}

TEST_CASE("signed bytes map to cuBLASLt only by the rules of its tensor cores") {
  const auto bytes = [](const Shape& shape, Layout layout = Layout::dense) {
    return Array::random(DType::i8, shape, layout, {-128, 127});
  };
  const Array a = bytes({2, 5, 16});
  const Array b = bytes({16, 8}, Layout::transposed);
  CHECK(declined("int_matmul", {a, b}) == "");
  CHECK(declined("int_matmul", {bytes({1, 16}), b}) == "");
  CHECK(declined("int_matmul", {a, bytes({2, 8, 16}).viewed({2, 16, 8}, {128, 1, 16})}) == "");
  CHECK(declined("int_matmul", {a, bytes({16, 8})}) == Contains("not dense in both"));
  CHECK(declined("int_matmul", {a, bytes({16, 6}, Layout::transposed)}) ==
        Contains("multiples of 4"));
  CHECK(declined("int_matmul", {bytes({5, 16}, Layout::offset), b}) == Contains("do not start"));
  CHECK(declined("int_matmul", {bytes({5, 18}).viewed({5, 16}, {18, 1}), b}) ==
        Contains("do not start"));
  CHECK(declined("int_matmul", {a, b, bytes({})}) == Contains("without zero points"));
  CHECK(declined("int_matmul", {a, b, Value(), Value(), Value(true)}) == Contains("only signed"));
  CHECK(declined("int_matmul", {bytes({1, 1 << 17}), bytes({1 << 17, 1})}) == Contains("overflow"));
}

TEST_CASE("attention maps to cuDNN with groups, offsets, and heads in either order") {
  for (int round = 0; round < 24; ++round) {
    const DType dtype = random_choice({DType::f16, DType::bf16});
    const int64_t batch = random_integer(1, 2);
    const auto heads = [&](int64_t count, int64_t positions, int64_t size) {
      // Either dense, or a third of a product that gave the queries, keys and values.
      const Array whole =
          Array::random(dtype, {batch, positions, 3 * count, size}, Layout::dense, {-1, 1});
      const Shape shape{batch, count, positions, size};
      if (random_integer(0, 1) == 0) return whole.viewed(shape, row_major_strides(shape));
      return whole.viewed(shape, {whole.strides[0], size, whole.strides[1], 1});
    };
    const int64_t groups = random_integer(1, 2);
    const int64_t keys = random_integer(16, 20);
    CHECK(declined("attention",
                   {heads(groups * random_integer(1, 2), random_integer(16, 20), 8),
                    heads(groups, keys, 8), heads(groups, keys, 16), Value(), Value(),
                    Value(random_choice({0.0, 0.7})), Value(0.0), Value(round % 4 != 0),
                    Value(random_choice({int64_t{0}, int64_t{3}, keys - 2, keys - 1, keys + 5}))},
                   round % 3 == 0 ? std::optional(Layout::dense) : std::nullopt) == "");
  }
}

TEST_CASE("cuDNN's attention is declined with the reason") {
  const auto heads = [](int64_t positions, int64_t size = 8, Layout layout = Layout::dense) {
    return Array::random(DType::f16, {1, 1, positions, size}, layout, {-1, 1});
  };
  const Array x = heads(16);
  const Value none;
  const auto with = [&](const std::vector<Argument>& settings) {
    std::vector<Argument> args{x, x, x};
    args.insert(args.end(), settings.begin(), settings.end());
    return declined("attention", args);
  };
  CHECK(with({Array::random(DType::boolean, {16})}) == Contains("no mask"));
  CHECK(with({none, heads(16, 16)}) == Contains("no mask, bias"));
  CHECK(with({none, none, none, none, none, none, Array::of(DType::i64, {1}, {9})}) ==
        Contains("key_counts"));
  CHECK(with({none, none, Value(-0.5)}) == Contains("the scale"));
  CHECK(with({none, none, none, Value(2.0)}) == Contains("softcap"));
  CHECK(with({none, none, none, none, Value(true), Value(-1)}) == Contains("sees no key"));
  CHECK(declined("attention", {heads(1), x, x}) == Contains("under 16"));
  CHECK(declined("attention", {x, x, heads(16, 12)}) == Contains("multiple of 8"));
  CHECK(declined("attention", {x, heads(16, 8, Layout::offset), x}) ==
        Contains("key are not dense"));
  CHECK(declined("attention", {x, x, x}, Layout::gapped) == Contains("output are not dense"));
  CHECK(declined("attention", {x, x, heads(16, 8, Layout::broadcast_rows)}) == Contains("repeat"));
  const Array many = heads(16385);
  CHECK(declined("attention", {x, many, many}) == Contains("small weights"));
}

}  // namespace opdock::test
