#include <doctest/doctest.h>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases transforms{"dft"};

void check_dft(DType dtype, Shape shape, Layout layout = Layout::dense, Manner manner = {}) {
  shape.push_back(random_integer(1, 2));
  check_agreement("dft", {Array::random(dtype, shape, layout), Value(random_integer(0, 1) == 1)},
                  manner);
}

TEST_CASE("dft is right for every radix, and for lengths with a larger factor") {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (int64_t length = 1; length <= 70; ++length) check_dft(dtype, {length % 3 + 1, length});
    // The last three are padded to 5, 3 and 1 times a power of two.
    for (const int64_t length : {128, 243, 385, 400, 134, 179, 251}) check_dft(dtype, {length});
  }
}

TEST_CASE("the middle of a real signal's spectrum is real") {
  for (const int64_t length : {10, 24, 400}) {
    const Tensor x = Array::random(DType::f32, {length, 1}).on(cpu());
    CHECK(call("dft", {x}, cpu()).values<float>()[length + 1] == 0);
  }
}

TEST_CASE("dft takes any layouts and any number of signals") {
  transforms.for_each([](const std::string& /*op*/, DType dtype) {
    for (const Layout layout : input_layouts) {
      check_dft(dtype, {2, random_choice({1, 3, 9, 17}), random_choice({6, 16, 67})}, layout,
                random_manner());
    }
  });
  for (const int64_t signals : {63, 64, 65, 1100}) check_dft(DType::f32, {signals, 8});
  check_agreement("dft", {Array::random(DType::f32, {70, 12, 2})}, {.in_place = true});
}

}  // namespace
}  // namespace opdock::test
