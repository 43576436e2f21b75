// Convolution, pooling and resizing.
#include "check.hpp"

namespace opdock::test {
namespace {

TEST_CASE("resize takes packs across its axis, and single elements along it") {
  for (const char* filter : {"nearest", "linear", "cubic"}) {
    const Array x = Array::random(DType::f16, {90, 19});
    check("resize", {x, Value(31), Value(1), Value(filter)});
    check("resize", {x, Value(4), Value(0), Value(filter), Value(Ints{300, -100, 3}), Value(22.5)});
  }
}

TEST_CASE("a transposed convolution has phases with many taps, few or none") {
  for (const int64_t filters : {20, 1}) {
    const Array x = Array::random(DType::f32, {2, 4, 5, 6}, Layout::channels_last);
    const Array weight = Array::random(DType::f32, {4, filters, 4, 2});
    const Array bias = Array::random(DType::f32, {2 * filters});
    check("conv_transpose", {x, weight, bias, Value(Ints{2, 3}), Value(Ints{5, 0, 1, 1}),
                             Value(Ints{1, 2}), Value(2), Value(Ints{1, 2})});
    check("conv_transpose",
          {x, weight, bias, Value(Ints{4, 1}), Value(Ints{}), Value(Ints{2, 3}), Value(2)},
          Layout::padded_rows);
  }
}

TEST_CASE("convolutions are tiled or direct, over one to three axes") {
  for (const int64_t filters : {40, 2}) {
    for (const Layout layout : {Layout::dense, Layout::channels_last}) {
      const auto check_conv = [&](Shape image, Shape window, Ints strides, Ints pads,
                                  Ints dilations) {
        image.insert(image.begin(), {2, 6});
        window.insert(window.begin(), {filters, 3});
        check("conv", {Array::random(DType::f32, image, layout), Array::random(DType::f32, window),
                       Array::random(DType::f32, {filters}), Value(strides), Value(pads),
                       Value(dilations), Value(2)});
      };
      check_conv({75}, {4}, {2}, {5, 1}, {3});
      check_conv({6, 7}, {3, 2}, {1, 2}, {1, 0, 2, 1}, {1, 2});
      check_conv({3, 4, 3}, {2, 2, 1}, {1, 1, 2}, {1, 0, 1, 0, 1, 0}, {2, 1, 1});
    }
  }
}

TEST_CASE("strips of outputs lie down columns, along rows or across the batch, whole or in part") {
  for (const Shape& shape : {Shape{2, 3, 21, 6}, Shape{1, 3, 2, 37}, Shape{9, 3, 3, 3}}) {
    for (const Layout layout : {Layout::dense, Layout::channels_last, Layout::transposed}) {
      const Array x = Array::random(DType::f32, shape, layout);
      const Value window(Ints{3, 3});
      const Value strides(Ints{2, 1});
      const Value pads(Ints{2, 1, 1, 2});
      const Value dilations(Ints{1, 2});
      check("max_pool", {Array::random(DType::i8, shape, layout), window, strides, pads});
      for (const bool counts_pads : {false, true}) {
        check("avg_pool", {x, window, strides, pads, dilations, Value(true), Value(counts_pads)});
      }
      check("conv", {x, Array::random(DType::f32, {3, 1, 5, 4}), Array::random(DType::f32, {3}),
                     Value(Ints{}), Value(Ints{2, 1, 2, 2}), Value(Ints{}), Value(3)});
    }
  }
}

TEST_CASE("the mean of a window is found though its sum overflows") {
  for (const DType dtype : {DType::bf16, DType::f32}) {
    check("avg_pool", {Array::random(dtype, {2, 3, 9, 5}, Layout::dense, {1e38, 3e38}),
                       Value(Ints{3, 2}), Value(Ints{}), Value(Ints{1, 0, 1, 1})});
  }
}

TEST_CASE("a direct convolution does not multiply its padding by an infinite weight") {
  const double infinity = std::numeric_limits<double>::infinity();
  const Array weight = Array::of(DType::f32, {1, 1, 3}, {infinity, 1, 1});
  for (const Device device : devices()) {
    const Tensor sums = conv(repeated(1, {1, 1, 4}).on(device), weight.on(device), {}, {1}, {1, 1});
    CHECK(Numbers(sums) == Numbers{2, infinity, infinity, infinity});
  }
}

}  // namespace
}  // namespace opdock::test
