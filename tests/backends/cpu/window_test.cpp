#include <doctest/doctest.h>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases convolutions{"conv", "fused_conv", "fused_conv_affine"};
const Cases transposed_convolutions{"conv_transpose"};
const Cases weight_gradients{"conv_weight_gradient"};
const Cases pooled_places{"argmax_pool"};
const Cases poolings{"max_pool"};
const Cases averagings{"avg_pool"};

/// The spatial axes of a window that fits its padded input.
struct Geometry {
  Shape inputs;
  Shape taps;
  Shape strides;
  Shape pads;
  Shape dilations;
};

Geometry random_geometry(bool pads_may_exceed_taps) {
  Geometry geometry;
  const int64_t rank = random_choice({1, 2, 2, 3});
  geometry.pads.resize(2 * rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t taps = random_integer(1, 3);
    const int64_t dilation = random_choice({1, 1, 2});
    const int64_t most = pads_may_exceed_taps ? taps + 1 : taps - 1;
    const int64_t before = geometry.pads[axis] = random_integer(0, most);
    const int64_t after = geometry.pads[rank + axis] = random_integer(0, most);
    const int64_t least = std::max(dilation, (taps - 1) * dilation + 1 - before - after);
    geometry.inputs.push_back(least + random_integer(0, 9 / rank));
    geometry.taps.push_back(taps);
    geometry.strides.push_back(random_choice({1, 1, 2, 3}));
    geometry.dilations.push_back(dilation);
  }
  return geometry;
}

Geometry square(int64_t side, int64_t taps, int64_t stride, int64_t pad) {
  return {{side, side}, {taps, taps}, {stride, stride}, Shape(4, pad), {}};
}

Shape image(int64_t batch, int64_t channels, Shape spatial) {
  spatial.insert(spatial.begin(), {batch, channels});
  return spatial;
}

/// Channels and filters are counted for one group.
struct Channels {
  int64_t groups;
  int64_t channels;
  int64_t filters;
};

void check_conv(DType dtype, int64_t batch, Channels sizes, const Geometry& geometry, Manner manner,
                const std::string& op = random_choice({"conv", "fused_conv",
                                                       "fused_conv_affine"})) {
  const auto operand = [&](const Shape& shape) {
    const Layout usual = random_choice({Layout::dense, Layout::channels_last});
    return Array::random(dtype, shape,
                         random_integer(0, 1) == 0 ? usual : random_choice(input_layouts), {-2, 2});
  };
  const int64_t filters = sizes.groups * sizes.filters;
  std::vector<Argument> args{operand(image(batch, sizes.groups * sizes.channels, geometry.inputs)),
                             operand(image(filters, sizes.channels, geometry.taps)),
                             random_integer(0, 2) == 0 ? Argument(Value()) : operand({filters}),
                             Value(geometry.strides),
                             Value(geometry.pads),
                             Value(geometry.dilations),
                             Value(sizes.groups)};
  if (op != "conv") {
    Shape result = call("conv", values_on(cpu(), args)).shape().to_vector();
    const bool is_whole = random_integer(0, 1) == 0;
    for (int64_t& extent : result) extent = is_whole ? extent : random_choice({extent, int64_t{1}});
    args.insert(args.begin() + 3, random_integer(0, 3) == 0 ? Argument(Value()) : operand(result));
    args.emplace_back(random_activation());
  }
  for (int part = 0; part < 3 && op == "fused_conv_affine"; ++part)
    args.push_back(random_integer(0, 3) == 0 ? Argument(Value()) : operand({filters}));
  check_agreement(op, args, manner);
}

TEST_CASE("conv takes any geometry, groups and layouts, with weights constant or not") {
  convolutions.for_each([](const std::string& op, DType dtype) {
    for (int i = 0; i < (dtype == DType::f32 ? 300 : 20); ++i) {
      const Channels sizes[] = {{1, 1, 1}, {1, 3, 17}, {1, 9, 4},  {2, 3, 9},
                                {3, 2, 2}, {9, 1, 1},  {16, 1, 1}, {4, 1, 2}};
      Manner manner = random_manner();
      manner.planned = i % 2 == 1;
      check_conv(dtype, random_integer(1, 2), random_choice(sizes), random_geometry(i % 4 < 2),
                 manner, op);
    }
  });
}

