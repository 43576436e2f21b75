#include "simd/winograd_loops.hpp"

#include <algorithm>
#include <array>
#include <limits>

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/winograd_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

using winograd::chunk;
using winograd::input_side;
using winograd::output_side;
using winograd::planes;
using winograd::points;
using V = Value<float>;

constexpr int64_t weights_stride = winograd::point_stride(chunk, panel_width);

// The polynomials are taken at 0, a, -a, b, -b and infinity, in that order. With these the error
// is several times smaller than with the usual 1 and 2, and their products are exact in f32.
constexpr double a = 11.0 / 16;
constexpr double b = 23.0 / 16;

/// A sum of squares starts from this. It outweighs the squares that underflow, and keeps denormal
/// numbers, which are slow, out of the norms and their products.
constexpr float least_squares = 1e-30F;

HWY_INLINE V plus(V sum, double factor, V x) { return mul_add(V(factor), x, sum); }
HWY_INLINE V minus(V sum, double factor, V x) {
  return hn::NegMulAdd(V(factor).raw, x.raw, sum.raw);
}

template <class Load, class Store>
HWY_INLINE void transform_input_line(const Load& load, const Store& store) {
  const V d1 = load(1), d2 = load(2), d3 = load(3), d4 = load(4);
  store(0, plus(minus(d4, a * a + b * b, d2), a * a * b * b, load(0)));
  const V even_a = minus(d4, b * b, d2), odd_a = minus(d3, b * b, d1);
  store(1, plus(even_a, a, odd_a));
  store(2, minus(even_a, a, odd_a));
  const V even_b = minus(d4, a * a, d2), odd_b = minus(d3, a * a, d1);
  store(3, plus(even_b, b, odd_b));
  store(4, minus(even_b, b, odd_b));
  store(5, plus(minus(load(5), a * a + b * b, d3), a * a * b * b, d1));
}

/// The divisors of the interpolation are in the transform of the sums, where they cost least.
constexpr double at_a = 1 / (2 * a * a * (a * a - b * b));
constexpr double at_b = 1 / (2 * b * b * (b * b - a * a));

template <class Load, class Store>
HWY_INLINE void transform_sum_line(const Load& load, const Store& store) {
  const V m1 = load(1), m2 = load(2), m3 = load(3), m4 = load(4);
  const V even_a = (m1 + m2) * V(at_a), odd_a = (m1 - m2) * V(at_a * a);
  const V even_b = m3 + m4, odd_b = m3 - m4;
  store(0, plus(plus(even_a, at_b, even_b), 1 / (a * a * b * b), load(0)));
  store(1, plus(odd_a, at_b * b, odd_b));
  store(2, plus(even_a * V(a * a), at_b * b * b, even_b));
  store(3, plus(plus(load(5), a * a, odd_a), at_b * b * b * b, odd_b));
}

/// The same transform with each coefficient made positive, for numbers that are not negative.
template <class Load>
HWY_INLINE std::array<V, output_side> bound_sum_line(const Load& load) {
  static_assert(at_a < 0 && at_b > 0);
  const V both_a = (load(1) + load(2)) * V(-at_a), both_b = (load(3) + load(4)) * V(at_b);
  return {plus(both_a + both_b, 1 / (a * a * b * b), load(0)), plus(both_a * V(a), b, both_b),
          plus(both_a * V(a * a), b * b, both_b),
          plus(plus(load(5), a * a * a, both_a), b * b * b, both_b)};
}

float magnitude(const float* pixel, int64_t channels) {
  V sum(0);
  for (int64_t c = 0; c < channels; c += lanes<float>) sum = sum + hn::Abs(V::load(pixel + c).raw);
  return hn::GetLane(hn::SumOfLanes(Tag<float>(), sum.raw));
}

