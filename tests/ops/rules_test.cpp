#include <opdock/opdock.hpp>

#include "support/checks.hpp"

using namespace opdock;

namespace {

Tensor shaped(Ints shape) { return zeros(shape, DType::f32, Device("reference")); }

}  // namespace

TEST_CASE("results have the documented shapes") {
  CHECK((shaped({2, 1, 0}) + shaped({3, 1})).shape() == Ints{2, 3, 0});
  CHECK(sum(shaped({2, 3, 4}), {0, -1}).shape() == Ints{3});
  CHECK(sum(shaped({2, 3, 4}), {0, -1}, true).shape() == Ints{1, 3, 1});
  CHECK(sum(shaped({})).rank() == 0);
  CHECK(max(shaped({0, 3}), {1}).shape() == Ints{0});
  CHECK(matmul(shaped({3}), shaped({3})).rank() == 0);
  CHECK(matmul(shaped({5, 1, 2, 3}), shaped({4, 3, 7})).shape() == Ints{5, 4, 2, 7});
  CHECK(matmul(shaped({3}), shaped({4, 3, 7})).shape() == Ints{4, 7});
  CHECK(conv(shaped({1, 3, 224, 224}), shaped({2, 3, 7, 7}), {}, {100, 2}, {3, 3, 3, 3}).shape() ==
        Ints{1, 2, 3, 112});
  CHECK(take(shaped({2, 3, 4}), zeros({5, 6}, DType::i32, Device("reference")), 1).shape() ==
        Ints{2, 5, 6, 4});
  CHECK(slice(shaped({5}), 0, 4, 2).shape() == Ints{0});
  CHECK(slice(shaped({5}), 0, INT64_MIN, INT64_MAX, INT64_MAX).shape() == Ints{1});
}

TEST_CASE("rules say what they wanted and what they found") {
  const Tensor m = shaped({2, 3});
  const Tensor image = shaped({1, 4, 5, 5});
  CHECK_FAILS(m + shaped({2}), "add: the shapes [2, 3] and [2] do not broadcast");
  CHECK_FAILS(matmul(m, shaped({4, 5})), "matmul: inner sizes differ: a is [2, 3], b is [4, 5]");
  CHECK_FAILS(matmul(m, 2), "use mul");
  CHECK_FAILS(matmul(shaped({2, 2, 2}), shaped({3, 2, 2})), "do not broadcast");
  CHECK_FAILS(gemm(m, transpose(m), m), "c is [2, 3], which does not broadcast to [2, 2]");
  CHECK_FAILS(max(shaped({2, 0})), "axis 1 of [2, 0] is empty");
  CHECK_FAILS(conv(image, shaped({2, 3, 1, 1})), "channels / groups");
  CHECK_FAILS(conv(image, shaped({2, 4, 1, 1}), {}, {}, {}, {}, 0), "groups must be positive");
  CHECK_FAILS(conv(image, shaped({2, 4, 1, 1}), shaped({4})), "bias must be [2]");
  CHECK_FAILS(conv(image, shaped({2, 4, 6, 1})), "the window spans 6 along axis 2");
  CHECK_FAILS(conv(image, shaped({2, 4, 1, 1}), {}, {1}), "'strides' needs 2 values");
  CHECK_FAILS(max_pool(image, {2, 2}, {0, 1}), "each must be from 1");
  CHECK_FAILS(max_pool(image, {2, 2}, {}, {2, 0, 0, 0}), "nothing but padding");
  CHECK_FAILS(max_pool(shaped({1, 1, 1}), {2}, {}, {1, 1}, {2}), "nothing but padding");
  CHECK_FAILS(layer_norm(m, shaped({2})), "weight is [2], which does not broadcast to [3]");
  CHECK_FAILS(gather(m, zeros({3, 1}, DType::i64, m.device()), 1), "no larger extents");
  CHECK_FAILS(concat({m, shaped({3})}), "part 0 is [2, 3], part 1 is [3]");
  CHECK_FAILS(pad(m, {0, -1, 0, 0}), "use slice to crop");
  CHECK_FAILS(iota(-1, DType::i64, m.device()), "0 or more");
  CHECK_FAILS(reshape(m, {4, -1}), "[2, 3] cannot become [4, -1]: it has 6 elements");
  CHECK_FAILS(reshape(m, {-1, -1}), "only one extent");
  CHECK_FAILS(reshape(m, {INT64_MAX, INT64_MAX}), "too large");
  CHECK_FAILS(permute(m, {0, 0}), "each axis of [2, 3] once");
  CHECK_FAILS(slice(m, 0, 0, 2, -1), "must be positive");
  CHECK_FAILS(select(m, 0, 2), "no index 2");
  CHECK_FAILS(expand(m, {4, 3}), "only extents of 1 can grow");
  CHECK_FAILS(expand(m, {-1, 2, 3}), "negative extent");
}

TEST_CASE("reshape keeps the order of the elements for any strides, and views where it can") {
  const Tensor base = reshape(iota(48, DType::f32, Device("reference")), {2, 1, 4, 6});
  const std::vector<std::vector<int64_t>> shapes{
      {24}, {2, 12}, {12, 2}, {8, 3}, {3, 8}, {4, 6}, {6, 1, 4}, {2, 2, 2, 3}, {3, 2, 2, 2}};
  for (const Tensor& half : {slice(base, 3, 0, 3), slice(base, 3, 0, 6, 2),
                             expand(slice(slice(base, 3, 0, 3), 0, 1), {2, 1, 4, 3})}) {
    std::vector<int64_t> order{0, 1, 2, 3};
    do {
      const Tensor x = permute(half, order);
      for (const auto& shape : shapes) CHECK(test::Numbers(reshape(x, shape)) == test::Numbers(x));
    } while (std::next_permutation(order.begin(), order.end()));
  }
  CHECK(reshape(slice(base, 3, 0, 3), {8, 3}).layout().memory == base.layout().memory);
  CHECK(reshape(slice(base, 3, 0, 6, 2), {24}).strides() == Ints{2});
  CHECK(reshape(transpose(base), {2, 3, 2, 2, 2}).strides() == Ints{24, 2, 1, 12, 6});
}
