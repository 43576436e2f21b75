#include <doctest/doctest.h>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases resizings{"resize"};
const Cases samplings{"grid_sample"};
const Cases alignments{"roi_align"};
const Cases suppressions{"non_max_suppression"};

TEST_CASE("resize takes any axis, filter and layouts") {
  resizings.for_each([](const std::string& op, DType dtype) {
    for (int i = 0; i < 60; ++i) {
      const Shape shape{random_integer(1, 3), random_choice({1, 5, 19}), random_integer(1, 9)};
      check_agreement(
          op,
          {Array::random(dtype, shape, random_choice(input_layouts)), Value(random_integer(1, 20)),
           Value(random_integer(0, 2)), Value(random_choice({"nearest", "linear", "cubic"})),
           Value(), Value(random_choice({1.0, 1.0, 2.5})), Value(-0.5), Value(i % 2 == 0)},
          random_manner());
    }
  });
  for (const int64_t axis : {1, 2})
    check_agreement("resize", {Array::random(DType::f32, {2, 100, 300}), Value(401), Value(axis)});
}

TEST_CASE("resize takes dense lines a vector at a time where their taps lie close enough") {
  for (const char* filter : {"nearest", "linear", "cubic"}) {
    for (const int64_t extent : {3, 4, 8, 16, 21}) {
      for (const int64_t size : {extent - 1, extent + 1, 2 * extent, 3 * extent + 1}) {
        const Array x = Array::random(DType::f32, {8, extent}, Layout::padded_rows);
        check_agreement("resize", {x, Value(size), Value(1), Value(filter)},
                        {.output = Layout::padded_rows});
        check_agreement("resize",
                        {x, Value(size), Value(1), Value(filter), Value(Shape{2 * extent, -1, 2})});
      }
    }
  }
}

TEST_CASE("grid_sample takes any filter, padding and layouts") {
  const auto grid = [](DType dtype, const Shape& shape) {
    // Sixteenths, for which a position is exact in every dtype.
    std::vector<double> values(element_count(shape));
    for (double& value : values) value = static_cast<double>(random_integer(-40, 40)) / 16;
    return Array::of(dtype, shape, values);
  };
  samplings.for_each([&](const std::string& op, DType dtype) {
    for (int i = 0; i < 36; ++i) {
      Shape shape{2, random_choice({1, 5, 37})};
      Shape points{2};
      const int64_t rank = random_integer(1, 3);
      for (int64_t axis = 0; axis < rank; ++axis) {
        shape.push_back(random_integer(1, 5));
        points.push_back(random_integer(1, 3));
      }
      points.push_back(rank);
      const Layout layout = i % 2 == 0 ? Layout::channels_last : random_choice(input_layouts);
      check_agreement(op,
                      {Array::random(dtype, shape, layout, {-1, 1}), grid(dtype, points),
                       Value(random_choice({"nearest", "linear", "cubic"})),
                       Value(random_choice({"zeros", "border", "reflection"})), Value(i % 4 < 2)},
                      i % 3 == 0 ? random_manner() : Manner{});
    }
  });
  check_agreement("grid_sample",
                  {Array::random(DType::f32, {1, 8, 9, 9}), grid(DType::f32, {1, 50, 43, 2})});
}

TEST_CASE("roi_align takes boxes anywhere, and any layouts") {
  alignments.for_each([](const std::string& op, DType dtype) {
    for (int i = 0; i < 24; ++i) {
      check_agreement(op,
                      {Array::random(dtype, {2, 11, 6, 7}, random_choice(input_layouts)),
                       Array::random(dtype, {3, 4}, random_choice(input_layouts), {-6, 20}),
                       Array::of(DType::i64, {3}, {1, 0, -1}), Value(Shape{2, 3}), Value(0.5),
                       Value(i % 3), Value(i % 2 == 0 ? "mean" : "max"), Value(i % 4 < 2)},
                      random_manner());
    }
  });
}

TEST_CASE("non_max_suppression keeps the same boxes among many") {
  suppressions.for_each([](const std::string& op, DType dtype) {
    for (const Layout layout : input_layouts) {
      check_agreement(op, {Array::sprinkled(dtype, {2, 60, 4}, layout, 40),
                           Array::sprinkled(dtype, {2, 2, 60}, layout, 10), Value(50), Value(0.2)});
    }
  });
  // On several threads, and with more kept boxes than a group holds.
  check_agreement("non_max_suppression",
                  {Array::random(DType::f32, {1, 7000, 4}),
                   Array::random(DType::f32, {1, 10, 7000}), Value(40), Value(0.3)});
}

}  // namespace
}  // namespace opdock::test
