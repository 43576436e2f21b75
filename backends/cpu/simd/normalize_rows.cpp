#include "simd/normalize_rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/normalize_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/fold-inl.hpp"
#include "simd/series-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

template <class T, class Map, class... Rows>
HWY_INLINE void map_row(T* out, int64_t count, Map map, Rows... rows) {
  using V = Value<T>;
  if (count < lanes<T>) {
    map(V::load_first(rows, count)...).store_first(out, count);
    return;
  }
  // The last vector may overlap the one before, so it is read before anything is written.
  const int64_t last = count - lanes<T>;
  const V end = map(V::load(rows + last)...);
  for (int64_t i = 0; i < last; i += lanes<T>) map(V::load(rows + i)...).store(out + i);
  end.store(out + last);
}

/// What was rounded away from x - largest, by Knuth's two-sum. An error in an exponent is a
/// relative error in the power: up to 32 epsilons at a difference of -80, and 256 at one of -700.
template <class T>
HWY_INLINE T lost_from(T difference, T x, T largest) {
  const T part = difference - x;
  return (x - (difference - part)) - (largest + part);
}

/// Down to this difference, its rounding is well within the tolerance.
constexpr float least_plain_difference = -64;

HWY_INLINE F32 exp_of_large_difference(F32 x, F32 largest) {
  const F32 difference = x - largest;
  const F32 power = exp(difference);
  // An infinite difference leaves NaN for what was lost.
  const Mask<float> keeps_power = {
      hn::Or((difference > F32(least_plain_difference)).raw, (power == F32(0)).raw)};
  return select(keeps_power, power, mul_add(power, lost_from(difference, x, largest), power));
}

HWY_INLINE F32 exp_of_difference(F32 x, F32 largest) {
  const F32 difference = x - largest;
  return HWY_LIKELY((difference > F32(least_plain_difference)).all())
             ? exp_of_moderate(difference)
             : exp_of_large_difference(x, largest);
}

/// The same for four vectors, which share one test and keep the processor's pipelines full.
HWY_INLINE std::array<F32, 4> exp_of_differences(const float* x, int64_t stride, F32 largest) {
  const F32 a = F32::load(x) - largest;
  const F32 b = F32::load(x + stride) - largest;
  const F32 c = F32::load(x + 2 * stride) - largest;
  const F32 d = F32::load(x + 3 * stride) - largest;
  // None is positive, so the sum is below each, and it passes a NaN on.
  if (HWY_LIKELY(((a + b) + (c + d) > F32(least_plain_difference)).all()))
    return {exp_of_moderate(a), exp_of_moderate(b), exp_of_moderate(c), exp_of_moderate(d)};
  std::array powers{a, b, c, d};
  for (int64_t i = 0; i < 4; ++i) powers[i] = exp_of_difference(F32::load(x + i * stride), largest);
  return powers;
}

void exp_of_difference(float* out, const float* x, float largest, int64_t count) {
  constexpr int64_t step = lanes<float>;
  for (; count >= 4 * step; count -= 4 * step, x += 4 * step, out += 4 * step) {
    const auto [a, b, c, d] = exp_of_differences(x, step, F32(largest));
    a.store(out);
    b.store(out + step);
    c.store(out + 2 * step);
    d.store(out + 3 * step);
  }
  if (count == 0) return;
  map_row(out, count, [=](F32 v) HWY_ATTR { return exp_of_difference(v, F32(largest)); }, x);
}

void exp_of_difference(double* out, const double* x, double largest, int64_t count) {
  const auto power_of = [=](F64 v) HWY_ATTR {
    const F64 difference = v - F64(largest);
    const F64 power = exp(difference);
    return select(power == F64(0), power,
                  mul_add(power, lost_from(difference, v, F64(largest)), power));
  };
  map_row(out, count, power_of, x);
}

