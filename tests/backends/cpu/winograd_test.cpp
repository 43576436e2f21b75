#include <doctest/doctest.h>

#include <cstring>
#include <limits>

#include "agreement.hpp"

namespace opdock::test {
namespace {

/// A 3x3 convolution in a plan, with its images in the layout that the method takes.
struct Layer {
  Array x;
  Array weight;
  Shape pads{1, 1, 1, 1};

  Layer(const Shape& input, int64_t filters, Range range = {-2, 2})
      : x(Array::random(DType::f32, input, Layout::channels_last, range)),
        weight(Array::random(DType::f32, {filters, input[1], 3, 3}, Layout::dense, range)) {}

  void check(Layout addend_layout = Layout::channels_last, Manner manner = {}) const {
    const Shape result{x.shape[0], weight.shape[0], x.shape[2] + pads[0] + pads[2] - 2,
                       x.shape[3] + pads[1] + pads[3] - 2};
    manner.planned = true;
    check_agreement("conv", {x, weight, Value(), Value(), Value(pads)}, manner);
    check_agreement("fused_conv",
                    {x, weight, Array::random(DType::f32, {result[1]}),
                     Array::random(DType::f32, result, addend_layout), Value(), Value(pads),
                     Value(), Value(), random_activation()},
                    manner);
  }

  /// Whether a plan rounds as an eager call does, which is always direct.
  bool is_direct() const {
    const Tensor input = x.on(cpu());
    const auto convolve = [&](const Tensor& images) {
      return call("conv", {images, weight.on(cpu()), Value(), Value(), Value(pads)});
    };
    Recorder recorder;
    const PlanInput entering(recorder, input);
    const Plan plan = recorder.prepare({convolve(entering.recorded)}, {.device = cpu()});
    return bytes_of(plan.run({entering.given})[0]) == bytes_of(convolve(input));
  }
};

/// Replaces each element by `change(its row-major index, its value)`.
template <class Change>
void change_elements(Array& array, const Change& change) {
  int64_t index = 0;
  for (const size_t place : array.places()) {
    const float value =
        change(index++, static_cast<float>(value_at(&array.bytes[place], DType::f32)));
    std::memcpy(&array.bytes[place], &value, sizeof(value));
  }
}

TEST_CASE("Winograd's method is right for any image, padding and count of channels") {
  CHECK_FALSE(Layer({1, 32, 8, 8}, 32).is_direct());
  for (int i = 0; i < 24; ++i) {
    Layer layer({random_integer(1, 2), random_choice({32, 48, 80}), random_integer(5, 13),
                 random_integer(5, 13)},
                random_choice({32, 48}));
    for (int64_t& pad : layer.pads) pad = random_choice({0, 1, 1, 2});
    layer.check();
  }
  Layer({1, 32, 31, 30}, 80).check();
  Layer({1, 272, 7, 7}, 32, {0.5, 1}).check();
}

TEST_CASE("layouts that Winograd's method does not take are computed directly") {
  Layer layer({1, 32, 8, 8}, 32);
  for (const Layout layout : input_layouts) layer.check(layout);
  for (const Layout layout : output_layouts) layer.check(Layout::channels_last, {.output = layout});
  layer.x = Array::random(DType::f32, layer.x.shape);
  layer.check();
  Layer({0, 32, 8, 8}, 32).check();
}

TEST_CASE("an outstanding pixel does not spoil the rest of its tile") {
  constexpr int64_t side = 20;
  for (const float value : {1e6F, 3e38F, std::numeric_limits<float>::infinity(),
                            std::numeric_limits<float>::quiet_NaN()}) {
    Layer layer({1, 32, side, side}, 32, {-1, 1});
    change_elements(layer.x, [&](int64_t i, float old) { return i == 5 * side + 6 ? value : old; });
    layer.check();
    CHECK_FALSE(layer.is_direct());
  }
}

TEST_CASE("windows of zeros give zeros, however many there are") {
  for (const int64_t period : {0, 4}) {
    Layer layer({1, 32, 36, 12}, 32);
    change_elements(layer.x, [&](int64_t i, float old) {
      const int64_t row = i / 12 % 36;
      return (period == 0 ? row < 19 : row % period == 0) ? old : 0;
    });
    layer.check();
    CHECK(layer.is_direct() == (period != 0));
  }
}

TEST_CASE("weights that are sparse or not finite are applied directly") {
  const auto check = [](const auto& change) {
    Layer layer({1, 32, 10, 10}, 32);
    layer.pads = Shape(4, 0);
    change_elements(layer.weight, change);
    layer.check();
    CHECK(layer.is_direct());
  };
  constexpr int64_t terms = int64_t{32} * 9;
  check([](int64_t i, float old) { return i < terms ? static_cast<float>(i == 4) : old; });
  check([](int64_t i, float old) { return i % 9 == 0 ? old : 0; });
  check([](int64_t i, float old) { return i == 7 ? std::numeric_limits<float>::infinity() : old; });
}

}  // namespace
}  // namespace opdock::test