TEST_CASE("conv is right at every count of filters, channels and places") {
  const Geometry line{{4}, {2}, {}, {1, 0}, {}};
  for (int64_t length = 1; length <= 130; ++length) {
    const Manner manner{.output = Layout::channels_last, .planned = length % 2 == 1};
    check_conv(DType::f32, 1, {1, 2, length}, line, manner);
    check_conv(DType::f32, 1, {1, length, 2}, line, manner);
    check_conv(DType::f32, 1, {length, 1, 1}, {{length % 14 + 2}, {2}, {}, {1, 0}, {}}, manner);
    check_conv(DType::f32, 1, {1, 2, 2}, {{length}, {2}, {}, {1, 0}, {}}, manner);
  }
}

TEST_CASE("conv of nothing is its bias") {
  check_conv(DType::f32, 0, {1, 2, 3}, square(4, 3, 1, 1), {});
  check_conv(DType::f32, 2, {1, 0, 3}, square(4, 3, 1, 1), {.output = Layout::dense});
  check_conv(DType::f32, 2, {1, 0, 3}, square(4, 3, 1, 1), {.planned = true});
}

TEST_CASE("conv is right for the layers of real models") {
  for (const bool planned : {false, true}) {
    const Manner manner{.planned = planned};
    check_conv(DType::f32, 1, {1, 3, 16}, square(38, 7, 2, 3), manner);
    check_conv(DType::f32, 2, {1, 64, 32}, square(7, 3, 1, 1), manner);
    check_conv(DType::f32, 1, {1, 400, 40}, square(14, 1, 2, 0), manner);
    check_conv(DType::f32, 1, {48, 1, 1}, square(28, 5, 1, 2), manner);
    check_conv(DType::f32, 2, {24, 1, 1}, square(30, 3, 2, 1), manner);
    check_conv(DType::f32, 1, {1, 40, 24}, square(28, 3, 2, 1), manner);
    check_conv(DType::f32, 1, {11, 1, 1}, square(20, 19, 1, 9), manner);
  }
}

TEST_CASE("threads share the rows of a depthwise conv's padded input") {
  const Geometry geometries[] = {square(7, 5, 1, 2),
                                 {{8, 5}, {5, 3}, {1, 1}, {4, 0, 1, 2}, {}},
                                 {{3, 9}, {3, 5}, {2, 1}, {0, 2, 3, 2}, {}},
                                 {{2, 9}, {3, 5}, {1, 1}, {2, 2, 2, 2}, {}},
                                 {{4, 3, 3}, {3, 3, 3}, {}, Shape(6, 1), {}},
                                 {{23}, {19}, {}, {11, 7}, {}}};
  for (const Geometry& geometry : geometries) {
    for (const bool planned : {false, true})
      check_conv(DType::f32, 1, {1000, 1, 1}, geometry, {.planned = planned});
  }
}

TEST_CASE("conv does not build a padding far larger than its input") {
  for (const Channels sizes : {Channels{1, 2, 8}, Channels{1, 9, 8}, Channels{9, 1, 1}}) {
    for (int i = 0; i < 4; ++i) {
      check_conv(DType::f32, 1, sizes, square(3, 1, 100001, 100000), {});
      check_conv(DType::f32, 2, sizes, {{5, 4}, {3, 3}, {1, 1}, Shape(4, 900), {899, 900}}, {});
    }
  }
}

void check_pool(const Array& x, const Geometry& geometry, Manner manner) {
  check_agreement("max_pool",
                  {x, Value(geometry.taps), Value(geometry.strides), Value(geometry.pads),
                   Value(geometry.dilations), Value(random_integer(0, 1) == 1)},
                  manner);
}

TEST_CASE("max_pool takes any geometry and layouts, and keeps NaN") {
  poolings.for_each([](const std::string& /*op*/, DType dtype) {
    for (int i = 0; i < 60; ++i) {
      const Geometry geometry = random_geometry(false);
      const Shape shape =
          image(random_integer(1, 2), random_choice({1, 3, 17, 37}), geometry.inputs);
      check_pool(Array::sprinkled(dtype, shape, random_choice(input_layouts), 3), geometry,
                 random_manner());
    }
    for (int64_t channels = 0; channels <= 130; ++channels) {
      check_pool(Array::random(dtype, {1, channels, 3}, Layout::channels_last),
                 {{3}, {2}, {}, {}, {}}, {.output = Layout::channels_last});
    }
    for (const Layout layout : {Layout::dense, Layout::channels_last}) {
      check_pool(Array::random(dtype, {1, 40, 37, 37}, layout, {-100, 100}), square(37, 3, 2, 1),
                 {.planned = layout == Layout::dense});
    }
  });
}