/// Rows of one vector or less stay in a register. Whether Max passes NaN on does not matter, since
/// the sum does.
void softmax_short_rows(float* out, const float* x, TileShape shape) {
  const int64_t count = shape.columns;
  const Mask<float> is_element{hn::FirstN(Tag<float>(), count)};
  for (int64_t row = 0; row < shape.rows; ++row, x += count, out += count) {
    // Partial stores are slow, so a whole vector spills into the rows that are written later.
    const bool has_room = (shape.rows - row) * count >= lanes<float>;
    const F32 loaded = has_room ? F32::load(x) : F32::load_first(x, count);
    const F32 v = select(is_element, loaded, F32(*x));
    F32 powers = v;
    // Moderate numbers need not wait for their largest.
    if (HWY_LIKELY((abs(v) < F32(40)).all())) {
      powers = exp_of_moderate(v);
    } else {
      powers = exp_of_difference(v, max_of_lanes(v));
    }
    powers = zero_where(!is_element, powers);
    const F32 result = powers / hn::SumOfLanes(Tag<float>(), powers.raw);
    // Those lanes keep what they held, since `out` may be x.
    has_room ? select(is_element, result, loaded).store(out) : result.store_first(out, count);
  }
}

void softmax_columns(float* out, int64_t out_stride, const float* x, int64_t x_stride,
                     TileShape shape);

constexpr int64_t longest_tiny_row = 4;

/// Such rows, as of a classifier's few classes, would leave most lanes empty. So they are turned
/// into columns, a block at a time.
void softmax_tiny_rows(float* out, const float* x, TileShape shape) {
  constexpr int64_t block = 128;
  const int64_t count = shape.columns;
  HWY_ALIGN float before[longest_tiny_row * block];
  HWY_ALIGN float after[longest_tiny_row * block];
  for (int64_t first = 0; first < shape.rows; first += block) {
    const int64_t rows = std::min(block, shape.rows - first);
    for (int64_t i = 0; i < count; ++i) {
      F32(0).store(before + i * block);
      for (int64_t row = 0; row < rows; ++row)
        before[i * block + row] = x[(first + row) * count + i];
    }
    softmax_columns(after, block, before, block, {count, std::max(rows, lanes<float>)});
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t row = 0; row < rows; ++row)
        out[(first + row) * count + i] = after[i * block + row];
    }
  }
}

template <class T>
void softmax_rows(void* results, const void* source, TileShape shape, const Affine& /*affine*/) {
  using V = Value<T>;
  const int64_t count = shape.columns;
  if constexpr (std::is_same_v<T, float>) {
    if (count <= longest_tiny_row)
      return softmax_tiny_rows(static_cast<T*>(results), static_cast<const T*>(source), shape);
    if (count <= lanes<T>)
      return softmax_short_rows(static_cast<T*>(results), static_cast<const T*>(source), shape);
  }
  for (int64_t row = 0; row < shape.rows; ++row) {
    const T* x = static_cast<const T*>(source) + row * count;
    T* out = static_cast<T*>(results) + row * count;
    exp_of_difference(out, x, fold_row<Fold::max>(x, count), count);
    const T scale = 1 / fold_row<Fold::sum>(out, count);
    map_row(out, count, [=](V v) HWY_ATTR { return v * V(scale); }, out);
  }
}

/// Walks whole rows, which is the order that prefetchers follow. Each vector of columns has its own
/// slot for what is known of it, so the last may overlap the one before.
void softmax_columns(float* out, int64_t out_stride, const float* x, int64_t x_stride,
                     TileShape shape) {
  constexpr int64_t step = lanes<float>;
  const int64_t last = shape.columns - step;
  HWY_ALIGN float largest[most_softmax_columns];
  HWY_ALIGN float sums[most_softmax_columns];
  HWY_ALIGN float lost[most_softmax_columns];
  find_vector_folds(Fold::max, DType::f32).each_column(largest, x, x_stride, shape);
  for (int64_t slot = 0; slot < shape.columns; slot += step) {
    F32(0).store(sums + slot);
    F32(0).store(lost + slot);
  }
  for (int64_t top = 0; top < shape.rows; top += 4) {
    const int64_t bottom = std::min(top + 4, shape.rows);
    for (int64_t slot = 0; slot < shape.columns; slot += step) {
      const int64_t column = std::min(slot, last);
      const F32 shift = F32::load(largest + column);
      // Kahan's sum, whose error does not grow with the number of rows.
      F32 term = F32::load(lost + slot);
      const auto add = [&](int64_t row, F32 power) HWY_ATTR {
        power.store(out + row * out_stride + column);
        term = term + power;
      };
      if (bottom == top + 4) {
        const auto [a, b, c, d] = exp_of_differences(x + top * x_stride + column, x_stride, shift);
        add(top, a);
        add(top + 1, b);
        add(top + 2, c);
        add(top + 3, d);
      } else {
        for (int64_t row = top; row < bottom; ++row)
          add(row, exp_of_difference(F32::load(x + row * x_stride + column), shift));
      }
      const F32 before = F32::load(sums + slot);
      const F32 after = before + term;
      after.store(sums + slot);
      (term - (after - before)).store(lost + slot);
    }
  }
  float* const scales = largest;
  for (int64_t slot = 0; slot < shape.columns; slot += step) {
    (F32(1) / F32::load(sums + slot)).store(scales + std::min(slot, last));
  }
  // The rows that were written last are still in the cache.
  for (int64_t row = shape.rows; row-- > 0;) {
    float* powers = out + row * out_stride;
    map_row(powers, shape.columns, [](F32 v, F32 s) HWY_ATTR { return v * s; }, powers, scales);
  }
}