void transform_inputs(float* target, int64_t target_stride, const float* const* pixels,
                      int64_t first_channel, int64_t channels) {
  HWY_ALIGN float halfway[input_side][input_side][chunk];
  float* const norms = target + points * target_stride;
  for (int x = 0; x < input_side; ++x) {
    const float* column[input_side];
#pragma GCC unroll 6
    for (int y = 0; y < input_side; ++y) column[y] = pixels[y * input_side + x] + first_channel;
    for (int64_t c = 0; c < channels; c += lanes<float>) {
      transform_input_line([&](int y) HWY_ATTR { return V::load(column[y] + c); },
                           [&](int y, V value) HWY_ATTR { value.store(halfway[y][x] + c); });
      V squares = x == 0 ? V(least_squares) : V::load(norms + c);
#pragma GCC unroll 6
      for (const float* pixel : column)
        squares = mul_add(V::load(pixel + c), V::load(pixel + c), squares);
      (x == input_side - 1 ? V(hn::Sqrt(squares.raw)) : squares).store(norms + c);
    }
  }
  for (int y = 0; y < input_side; ++y, target += input_side * target_stride) {
    for (int64_t c = 0; c < channels; c += lanes<float>) {
      transform_input_line([&](int x) HWY_ATTR { return V::load(halfway[y][x] + c); },
                           [&](int x, V value)
                               HWY_ATTR { value.store(target + x * target_stride + c); });
    }
  }
}

/// One row of points, to the scratch. `column(x, i)` gives a column of taps at that row's point.
template <class Column>
HWY_INLINE void transform_weight_row(float* target, int64_t count, const Column& column) {
  for (int64_t i = 0; i < count; i += lanes<float>) {
    const V g0 = column(0, i), g1 = column(1, i), g2 = column(2, i);
    const V even_a = plus(g0, a * a, g2), even_b = plus(g0, b * b, g2);
    g0.store(target + i);
    plus(even_a, a, g1).store(target + i + weights_stride);
    minus(even_a, a, g1).store(target + i + 2 * weights_stride);
    plus(even_b, b, g1).store(target + i + 3 * weights_stride);
    minus(even_b, b, g1).store(target + i + 4 * weights_stride);
    g2.store(target + i + 5 * weights_stride);
  }
}

void transform_weights(const winograd::ChunkProduct& product, int row) {
  const float* const weights = product.weights;
  const int64_t tap = product.tap_stride;
  const int64_t count = product.channels * panel_width;
  if (row == 0 || row == input_side - 1) {
    const float* const taps = weights + (row == 0 ? 0 : 6 * tap);
    return transform_weight_row(product.scratch, count, [&](int x, int64_t i) HWY_ATTR {
      return V::load(taps + x * tap + i);
    });
  }
  const V point(std::array{a, -a, b, -b}[row - 1]);
  transform_weight_row(product.scratch, count, [&](int x, int64_t i) HWY_ATTR {
    const float* const top = weights + x * tap + i;
    return mul_add(mul_add(V::load(top + 6 * tap), point, V::load(top + 3 * tap)), point,
                   V::load(top));
  });
}

void measure_weights(float* norms, const float* weights, int64_t count) {
  for (int64_t i = 0; i < count; i += lanes<float>) {
    V squares(least_squares);
#pragma GCC unroll 9
    for (int tap = 0; tap < winograd::taps; ++tap) {
      const V weight = V::load(weights + tap * count + i);
      squares = mul_add(weight, weight, squares);
    }
    V(hn::Sqrt(squares.raw)).store(norms + i);
  }
}

/// One plane of a ChunkProduct, as its tiles go by.
struct PointProduct {
  float* sums;
  const float* inputs;
  const float* weights;
  int64_t channels;
  bool accumulates;
  uintptr_t upcoming;
  int64_t upcoming_step;  ///< For each two channels.
};