TEST_CASE("avg_pool takes any geometry and layouts, and windows of nothing but counted padding") {
  averagings.for_each([](const std::string& op, DType dtype) {
    for (int i = 0; i < 60; ++i) {
      const bool count_pads = i % 2 == 0;
      const Geometry geometry = random_geometry(count_pads);
      const Shape shape = image(random_integer(1, 2), random_choice({1, 3, 17}), geometry.inputs);
      check_agreement(op,
                      {Array::random(dtype, shape, random_choice(input_layouts)),
                       Value(geometry.taps), Value(geometry.strides), Value(geometry.pads),
                       Value(geometry.dilations), Value(i % 4 < 2), Value(count_pads)},
                      random_manner());
    }
    for (const int64_t channels : {19, 67}) {
      check_agreement(
          op, {Array::random(dtype, {1, channels, 4, 5}, Layout::channels_last), Value(Shape{2, 3}),
               Value(Shape{1, 2}), Value(Shape{2, 1, 0, 1}), Value(), Value(false), Value(true)});
    }
  });
}

TEST_CASE("images that are not channels-last are pooled by lines of any length") {
  for (int64_t width = 3; width <= 70; ++width) {
    const Geometry geometry{{4, width}, {2, 3}, {1, width % 3 + 1}, {1, width % 2, 0, 2}, {}};
    const Shape shape = image(1, 2, geometry.inputs);
    check_pool(Array::sprinkled(DType::f32, shape, Layout::padded_rows, 30), geometry,
               {.output = Layout::padded_rows});
    check_agreement("avg_pool", {Array::random(DType::f32, shape), Value(geometry.taps),
                                 Value(geometry.strides), Value(geometry.pads), Value(),
                                 Value(width % 5 < 2), Value(width % 4 < 2)});
  }
  for (const int64_t stride : {2, 64, 65})
    check_pool(Array::random(DType::f32, {1, 30, 2500}), {{2500}, {3}, {stride}, {}, {}}, {});
}

TEST_CASE("argmax_pool finds the first of the largest, in any geometry and layouts") {
  pooled_places.for_each([](const std::string& op, DType dtype) {
    for (int i = 0; i < 12; ++i) {
      const Geometry geometry = random_geometry(false);
      const Shape shape = image(2, random_choice({1, 3, 17}), geometry.inputs);
      check_agreement(op,
                      {Array::sprinkled(dtype, shape, random_choice(input_layouts), 3),
                       Value(geometry.taps), Value(geometry.strides), Value(geometry.pads),
                       Value(geometry.dilations), Value(i % 2 == 0)},
                      random_manner());
    }
  });
  check_agreement("argmax_pool", {Array::random(DType::i8, {1, 120, 300}), Value(Shape{2})});
}

void check_weight_gradient(DType dtype, int64_t batch, Channels sizes, const Geometry& geometry) {
  const auto operand = [&](const Shape& shape) {
    return Array::random(dtype, shape, random_choice(input_layouts), {-2, 2});
  };
  const Array x = operand(image(batch, sizes.groups * sizes.channels, geometry.inputs));
  std::vector<Argument> args{
      x,
      operand(image(sizes.groups * sizes.filters, sizes.channels, geometry.taps)),
      Value(),
      Value(geometry.strides),
      Value(geometry.pads),
      Value(geometry.dilations),
      Value(sizes.groups)};
  args[1] = operand(call("conv", values_on(cpu(), args)).shape().to_vector());
  args[2] = Value(geometry.taps);
  check_agreement("conv_weight_gradient", args, random_manner());
}

TEST_CASE("conv_weight_gradient takes any geometry and layouts, depthwise or from 8 filters on") {
  weight_gradients.for_each([](const std::string& /*op*/, DType dtype) {
    for (int i = 0; i < (dtype == DType::f32 ? 200 : 4); ++i) {
      const Channels sizes[] = {{1, 1, 8}, {1, 5, 17}, {2, 3, 9}, {3, 1, 1}, {19, 1, 1}};
      check_weight_gradient(dtype, random_choice({1, 2, 9}), random_choice(sizes),
                            random_geometry(true));
    }
  });
}

