#include "simd/quantize_loops.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/quantize_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "simd/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

using F32 = Value<float>;
constexpr int64_t step = lanes<float>;

template <class T>
HWY_INLINE T quantized(float steps, T zero_point) {
  using Limits = std::numeric_limits<T>;
  const float shifted = std::nearbyint(steps) + static_cast<float>(zero_point);
  if (std::isnan(shifted)) return 0;
  return static_cast<T>(std::clamp<float>(shifted, Limits::min(), Limits::max()));
}

/// Rounds and narrows a panel's width of quotients that have one zero point.
template <class T>
class Quantizer {
 public:
  HWY_INLINE explicit Quantizer(T zero_point)
      : zero_point_(zero_point), bytes_(sizeof(T) == 1 ? zero_point : 0, std::is_signed_v<T>) {}

  /// `steps(v)` gives vector v.
  template <class Steps>
  HWY_INLINE void store(T* target, const Steps& steps) const {
    if constexpr (sizeof(T) == 1) {
      bytes_.store<true>(target, steps);
    } else {
      using Limits = std::numeric_limits<T>;
      const hn::Rebind<T, Tag<float>> shorts;
      for (int v = 0; v < panel_width / step; ++v) {
        const Words words =
            to_quantized(steps(v), zero_point_, F32(Limits::min()), F32(Limits::max()));
        hn::StoreU(hn::DemoteTo(shorts, words), shorts, target + v * step);
      }
    }
  }

 private:
  F32 zero_point_;
  ByteQuantizer bytes_;
};

template <class T>
void quantize(void* out, const void* const* inputs, int64_t count, const od_invocation* /*call*/) {
  const auto* x = static_cast<const float*>(inputs[0]);
  const auto* scale = static_cast<const float*>(inputs[1]);
  const auto* zero_point = static_cast<const T*>(inputs[2]);
  T* const target = static_cast<T*>(out);
  int64_t i = 0;
  // Even where the scales differ, the zero points seldom do. Then a faster way to narrow applies.
  if (count >= panel_width &&
      std::memcmp(zero_point, zero_point + 1, (count - 1) * sizeof(T)) == 0) {
    const Quantizer<T> quantizer(zero_point[0]);
    for (; i + panel_width <= count; i += panel_width) {
      quantizer.store(target + i, [&](int v) HWY_ATTR {
        return F32::load(x + i + v * step) / F32::load(scale + i + v * step);
      });
    }
  }
  const F32 lowest(std::numeric_limits<T>::min());
  const F32 highest(std::numeric_limits<T>::max());
  for (; i + step <= count; i += step) {
    const F32 steps = F32::load(x + i) / F32::load(scale + i);
    if constexpr (sizeof(T) == 1) {
      store_bytes(to_quantized(steps, to_floats(load_bytes<T>(zero_point + i)), lowest, highest),
                  target + i);
    } else {
      const hn::Rebind<T, Tag<float>> shorts;
      const Words zeros = hn::PromoteTo(Tag<int32_t>(), hn::LoadU(shorts, zero_point + i));
      hn::StoreU(hn::DemoteTo(shorts, to_quantized(steps, to_floats(zeros), lowest, highest)),
                 shorts, target + i);
    }
  }
  for (; i < count; ++i) target[i] = quantized(x[i] / scale[i], zero_point[i]);
}

template <class T>
void dequantize(void* out, const void* const* inputs, int64_t count,
                const od_invocation* /*call*/) {
  const auto* x = static_cast<const T*>(inputs[0]);
  const auto* scale = static_cast<const float*>(inputs[1]);
  const auto* zero_point = static_cast<const T*>(inputs[2]);
  auto* const target = static_cast<float*>(out);
  int64_t i = 0;
  if constexpr (sizeof(T) == 1) {
    for (; i + step <= count; i += step) {
      const Words steps = hn::Sub(load_bytes<T>(x + i), load_bytes<T>(zero_point + i));
      (to_floats(steps) * F32::load(scale + i)).store(target + i);
    }
  }
  using Exact = std::conditional_t<sizeof(T) == 4, double, float>;
#pragma omp simd
  for (int64_t j = i; j < count; ++j) {
    const Exact steps = static_cast<Exact>(x[j]) - static_cast<Exact>(zero_point[j]);
    target[j] = static_cast<float>(steps) * scale[j];
  }
}

/// These two are for one scale and one zero point.
template <class T>
void quantize_alike(void* out, const void* const* inputs, int64_t count,
                    const od_invocation* call) {
  const auto* x = static_cast<const float*>(inputs[0]);
  const F32 scale(*static_cast<const float*>(inputs[1]));
  const Quantizer<T> quantizer(*static_cast<const T*>(inputs[2]));
  T* target = static_cast<T*>(out);
  for (; count >= panel_width; count -= panel_width, x += panel_width, target += panel_width)
    quantizer.store(target, [&](int v) HWY_ATTR { return F32::load(x + v * step) / scale; });
  const void* const rest[] = {x, inputs[1], inputs[2]};
  if (count != 0) quantize<T>(target, rest, count, call);
}

