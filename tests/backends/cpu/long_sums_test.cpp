// Sums whose roundings all pull one way. See Note [Long sums].
#include <doctest/doctest.h>

#include "agreement.hpp"

namespace opdock::test {
namespace {

/// Each row of `terms` elements is `first`, and then `rest` throughout.
struct Terms {
  double first;
  double rest;

  Array array(const Shape& shape, int64_t terms, DType dtype = DType::f32) const {
    std::vector<double> values(static_cast<size_t>(element_count(shape)), rest);
    for (size_t i = 0; i < values.size(); i += static_cast<size_t>(terms)) values[i] = first;
    return Array::of(dtype, shape, values);
  }
};

/// Equal terms, and terms that a running sum of 1 swallows one by one or 16 at a time.
constexpr Terms hard_terms[] = {{0.1, 0.1}, {0.7, 0.7}, {1, 0x1.fap-25}, {1, 0x1.fap-29}};

Array all(double value, const Shape& shape, DType dtype = DType::f32) {
  return Terms{value, value}.array(shape, 1, dtype);
}

TEST_CASE("the error of a matrix product does not grow with its terms") {
  struct Sizes {
    int64_t rows, terms, columns;
  };
  for (const auto [rows, terms, columns] : {Sizes{2, 60, 3},
                                            {7, 255, 19},
                                            {1, 4096, 130},
                                            {3, 4099, 40},
                                            {5, 9000, 1},
                                            {13, 3584, 150},
                                            {7, 70'000, 3}}) {
    for (const Terms& hard : hard_terms) {
      for (const bool planned : {false, true}) {
        INFO(rows, " x ", terms, " x ", columns, " of ", hard.rest);
        check_agreement("matmul", {hard.array({rows, terms}, terms), all(1, {terms, columns})},
                        {.planned = planned});
      }
    }
  }
  check_agreement("matmul", {Terms{1, 0x1.fap-54}.array({3, 500}, 500, DType::f64),
                             all(1, {500, 3}, DType::f64)});
  for (const int64_t columns : {1, 3}) {
    for (const Terms hard : {Terms{0.1, 0.1}, {1, 0x1.fap-61}}) {
      check_agreement("matmul", {hard.array({3, 20'000}, 20'000, DType::f64),
                                 all(1, {20'000, columns}, DType::f64)});
    }
  }
}

TEST_CASE("the error of a convolution does not grow with its terms") {
  struct Sizes {
    int64_t groups, channels, filters, taps;
  };
  for (const auto [groups, channels, filters, taps] :
       {Sizes{1, 3, 20, 7}, {1, 12, 9, 5}, {1, 700, 8, 3}, {2, 16, 4, 3}, {11, 1, 1, 15}}) {
    for (const Terms& hard : hard_terms) {
      INFO(groups, " groups of ", channels, " channels of ", hard.rest);
      check_agreement("conv",
                      {all(1, {1, groups * channels, taps + 1, taps + 2}),
                       hard.array({groups * filters, channels, taps, taps}, channels * taps * taps),
                       Value(), Value(), Value(), Value(), Value(groups)});
    }
  }
}

TEST_CASE("the error of a product with compressed weights does not grow with its terms") {
  constexpr int64_t blocks = 1500;
  constexpr int64_t terms = 32 * blocks;
  const Array weight = all(0x99, {3, blocks, 16}, DType::u8);
  const Array scales = all(1, {3, blocks});
  for (const int64_t rows : {1, 5}) {
    for (const Terms& hard : hard_terms) {
      INFO(rows, " rows of ", hard.rest);
      const Array x = hard.array({rows, terms}, terms);
      check_agreement("widening_matmul", {x, all(1, {terms, 3}, DType::bf16)});
      check_agreement("block_matmul", {x, weight, scales});
      check_agreement("block_matmul_int8", {all(1, {rows, blocks, 32}, DType::i8),
                                            hard.array({rows, blocks}, blocks), weight, scales});
    }
  }
}

}  // namespace
}  // namespace opdock::test