TEST_CASE("conv_weight_gradient is right for long sums, and for channels in several blocks") {
  check_weight_gradient(DType::f32, 8, {1, 3, 16}, square(46, 7, 2, 3));
  check_weight_gradient(DType::f32, 8, {2, 70, 40}, square(4, 3, 1, 1));
  check_weight_gradient(DType::f32, 3, {1, 200, 24}, square(9, 1, 2, 0));
  check_weight_gradient(DType::f32, 5, {24, 1, 1}, square(30, 3, 1, 1));
}

TEST_CASE("a convolution with one tap and its gradients take row-major images as they lie") {
  for (const auto& [channels, filters] : {std::pair<int64_t, int64_t>{2, 9}, {37, 8}, {5, 210}}) {
    for (const Shape& sides : {Shape{131}, Shape{23, 29}, Shape{4, 5, 7}}) {
      const int64_t batch = random_choice({1, 2, 3});
      const Shape taps(sides.size(), 1);
      const Array x = Array::random(DType::f32, image(batch, channels, sides));
      const Array gradient = Array::random(DType::f32, image(batch, filters, sides));
      for (const Layout layout : {Layout::dense, Layout::gapped}) {
        const Array weight = Array::random(DType::f32, image(filters, channels, taps), layout);
        check_agreement("conv", {x, weight});
        check_agreement("conv_transpose", {gradient, weight}, {.output = layout});
        check_agreement("conv_weight_gradient", {x, gradient, Value(taps)}, {.output = layout});
        const Tensor result = call("conv", values_on(cpu(), {x, weight}));
        CHECK(is_row_major(result.shape(), result.strides()));
      }
    }
  }
}

TEST_CASE("conv_transpose takes any geometry, groups and layouts, depthwise or from 8 filters on") {
  transposed_convolutions.for_each([](const std::string& op, DType dtype) {
    for (int i = 0; i < (dtype == DType::f32 ? 120 : 4); ++i) {
      Geometry geometry = random_geometry(true);
      const auto rank = std::ssize(geometry.taps);
      Shape added;
      for (int64_t axis = 0; axis < rank; ++axis) {
        geometry.strides[axis] = random_integer(1, 6 - rank);
        geometry.taps[axis] += rank == 1 ? random_integer(0, 5) : 0;
        // So that the pads leave an output.
        added.push_back(geometry.pads[axis] + geometry.pads[rank + axis] + random_integer(0, 2));
      }
      const Channels sizes =
          random_choice<Channels>({{1, 1, 8}, {1, 9, 17}, {2, 3, 9}, {19, 1, 1}});
      const auto operand = [&](const Shape& shape) {
        return Array::random(dtype, shape, random_choice(input_layouts), {-2, 2});
      };
      const int64_t channels = sizes.groups * sizes.channels;
      Manner manner = random_manner();
      manner.planned = i % 2 == 1;
      check_agreement(op,
                      {operand(image(rank == 1 ? 2 : 1, channels, geometry.inputs)),
                       operand(image(channels, sizes.filters, geometry.taps)),
                       i % 3 == 0 ? Argument(Value()) : operand({sizes.groups * sizes.filters}),
                       Value(geometry.strides), Value(geometry.pads), Value(geometry.dilations),
                       Value(sizes.groups), Value(added)},
                      manner);
    }
  });
  check_agreement("conv_transpose",
                  {Array::random(DType::f32, {1, 700, 9}), Array::random(DType::f32, {700, 20, 5}),
                   Value(), Value(Shape{2})});
  check_agreement("conv_transpose",
                  {Array::random(DType::f32, {1, 0, 4}), Array::random(DType::f32, {0, 8, 2}),
                   Array::random(DType::f32, {8})});
}

TEST_CASE("avg_pool finds a mean whose sum overflows") {
  for (const DType dtype : {DType::bf16, DType::f32}) {
    for (const Layout layout : {Layout::dense, Layout::channels_last}) {
      for (const bool counts_pads : {false, true}) {
        check_agreement("avg_pool", {Array::random(dtype, {2, 17, 5, 19}, layout, {1e38, 3e38}),
                                     Value(Ints{3, 2}), Value(Ints{1, 2}), Value(Ints{1, 0, 1, 1}),
                                     Value(Ints{}), Value(true), Value(counts_pads)});
      }
    }
  }
}

}  // namespace
}  // namespace opdock::test
