// Determinants of more rows than the conformance kit gives them.
#include <doctest/doctest.h>

#include <cmath>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases determinants{"det"};

/// Row i has 1 in column (i + shift) % size, and small numbers elsewhere. So every step exchanges
/// rows, and the result is of a moderate size and well conditioned.
std::vector<double> nearly_shifted_identity(int64_t size, int64_t shift) {
  std::vector<double> values;
  for (int64_t i = 0; i < size * size; ++i) {
    const double noise = static_cast<double>(random_integer(-1000, 1000)) / 4000;
    const bool is_one = i % size == (i / size + shift) % size;
    values.push_back(is_one ? 1 : noise / std::sqrt(static_cast<double>(size)));
  }
  return values;
}

double det_on(Device device, const Array& x) {
  return value_at(bytes_of(call("det", {x.on(device)}, device)).data(), x.dtype);
}

TEST_CASE("det takes any layouts, and shares many matrices between threads") {
  determinants.for_each([](const std::string& op, DType dtype) {
    for (const Layout layout : input_layouts) {
      const int64_t size = random_integer(0, 5);
      check_agreement(op, {Array::random(dtype, {2, 3, size, size}, layout, {-1, 1})},
                      random_manner());
    }
  });
  check_agreement("det", {Array::random(DType::f32, {4500, 4, 4}, Layout::dense, {-1, 1})});
}

TEST_CASE("det is right around the ends of its vectors and panels, and on several threads") {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const int64_t size : {7, 8, 9, 16, 17, 31, 32, 33, 38, 39, 64, 65, 100, 270}) {
      INFO(size, " rows of ", name_of(dtype));
      const Array x = Array::of(dtype, {size, size}, nearly_shifted_identity(size, size / 3));
      const double epsilon = dtype == DType::f32 ? 0x1p-23 : 0x1p-52;
      CHECK(std::abs(det_on(cpu(), x) / det_on(reference(), x) - 1) <=
            static_cast<double>(size) * epsilon);
    }
  }
}

TEST_CASE("equal rows in different panels give exactly zero, and a NaN anywhere gives NaN") {
  constexpr int64_t size = 70;
  std::vector<double> values = nearly_shifted_identity(size, 0);
  for (const int64_t place : {int64_t{0}, size - 1, 40 * size, 40 * size + 50, size * size - 1}) {
    std::vector<double> spoilt = values;
    spoilt[place] = NAN;
    CHECK(std::isnan(det_on(cpu(), Array::of(DType::f32, {size, size}, spoilt))));
  }
  std::copy_n(values.begin() + 3 * size, size, values.begin() + 66 * size);
  CHECK(det_on(cpu(), Array::of(DType::f32, {size, size}, values)) == 0);
}

}  // namespace
}  // namespace opdock::test