template <class T>
void dequantize_alike(void* out, const void* const* inputs, int64_t count,
                      const od_invocation* call) {
  const auto* x = static_cast<const T*>(inputs[0]);
  const F32 scale(*static_cast<const float*>(inputs[1]));
  const Words zero_point = all_words(*static_cast<const T*>(inputs[2]));
  auto* target = static_cast<float*>(out);
#pragma GCC unroll 4
  for (; count >= step; count -= step, x += step, target += step)
    (to_floats(hn::Sub(load_bytes<T>(x), zero_point)) * scale).store(target);
  const void* const rest[] = {x, inputs[1], inputs[2]};
  if (count != 0) dequantize<T>(target, rest, count, call);
}

void quantize_blocks(int8_t* values, float* scales, const float* x, int64_t count, int64_t size) {
  const int64_t whole = size & -step;
  // As integers, magnitudes keep their order, and NaN is the largest.
  const auto bits_at = [](const float* source) HWY_ATTR {
    return hn::And(hn::BitCast(Tag<int32_t>(), F32::load(source).raw), all_words(INT32_MAX));
  };
  // Two passes over a few blocks, since the divisions would else wait for each maximum.
  constexpr int64_t batch = 16;
  for (int64_t first = 0; first < count; first += batch) {
    const int64_t last = std::min(first + batch, count);
    for (int64_t block = first; block < last; ++block) {
      const float* const source = x + block * size;
      Words tops = all_words(0);
      for (int64_t i = 0; i < whole; i += step) tops = hn::Max(tops, bits_at(source + i));
      int32_t top = hn::GetLane(hn::MaxOfLanes(Tag<int32_t>(), tops));
      for (int64_t i = whole; i < size; ++i)
        top = std::max(top, std::bit_cast<int32_t>(source[i]) & INT32_MAX);
      scales[block] = std::bit_cast<float>(top) / 127;
    }
    for (int64_t block = first; block < last; ++block) {
      const float* const source = x + block * size;
      int8_t* const target = values + block * size;
      const float scale = scales[block];
      for (int64_t i = 0; i < whole; i += step) {
        store_bytes(to_quantized(F32::load(source + i) / F32(scale), F32(0), F32(-128), F32(127)),
                    target + i);
      }
      for (int64_t i = whole; i < size; ++i) target[i] = quantized<int8_t>(source[i] / scale, 0);
    }
  }
}

Loop quantize_loop(DType dtype, bool is_alike) {
  switch (dtype) {
    case DType::i8: return is_alike ? quantize_alike<int8_t> : quantize<int8_t>;
    case DType::u8: return is_alike ? quantize_alike<uint8_t> : quantize<uint8_t>;
    case DType::i16: return is_alike ? quantize_alike<int16_t> : quantize<int16_t>;
    default: return is_alike ? quantize_alike<uint16_t> : quantize<uint16_t>;
  }
}

Loop dequantize_loop(DType dtype, bool is_alike) {
  switch (dtype) {
    case DType::i8: return is_alike ? dequantize_alike<int8_t> : dequantize<int8_t>;
    case DType::u8: return is_alike ? dequantize_alike<uint8_t> : dequantize<uint8_t>;
    case DType::i16: return dequantize<int16_t>;
    case DType::u16: return dequantize<uint16_t>;
    default: return dequantize<int32_t>;
  }
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

namespace {

bool has_one_scale(const sdk::Invocation& call) {
  for (const sdk::Operand parameter : {call.operand(1), call.operand(2)}) {
    for (int64_t axis = 0; axis < parameter.rank(); ++axis) {
      if (parameter.extent(axis) > 1 && parameter.stride(axis) != 0) return false;
    }
  }
  return call.output().element_count() != 0;
}

}  // namespace

HWY_EXPORT(quantize_loop);
HWY_EXPORT(dequantize_loop);
HWY_EXPORT(quantize_blocks);

Loop find_quantize_loop(const sdk::Invocation& call) {
  return OPDOCK_CPU_DISPATCH(quantize_loop)(call.output().dtype(), has_one_scale(call));
}

Loop find_dequantize_loop(const sdk::Invocation& call) {
  return OPDOCK_CPU_DISPATCH(dequantize_loop)(call.operand(0).dtype(), has_one_scale(call));
}

QuantizeBlocks find_quantize_blocks() { return &OPDOCK_CPU_DISPATCH(quantize_blocks); }

}  // namespace opdock::cpu
#endif
