// Cases that other runtimes have got wrong, each with its value known without the reference.
#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <opdock/opdock.hpp>

#include "agreement.hpp"

namespace opdock::test {
namespace {

using Floats = std::vector<float>;

constexpr float nan = std::numeric_limits<float>::quiet_NaN();

Tensor floats(const Floats& values, const Shape& shape) { return tensor(values, shape, cpu()); }
Tensor floats(const Floats& values) { return tensor(values, cpu()); }
Floats values_of(const Tensor& x) { return cast(x, DType::f32).values<float>(); }

TEST_CASE("an output that is one column leaves the others alone") {
  const Tensor x = zeros({3, 4}, DType::f32, cpu());
  add_into(select(x, 1, 1), select(x, 1, 1), 1);
  CHECK(values_of(x) == Floats{0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0});
}

TEST_CASE("gaps and offsets are honoured") {
  const Tensor x = floats({1, 2, 3, 4});
  CHECK(values_of(slice(x, 0, 0, 4, 2).to(reference()).to(cpu())) == Floats{1, 3});
  CHECK(values_of(x * select(x, 0, 2)) == Floats{3, 6, 9, 12});
  CHECK(values_of(-slice(cast(x, DType::f16), 0, 1)) == Floats{-2, -3, -4});
}

TEST_CASE("the stride of an axis of one element does not matter") {
  const Tensor x = floats({1, 2, 3, 4});
  for (const int64_t stride : {0, 1000}) {
    CHECK(values_of(matmul(x.view({1, 4}, {stride, 1}), x.view({4, 1}, {1, stride}))) ==
          Floats{30});
  }
}

TEST_CASE("a product of no terms is zero") {
  const Tensor out = full({2, 3}, nan, DType::f32, cpu());
  matmul_into(out, floats({}, {2, 0}), floats({}, {0, 3}));
  CHECK(values_of(out) == Floats(6, 0));
}

TEST_CASE("a convolution of no elements is its bias") {
  const Tensor bias = floats({3, 4});
  CHECK(values_of(conv(floats({}, {1, 0, 2, 2}), floats({}, {2, 0, 1, 1}), bias)) ==
        Floats{3, 3, 3, 3, 4, 4, 4, 4});
  // Only padding lies under these windows.
  for (const int64_t groups : {1, 2}) {
    const Tensor weight = full({2, 2 / groups, 2, 2}, 1, DType::f32, cpu());
    CHECK(values_of(conv(floats({}, {1, 2, 0, 1}), weight, bias, {}, {1, 1, 1, 1}, {}, groups)) ==
          Floats{3, 3, 4, 4});
  }
}

TEST_CASE("gemm with a beta of 0 does not read its addend") {
  const Tensor two = floats({2}, {1, 1});
  CHECK(values_of(gemm(two, two, floats({nan}), 1, 0)) == Floats{4});
}

TEST_CASE("maximum keeps NaN on either side, in the body and in the tail") {
  Floats values(35, 1);
  values.front() = values.back() = nan;
  for (const Tensor& result : {maximum(floats(values), 0), maximum(0, floats(values))}) {
    const Floats found = values_of(result);
    CHECK((std::isnan(found.front()) && found[1] == 1 && std::isnan(found.back())));
  }
}

TEST_CASE("tanh-GELU does not overflow") {
  CHECK(values_of(gelu(floats({-20, 20, 100}), GeluApproximation::tanh)) == Floats{0, 20, 100});
}

TEST_CASE("halves accumulate in f32") {
  const Tensor x = full({4096}, 64, DType::f16, cpu());
  CHECK(values_of(x / sqrt(mean(x * x))) == Floats(4096, 1));
  CHECK(values_of(matmul(x, full({4096}, 0.125, DType::f16, cpu()))) == Floats{32768});
}

TEST_CASE("layer_norm does not cancel") {
  CHECK(values_of(layer_norm(floats({9999, 10001, 9999, 10001}), {}, {}, -1, 0)) ==
        Floats{-1, 1, -1, 1});
}

TEST_CASE("integers never pass through floats, and divide towards zero") {
  const Tensor x = tensor<int64_t>({16777217, -7}, cpu());
  CHECK((x - trunc_div(x, 2) * 2).values<int64_t>() == std::vector<int64_t>{1, -1});
}

TEST_CASE("argmax gives the first of equal values, whichever thread saw it") {
  for (const int64_t count : {1000, 200000}) {
    CHECK(argmax(full({count}, 1, DType::f32, cpu())).item<int64_t>() == 0);
  }
}

TEST_CASE("offsets have 64 bits") {
  // Only the pages that are touched take memory.
  constexpr int64_t far = int64_t{1} << 31;
  const Tensor bytes = empty({far + 8}, DType::u8, cpu());
  const Tensor ends = bytes.view({2, 8}, {far, 1});
  copy_into(ends, reshape(iota(16, DType::u8, cpu()), {2, 8}));
  add_into(ends, ends, 1);
  CHECK(values_of(slice(bytes, 0, far + 6)) == Floats{15, 16});
  CHECK(values_of(max(ends)) == Floats{16});
  CHECK(values_of(take(bytes, tensor<int64_t>({far + 7}, cpu()))) == Floats{16});

  const Tensor rows = empty({far / 4 + 2}, DType::f32, cpu()).view({2, 2}, {far / 4, 1});
  copy_into(rows, floats({1, 2, 3, 4}, {2, 2}));
  CHECK(values_of(matmul(rows, rows)) == Floats{7, 10, 15, 22});
}

TEST_CASE("each of 65,537 batches is computed") {
  const Tensor x = full({65537, 2, 2}, 3, DType::f32, cpu());
  CHECK(values_of(matmul(x, x)) == Floats(x.element_count(), 18));
  CHECK(values_of(softmax(x)) == Floats(x.element_count(), 0.5));
}

TEST_CASE("an output may overlap the inputs") {
  const Tensor square = floats({1, 2, 3, 4}, {2, 2});
  matmul_into(square, square, square);
  CHECK(values_of(square) == Floats{7, 10, 15, 22});
  const Tensor x = floats({1, 2, 3, 4});
  add_into(slice(x, 0, 1), slice(x, 0, 1), slice(x, 0, 0, -1));
  CHECK(values_of(x) == Floats{1, 3, 5, 7});
}

TEST_CASE("f32 products use every bit") {
  for (const int64_t side : {4, 160}) {
    const Tensor index = iota(side, DType::i64, cpu());
    const Tensor identity = cast(equal(reshape(index, {side, 1}), index), DType::f32);
    const Tensor x = full({side, side}, 1 + 0x1p-12, DType::f32, cpu());
    CHECK(values_of(matmul(x, identity)) == values_of(x));
  }
}

TEST_CASE("two layers of one shape keep their own weights") {
  Recorder recorder;
  const Tensor x = recorder.input("x", {1, 8, 1, 1});
  const auto weights = [](int value, const Shape& shape) {
    return full(shape, value, DType::f32, cpu());
  };
  const Tensor image = conv(conv(x, weights(1, {8, 8, 1, 1})), weights(2, {8, 8, 1, 1}));
  const Tensor y = matmul(matmul(reshape(image, {1, 8}), weights(3, {8, 8})), weights(5, {8, 8}));
  const Plan plan = recorder.prepare({y}, {.device = cpu()});
  CHECK(values_of(plan.run({weights(1, {1, 8, 1, 1})})[0]) == Floats(8, 8 * 16 * 24 * 40));
}

TEST_CASE("the last pooling window may be partial") {
  CHECK(values_of(max_pool(floats({2, 4, 6, 10}, {1, 1, 4}), {3}, {2}, {}, {}, true)) ==
        Floats{6, 10});
}

}  // namespace
}  // namespace opdock::test