template <int height>
void multiply_point(PointProduct& product, int64_t groups) {
  constexpr int64_t sums_stride = planes * panel_width;
  uintptr_t upcoming = product.upcoming;
  const int64_t step = product.upcoming_step;
  for (; groups > 0; --groups) {
    V::Raw sums[height][panel_vectors];
#pragma GCC unroll 6
    for (int row = 0; row < height; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < panel_vectors; ++v) {
        sums[row][v] = hn::Zero(Tag<float>());
        if (v * lanes<float> % winograd::granule != 0) continue;
        prefetch(reinterpret_cast<uintptr_t>(product.sums + row * sums_stride + v * lanes<float>));
      }
    }
    const float* inputs = product.inputs;
    const float* weights = product.weights;
    const float* const stop = inputs + product.channels;
    auto next_inputs = reinterpret_cast<uintptr_t>(inputs + height * chunk);
    do {
      prefetch(upcoming);
      prefetch(next_inputs);
#pragma GCC unroll 2
      for (int c = 0; c < 2; ++c) {
        V::Raw factors[panel_vectors];
#pragma GCC unroll 4
        for (int v = 0; v < panel_vectors; ++v) {
          factors[v] = V::load(weights + c * panel_width + v * lanes<float>).raw;
        }
#pragma GCC unroll 6
        for (int row = 0; row < height; ++row) {
          const V input(inputs[row * chunk + c]);
#pragma GCC unroll 4
          for (int v = 0; v < panel_vectors; ++v) {
            sums[row][v] = hn::MulAdd(input.raw, factors[v], sums[row][v]);
          }
        }
      }
      inputs += 2;
      weights += 2 * panel_width;
      next_inputs += sizeof(float) * 2 * height;
      upcoming += step;
    } while (inputs != stop);
    float* const target = product.sums;
    const bool accumulates = product.accumulates;
#pragma GCC unroll 6
    for (int row = 0; row < height; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < panel_vectors; ++v) {
        float* const place = target + row * sums_stride + v * lanes<float>;
        (accumulates ? V::load(place) + sums[row][v] : V(sums[row][v])).store(place);
      }
    }
    product.sums += height * sums_stride;
    product.inputs += height * chunk;
  }
  product.upcoming = upcoming;
}

void multiply_chunk(const winograd::ChunkProduct& product) {
  static constexpr std::array by_height{&multiply_point<1>, &multiply_point<2>, &multiply_point<3>,
                                        &multiply_point<4>, &multiply_point<5>, &multiply_point<6>};
  const int64_t groups = (product.tiles + std::ssize(by_height) - 1) / std::ssize(by_height);
  const int64_t height = product.tiles / groups;
  const int64_t taller = product.tiles % groups;
  // Each point fetches a quarter of a tap, and the norms fetch the next norms.
  constexpr int64_t quarter_bytes = chunk * panel_width * sizeof(float) / 4;
  const int64_t turns = groups * product.channels / 2;
  const int64_t step = (quarter_bytes + turns - 1) / turns;
  for (int point = 0; point < planes; ++point) {
    const bool is_norm = point == points;
    if (!is_norm && point % input_side == 0) transform_weights(product, point / input_side);
    PointProduct one{
        product.sums + point * panel_width,
        product.inputs + point * winograd::point_stride(product.tiles, chunk),
        is_norm ? product.norms : product.scratch + point % input_side * weights_stride,
        product.channels,
        product.accumulates,
        is_norm ? reinterpret_cast<uintptr_t>(product.norms + chunk * panel_width)
                : product.upcoming + point / 4 * product.tap_stride * sizeof(float) +
                      point % 4 * quarter_bytes,
        is_norm ? 4 * step : step};
    if (taller != 0) by_height[height](one, taller);
    by_height[height - 1](one, groups - taller);
  }
}

/// The multiple of the magnitude in Note [Winograd's error bound] is the product of the entries for
/// an output's row and column. The outer ones are extrapolated, and so have the larger errors.
constexpr std::array<float, output_side> error_gains{1.7e-3F, 1.05e-3F, 1.05e-3F, 1.7e-3F};

/// The error that a sum may have before its activation, for 1e-4 + 1e-3 * |result| after it.
class ErrorBudget {
 public:
  explicit ErrorBudget(Activation activation) {
    if (activation == Activation::relu || activation == Activation::relu6) {
      // An error that leaves the sum below zero has no effect.
      if_negative_ = 1;
      if (activation == Activation::relu6) cap_ = 6;
    } else if (activation != Activation::none) {
      // The others have slopes of at most 1.5, and give at least half of a positive sum.
      absolute_ /= 1.5F;
      if_positive_ /= 3;
      if_negative_ = 0;
    }
  }

  HWY_INLINE V operator()(V sum) const {
    const V above = V(hn::Min(sum.raw, V(cap_).raw)) * V(if_positive_);
    return V(absolute_) + hn::Max(above.raw, (sum * V(-if_negative_)).raw);
  }

 private:
  float absolute_ = 1e-4F;
  float if_positive_ = 1e-3F;
  float if_negative_ = 1e-3F;
  float cap_ = std::numeric_limits<float>::max();
};