float sum_of_powers(const float* x, float largest, int64_t count) {
  return fold_row<Fold::sum>(x, count, [=](F32 v) HWY_ATTR { return exp(v - F32(largest)); });
}

double sum_of_powers(const double* x, double largest, int64_t count) {
  constexpr int64_t block = 256;
  if (count > block) {
    const int64_t half = count / 2;
    return sum_of_powers(x, largest, half) + sum_of_powers(x + half, largest, count - half);
  }
  double powers[block];
  exp_of_difference(powers, x, largest, count);
  return fold_row<Fold::sum>(powers, count);
}

/// The same without the largest element's own power of 1.
float sum_of_lesser_powers(const float* x, float largest, int64_t count) {
  return fold_row<Fold::sum>(x, count, [=](F32 v) HWY_ATTR {
    return zero_where(v == F32(largest), exp(v - F32(largest)));
  });
}

double sum_of_lesser_powers(const double* x, double largest, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += x[i] == largest ? 0 : std::exp(x[i] - largest);
  return sum;
}

/// If one element far outweighs the rest, its result consists of their powers alone, of which a sum
/// near 1 has kept few bits.
template <class T>
T log_of_powers(const T* x, T largest, int64_t count) {
  const T sum = sum_of_powers(x, largest, count);
  return sum < 1 + 0x1p-8 ? std::log1p(sum_of_lesser_powers(x, largest, count)) : std::log(sum);
}

template <class T>
void log_softmax_rows(void* results, const void* source, TileShape shape,
                      const Affine& /*affine*/) {
  using V = Value<T>;
  const int64_t count = shape.columns;
  for (int64_t row = 0; row < shape.rows; ++row) {
    const T* x = static_cast<const T*>(source) + row * count;
    T* out = static_cast<T*>(results) + row * count;
    const T largest = fold_row<Fold::max>(x, count);
    // Far from zero, adding this to `largest` first would lose its low bits.
    const T logarithm = log_of_powers(x, largest, count);
    map_row(out, count, [=](V v) HWY_ATTR { return v - V(largest) - V(logarithm); }, x);
  }
}

struct Squared {
  template <class V>
  HWY_INLINE V operator()(V x) const {
    return x * x;
  }
};

/// Far from zero, the rounding of the mean is as large as the spread, so it is kept in two parts.
template <class T>
struct Moments {
  T mean;
  T rest;
  T variance;
};

template <class T>
HWY_INLINE Moments<T> moments_of(const T* x, int64_t count) {
  using V = Value<T>;
  const auto size = static_cast<T>(count);
  const T mean = fold_row<Fold::sum>(x, count) / size;
  const T mean_square = fold_row<Fold::sum>(x, count, Squared()) / size;
  // Near zero the difference loses a bit at most, and neither sum has to wait for the other.
  if (2 * mean * mean <= mean_square && std::isfinite(mean_square))
    return {mean, 0, mean_square - mean * mean};
  const T rest = fold_row<Fold::sum>(x, count, [=](V v) HWY_ATTR { return v - V(mean); }) / size;
  const auto deviation = [=](V v) HWY_ATTR { return Squared()(v - V(mean) - V(rest)); };
  return {mean, rest, fold_row<Fold::sum>(x, count, deviation) / size};
}

