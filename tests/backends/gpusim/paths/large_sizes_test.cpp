// Offsets and grids at their limits.
#include "check.hpp"

namespace opdock::test {
namespace {

TEST_CASE("every kernel reaches elements that are over 2^32 apart") {
  // Only the pages that are touched take memory.
  constexpr int64_t far = (int64_t{1} << 32) + 8;
  const Device device = devices()[0];
  const Array values = Array::random(DType::f16, {2, 24, 24});
  const Tensor near = values.on(device);
  const Tensor x = empty({far + 24 * 24}, DType::f16, device).view({2, 24, 24}, {far, 24, 1});
  copy_into(x, near);
  const Tensor weight = Array::random(DType::f16, {24, 24, 3}).on(device);
  const std::function<Tensor(const Tensor&)> operations[] = {
      [](const Tensor& t) { return neg(t); },
      [](const Tensor& t) { return copy(permute(t, {0, 2, 1})); },
      [&](const Tensor& t) { return take(t, tensor<int64_t>({1}, device)); },
      [](const Tensor& t) { return max(t, {0}); },
      [](const Tensor& t) { return softmax(t, 0); },
      [](const Tensor& t) { return matmul(t, t); },
      [](const Tensor& t) { return matmul(slice(t, 1, 0, 1), t); },
      [&](const Tensor& t) { return conv(t, weight); },
      [](const Tensor& t) { return max_pool(t, {3}); }};
  for (const auto& operation : operations) CHECK(Numbers(operation(x)) == Numbers(operation(near)));
}

TEST_CASE("kernels loop over what the largest grid does not cover") {
  constexpr int64_t blocks = 65537;
  const Device device = devices()[0];
  const auto check_last = [](const Tensor& result, double wanted) {
    const Tensor flat = reshape(result, {-1});
    CHECK(Numbers(slice(flat, 0, flat.element_count() - 1)) == Numbers{wanted});
  };
  const Tensor numbers = iota(blocks * 256, DType::i32, device);
  constexpr double last = blocks * 256 - 1;
  check_last(numbers, last);
  check_last(max(numbers.view({blocks * 256, 1}, {1, 1}), {1}), last);
  check_last(copy(numbers.view({blocks, 16, 16}, {256, 1, 16})), last);
  // Without terms, the tiles cost the simulator no barriers.
  const Tensor floats = iota(blocks, DType::f32, device);
  const auto matrices = [&](int64_t rows, int64_t columns) {
    return floats.view({blocks, rows, columns}, {1, 0, 0});
  };
  check_last(gemm(matrices(8, 0), matrices(0, 64), matrices(1, 1)), blocks - 1);
}

}  // namespace
}  // namespace opdock::test
