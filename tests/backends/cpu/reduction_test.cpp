#include <doctest/doctest.h>

#include <limits>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases reductions{"sum", "mean", "max", "min", "argmax", "argmin"};

const Cases factor_products{"prod", "cumprod"};

bool adds(const std::string& op) { return op == "sum" || op == "mean"; }

/// argmax and argmin take the first of the axes.
void check_reduction(const std::string& op, const Array& x, const Shape& axes, Manner manner = {}) {
  check_agreement(
      op,
      {x, op.starts_with("arg") ? Value(axes[0]) : Value(axes), Value(random_integer(0, 1) == 1)},
      manner);
}

TEST_CASE("reductions are right at every length, along rows and along columns") {
  reductions.for_each([](const std::string& op, DType dtype) {
    for (int64_t length = 0; length <= 130; ++length) {
      const Array x = Array::random(dtype, {3, length}, Layout::dense, {-100, 100});
      check_reduction(op, x, {0}, {.output = Layout::dense});
      if (length != 0 || adds(op)) check_reduction(op, x, {1}, {.output = Layout::dense});
    }
  });
}

TEST_CASE("reductions take any axes of any layout") {
  reductions.for_each([](const std::string& op, DType dtype) {
    for (const Layout layout : input_layouts) {
      const Array x = Array::random(dtype, {2, 19, 3, 11}, layout);
      for (const Shape& axes :
           std::vector<Shape>{{0}, {1}, {2, 3}, {3}, {0, 2}, {1, 3}, {0, 1, 2, 3}}) {
        check_reduction(op, x, axes, random_manner());
      }
    }
    check_reduction(op, Array::random(dtype, {4, 1, 9}), {1}, {.planned = true});
    if (!op.starts_with("arg")) check_agreement(op, {Array::random(dtype, {})});
    if (adds(op)) check_reduction(op, Array::random(dtype, {0, 20}), {0});
  });
}

TEST_CASE("large reductions are shared by outputs, or by terms") {
  reductions.for_each([](const std::string& op, DType dtype) {
    // With few distinct values there are ties; with many, the largest lies anywhere.
    const Range range = is_float(dtype) ? Range{0, 0.5} : Range{-120, 120};
    const Array x = Array::random(dtype, {100100}, Layout::dense, range);
    check_reduction(op, x, {0});
    check_reduction(op, x.viewed({143, 700}, {700, 1}), {0});
    check_reduction(op, x.viewed({143, 700}, {700, 1}), {1});
    if (dtype == DType::f32) check_reduction(op, x.viewed({7, 2085}, {2085, 1}), {0});
    check_reduction(op, x.viewed({10010, 10}, {10, 1}), {0});
  });
}

TEST_CASE("special values pass through reductions") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  reductions.for_each([&](const std::string& op, DType dtype) {
    if (!adds(op) || !is_float(dtype)) {
      const Array x = Array::sprinkled(dtype, {45, 45}, Layout::dense, 3);
      check_reduction(op, x, {0});
      check_reduction(op, x, {1});
    }
    if (!is_float(dtype)) return;
    for (const double special : {infinity, -infinity, std::numeric_limits<double>::quiet_NaN()}) {
      constexpr int64_t side = 45;
      std::vector<double> values(side * side, 1);
      for (int64_t i = 0; i < side; ++i) values[i * side + i] = special;
      check_reduction(op, Array::of(dtype, {side, side}, values), {0});
      check_reduction(op, Array::of(dtype, {side, side}, values), {1});
      check_reduction(op, Array::of(dtype, {1}, {special}).viewed({20}, {0}), {0});
    }
  });
}

TEST_CASE("the error of a sum does not grow with its length") {
  const Array tenth = Array::of(DType::f32, {1}, {0.1});
  check_agreement("sum", {tenth.viewed({2000003}, {0})});
  const Array tenths = Array::of(DType::f32, {8}, std::vector(8, 0.1));
  check_agreement("sum", {tenths.viewed({100003, 8}, {0, 1}), Value(Shape{0})});
}

TEST_CASE("a sum or a mean that fits is found though a partial sum overflows") {
  for (const DType dtype : {DType::bf16, DType::f32, DType::f64}) {
    const double huge = dtype == DType::f64 ? 0x1p1023 : 0x1p127;
    std::vector<double> values(140, huge);
    std::fill(values.begin() + 70, values.end() - 1, -huge);
    values.back() = 0;
    for (const Array& x : {Array::of(dtype, {140}, values).viewed({140, 20}, {1, 0}),
                           Array::of(dtype, {140}, values)}) {
      for (const char* op : {"sum", "mean"}) {
        const double wanted = op == std::string("sum") ? huge : huge / 140;
        const Tensor found = call(op, {x.on(cpu()), Shape{0}});
        for (const double each : call("cast", {found, DType::f64}).values<double>())
          CHECK(each / wanted == doctest::Approx(1).epsilon(0.01));
      }
    }
  }
}

TEST_CASE("products take any layout, and blocks of outputs on several threads") {
  factor_products.for_each([](const std::string& op, DType dtype) {
    if (!is_float(dtype)) return;
    const auto check_along = [&](const Array& x, int64_t axis) {
      check_agreement(op, {x, op == "prod" ? Value(Shape{axis}) : Value(axis)}, random_manner());
    };
    for (const Layout layout : input_layouts) {
      const Array x = Array::random(dtype, {5, 19, 3, 11}, layout, {0.5, 1.5});
      for (const int64_t axis : {0, 1, 3}) check_along(x, axis);
      if (op == "prod") check_agreement(op, {x, Value(Shape{0, 2})});
    }
    check_along(Array::random(dtype, {7, 20001}, Layout::dense, {0.5, 1.5}), 0);
    check_along(Array::random(dtype, {20001, 7}, Layout::dense, {0.5, 1.5}), 1);
  });
}

}  // namespace
}  // namespace opdock::test
