// Lanes that are longer than the conformance kit makes them.
#include <doctest/doctest.h>

#include <numeric>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases rankings{"sort", "top_k"};
const Cases searches{"nonzero", "unique"};
const Cases scans{"cumsum"};

void check_every_output(const std::string& op, const std::vector<Argument>& args) {
  const std::vector<Tensor> expected = Operator(op)(values_on(reference(), args), {}, reference());
  const std::vector<Tensor> found = Operator(op)(values_on(cpu(), args), {}, cpu());
  for (size_t i = 0; i < expected.size(); ++i) {
    CHECK(found[i].shape() == expected[i].shape());
    CHECK_MESSAGE(same_bytes(bytes_of(found[i]), bytes_of(expected[i])), op, ", output ", i, ", ",
                  std::get<Array>(args[0]).text());
  }
}

TEST_CASE("long lanes are ranked stably, on several threads") {
  rankings.for_each([](const std::string& op, DType dtype) {
    std::vector<Argument> args{Array::sprinkled(dtype, {5, 2001}, random_choice(input_layouts), 9)};
    if (op == "top_k") args.emplace_back(Value(200));
    args.insert(args.end(), {Value(1), Value(random_integer(0, 1) == 1)});
    check_every_output(op, args);
  });
}

TEST_CASE("searches tell all special values apart") {
  searches.for_each([](const std::string& op, DType dtype) {
    check_every_output(op, {Array::special_values(dtype)});
    check_every_output(op, {Array::sprinkled(dtype, {500, 2}, random_choice(input_layouts), 2)});
  });
}

TEST_CASE("nonzero finds elements across pieces and rows, however few they are") {
  for (const int spacing : {1, 3, 700}) {
    std::vector<double> values(6600);
    for (size_t i = 0; i < values.size(); i += random_integer(1, spacing)) values[i] = 1;
    for (const Shape& shape : {Shape{6600}, Shape{2, 3, 1100}, Shape{20, 110, 3}})
      check_every_output("nonzero", {Array::of(DType::boolean, shape, values)});
  }
}

TEST_CASE("the error of cumsum does not grow with the length") {
  scans.for_each([](const std::string& op, DType dtype) {
    if (is_float(dtype) && !is_half(dtype))
      check_agreement(op, {Array::of(dtype, {50000}, std::vector(50000, 0.1))});
  });
}

TEST_CASE("top_k is right around the counts at which it changes its method") {
  for (const DType dtype : {DType::u8, DType::f32, DType::f64}) {
    for (const int64_t k : {1, 2, 3, 4, 5, 8, 9, 127, 128, 255, 256}) {
      for (const int64_t extent : {k, k + 1, 2 * k + 16, 2 * k + 33, 4 * k + 300}) {
        check_every_output("top_k", {Array::sprinkled(dtype, {2, extent}, Layout::dense, 9),
                                     Value(k), Value(1), Value(random_integer(0, 1) == 1)});
      }
    }
  }
}

TEST_CASE("threads share one long lane, whose best elements may be equal or come last") {
  std::vector<double> rising(100'000);
  std::iota(rising.begin(), rising.end(), 0);
  for (const Array& x :
       {Array::of(DType::f32, {100'000}, rising), Array::random(DType::i64, {100'000})}) {
    for (const int64_t k : {3, 300}) check_every_output("top_k", {x, Value(k)});
  }
}

TEST_CASE("lanes that lie side by side are scanned in strips") {
  for (const DType dtype : {DType::i64, DType::f32, DType::f64}) {
    for (const Shape& shape : {Shape{2, 9, 2}, {2, 7, 65}, {1, 3, 2049}, {1, 2100, 50}}) {
      check_agreement("cumsum",
                      {Array::random(dtype, shape), Value(1), Value(random_integer(0, 1) == 1),
                       Value(random_integer(0, 1) == 1)},
                      {.in_place = shape[1] == 7});
    }
  }
}

TEST_CASE("products side by side come back from far outside the range of f64") {
  std::vector<double> factors;
  for (int row = 0; row < 42; ++row) {
    const double factor = row < 21 ? 0x1p-120 : 0x1p120;
    factors.insert(factors.end(), {factor, -1 / factor, row == 9 ? 0 : factor, 2});
  }
  for (const DType dtype : {DType::f32, DType::f64})
    check_every_output("cumprod", {Array::of(dtype, {42, 4}, factors), Value(0)});
}

}  // namespace
}  // namespace opdock::test
