#include "simd/pool_lines.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/pool_lines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/fold-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

static_assert(lanes<float> <= pooled_overrun);

using V = Value<float>;

template <Fold fold>
HWY_INLINE void fold_across(float* line, const std::byte* x, Ints shifts, int64_t count) {
  if (count >= 4 * lanes<float>) return fold_shifted_row<fold, 4>(line, x, shifts, count);
  if (count >= lanes<float>) return fold_shifted_row<fold, 1>(line, x, shifts, count);
  const V identity(identity_of<float>(fold));
  V folded = identity;
  for (const int64_t shift : shifts)
    folded = combine<fold>(folded, V::load_first(reinterpret_cast<const float*>(x + shift), count));
  select<float>({hn::FirstN(Tag<float>(), count)}, folded, identity).store(line);
}

/// The windows of a vector of outputs. `stride` is that of the axis, or 0 for any.
template <Fold fold, int stride>
HWY_INLINE V fold_windows(const float* line, const sdk::WindowAxis& along) {
  V low(identity_of<float>(fold));
  V high = low;
  const hn::RebindToSigned<Tag<float>> integers;
  const auto starts =
      hn::Mul(hn::Iota(integers, 0), hn::Set(integers, static_cast<int32_t>(along.stride)));
  for (int64_t tap = 0; tap < along.taps; ++tap, line += along.dilation) {
    low = combine<fold>(
        low, stride == 0 ? V(hn::GatherIndex(Tag<float>(), line, starts)) : V::load(line));
    if constexpr (stride == 2) high = combine<fold>(high, V::load(line + lanes<float>));
  }
#if HWY_TARGET != HWY_SCALAR
  if constexpr (stride == 2) return hn::ConcatEven(Tag<float>(), high.raw, low.raw);
#endif
  return low;
}

template <Fold fold, int stride>
bool fold_along(const PooledLines lines) {
  const auto is_output = hn::FirstN(Tag<float>(), lines.along.outputs);
  // It stays zero while the means are finite.
  auto probe = hn::Zero(Tag<float>());
  const int64_t outputs = lines.along.outputs;
  const int64_t last = std::max<int64_t>(outputs - lanes<float>, 0);
  for (int64_t i = 0; i < lines.count; ++i) {
    const float* const line = lines.padded + i * lines.pitch;
    auto* const out = reinterpret_cast<float*>(lines.out + i * lines.out_stride);
    for (int64_t next = 0; next < outputs; next += lanes<float>) {
      const int64_t first = std::min(next, last);
      V pooled = fold_windows<fold, stride>(line + first * lines.along.stride, lines.along);
      if constexpr (fold == Fold::sum) {
        pooled = pooled / (V(lines.counted) * V::load(lines.counts + first));
        probe = hn::Or(probe, hn::Sub(pooled.raw, pooled.raw));
      }
      outputs < lanes<float> ? pooled.store_first(out, outputs) : pooled.store(out + first);
    }
  }
  return hn::AllFalse(Tag<float>(), hn::And(is_output, hn::IsNaN(probe)));
}

// All lines are written before any is read, since a load that straddles recent stores must wait.
template <Fold fold>
bool pool_lines(const PooledLines& lines) {
  for (int64_t i = 0; i < lines.count; ++i) {
    fold_across<fold>(lines.padded + i * lines.pitch + lines.along.pad_before,
                      lines.x + i * lines.x_stride, lines.shifts, lines.along.inputs);
  }
  switch (lines.along.stride) {
    case 1: return fold_along<fold, 1>(lines);
    case 2: return fold_along<fold, 2>(lines);
    default: return fold_along<fold, 0>(lines);
  }
}

PoolLines pool_lines_for(Fold fold) {
  return fold == Fold::sum ? pool_lines<Fold::sum> : pool_lines<Fold::max>;
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(pool_lines_for);

PoolLines find_pool_lines(Fold fold) { return OPDOCK_CPU_DISPATCH(pool_lines_for)(fold); }

}  // namespace opdock::cpu
#endif