/// For a row whose squares overflow. Writes it to `out`, divided by the power of two that brings
/// its largest element near 1, and gives the epsilon that goes with that. The norm stays the same.
template <class T>
HWY_NOINLINE double scale_down(T* out, const T* x, int64_t count, double epsilon) {
  const T largest = std::max(fold_row<Fold::max>(x, count), -fold_row<Fold::min>(x, count));
  const int exponent = std::isfinite(largest) && largest > 1 ? std::ilogb(largest) : 0;
  const T factor = std::ldexp(T{1}, -exponent);
  for (int64_t i = 0; i < count; ++i) out[i] = x[i] * factor;
  // A constant row has no variance, and so needs an epsilon that has not underflowed.
  const double least = std::min<double>(epsilon, std::numeric_limits<T>::min());
  return std::max(std::ldexp(epsilon, -2 * exponent), least);
}

template <class T>
void layer_norm_rows(void* results, const void* source, TileShape shape, const Affine& affine) {
  using V = Value<T>;
  const auto* weight = static_cast<const T*>(affine.weight);
  const auto* bias = static_cast<const T*>(affine.bias);
  const int64_t count = shape.columns;
  for (int64_t row = 0; row < shape.rows; ++row) {
    const T* x = static_cast<const T*>(source) + row * count;
    T* out = static_cast<T*>(results) + row * count;
    Moments<T> moments = moments_of(x, count);
    double epsilon = affine.epsilon;
    if (HWY_UNLIKELY(!std::isfinite(moments.variance))) {
      epsilon = scale_down(out, x, count, epsilon);
      x = out;
      moments = moments_of(x, count);
    }
    const auto scale = static_cast<T>(1 / std::sqrt(moments.variance + epsilon));
    const auto normal = [=](V v)
                            HWY_ATTR { return (v - V(moments.mean) - V(moments.rest)) * V(scale); };

    if (weight != nullptr && bias != nullptr) {
      const auto both = [=](V v, V w, V b) HWY_ATTR { return mul_add(normal(v), w, b); };
      map_row(out, count, both, x, weight, bias);
    } else if (weight != nullptr) {
      map_row(out, count, [=](V v, V w) HWY_ATTR { return normal(v) * w; }, x, weight);
    } else if (bias != nullptr) {
      map_row(out, count, [=](V v, V b) HWY_ATTR { return normal(v) + b; }, x, bias);
    } else {
      map_row(out, count, normal, x);
    }
  }
}

template <class T>
void rms_norm_rows(void* results, const void* source, TileShape shape, const Affine& affine) {
  using V = Value<T>;
  const auto* weight = static_cast<const T*>(affine.weight);
  const int64_t count = shape.columns;
  for (int64_t row = 0; row < shape.rows; ++row) {
    const T* x = static_cast<const T*>(source) + row * count;
    T* out = static_cast<T*>(results) + row * count;
    T squares = fold_row<Fold::sum>(x, count, Squared());
    double epsilon = affine.epsilon;
    if (HWY_UNLIKELY(std::isinf(squares))) {
      epsilon = scale_down(out, x, count, epsilon);
      x = out;
      squares = fold_row<Fold::sum>(x, count, Squared());
    }
    const auto scale = static_cast<T>(1 / std::sqrt(squares / static_cast<T>(count) + epsilon));
    if (weight != nullptr) {
      map_row(out, count, [=](V v, V w) HWY_ATTR { return v * V(scale) * w; }, x, weight);
    } else {
      map_row(out, count, [=](V v) HWY_ATTR { return v * V(scale); }, x);
    }
  }
}

template <class T>
constexpr NormalizeRows in_order_of_kinds[] = {softmax_rows<T>, log_softmax_rows<T>,
                                               layer_norm_rows<T>, rms_norm_rows<T>};

NormalizeRows normalize_rows_for(Normalization kind, DType dtype) {
  const auto index = static_cast<size_t>(kind);
  return dtype == DType::f32 ? in_order_of_kinds<float>[index] : in_order_of_kinds<double>[index];
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(normalize_rows_for);
HWY_EXPORT(softmax_columns);

SoftmaxColumns find_softmax_columns() { return OPDOCK_CPU_DISPATCH(softmax_columns); }

NormalizeRows find_normalize_rows(Normalization kind, DType dtype) {
  return OPDOCK_CPU_DISPATCH(normalize_rows_for)(kind, dtype);
}

}  // namespace opdock::cpu
#endif