/// The tolerance's absolute part would pass any error in an image of tiny values. So at every
/// scale, most filters of a pixel must have sums that stand well clear of their errors.
HWY_INLINE bool is_swamped(V sum, V error) {
  // This much is what `least_squares` makes of a tile of zeros.
  const V negligible(1e-15F);
  const auto is_lost = hn::Gt(error.raw, plus(negligible, 1.0 / 256, hn::Abs(sum.raw)).raw);
  return 2 * static_cast<int64_t>(hn::CountTrue(Tag<float>(), is_lost)) > lanes<float>;
}

HWY_FLATTEN uint32_t transform_sums(const Epilogue& epilogue, const ProductRow* pixels,
                                    uint32_t wanted, const float* sums, int64_t channels) {
  HWY_ALIGN float halfway[output_side][input_side][panel_width];
  HWY_ALIGN float halfway_sizes[output_side][input_side][panel_width];
  const int64_t columns = epilogue.columns;
  for (int x = 0; x < input_side; ++x) {
    for (int64_t c = 0; c < columns; c += lanes<float>) {
      const auto load = [&](int y) HWY_ATTR {
        return V::load(sums + (y * input_side + x) * panel_width + c);
      };
      transform_sum_line(load, [&](int y, V value) HWY_ATTR { value.store(halfway[y][x] + c); });
      const auto sizes = bound_sum_line([&](int y) HWY_ATTR { return V(hn::Abs(load(y).raw)); });
#pragma GCC unroll 4
      for (int y = 0; y < output_side; ++y) sizes[y].store(halfway_sizes[y][x] + c);
    }
  }
  const int64_t additions = std::min(channels, chunk) + channels / chunk;
  const V drift(static_cast<float>(additions) * 0x1p-25F);
  std::byte* const out = epilogue.out;
  const std::byte* const addend = epilogue.addend;
  const bool is_relu = epilogue.activation == Activation::relu;
  const FilterAffine affine = epilogue.affine;
  const bool is_affine = !affine.is_identity();
  const ErrorBudget budget(epilogue.activation);
  uint32_t inexact = 0;
  for (int64_t c = 0; c < columns; c += lanes<float>) {
    const auto of_filters = [&](const std::byte* values, float otherwise) HWY_ATTR {
      return values ? V::load(reinterpret_cast<const float*>(values) + c) : V(otherwise);
    };
    const V bias = of_filters(epilogue.bias, 0), offset = of_filters(affine.offset, 0);
    const V scale = of_filters(affine.scale, 1), shift = of_filters(affine.shift, 0);
    const V scale_size = hn::Abs(scale.raw);
    const V magnitude = V::load(sums + points * panel_width + c);
    for (int y = 0; y < output_side; ++y) {
      const auto sizes =
          bound_sum_line([&](int x) HWY_ATTR { return V::load(halfway_sizes[y][x] + c); });
      const V row_error = magnitude * V(error_gains[y]);
      const auto end = [&](int x, V sum) HWY_ATTR {
        const int output = y * output_side + x;
        if ((wanted >> output & 1) == 0) return;
        const ProductRow& pixel = pixels[output];
        const V error = mul_add(sizes[x], drift, row_error * V(error_gains[x]));
        const bool is_doubtful = is_swamped(sum, error);
        sum = sum + bias;
        if (is_affine) sum = (sum + offset) * scale + shift;
        if (addend) sum = sum + V::load(reinterpret_cast<const float*>(addend + pixel.addend) + c);
        const bool is_within = (error * scale_size < budget(sum)).all();
        inexact |= static_cast<uint32_t>(is_doubtful || !is_within) << output;
        if (is_relu) sum = hn::IfThenZeroElse(hn::Lt(sum.raw, V(0).raw), sum.raw);
        sum.store(reinterpret_cast<float*>(out + pixel.out) + c);
      };
      transform_sum_line([&](int x) HWY_ATTR { return V::load(halfway[y][x] + c); }, end);
    }
  }
  return inexact;
}

winograd::Loops winograd_loops() {
  return {magnitude, measure_weights, transform_inputs, multiply_chunk, transform_sums};
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(winograd_loops);

winograd::Loops winograd::find_loops() { return OPDOCK_CPU_DISPATCH(winograd_loops)(); }

}  // namespace opdock::cpu
#endif
