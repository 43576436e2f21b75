#include "simd/blend_lines.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/blend_lines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/value-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

void blend(float* out, const float* x, const LineTaps& given) {
  using V = Value<float>;
  const LineTaps taps = given;
  const auto picked = [&](int64_t i) HWY_ATTR {
    return V(
        hn::TableLookupLanes(V::load(x + taps.starts[i]).raw,
                             hn::SetTableIndices(Tag<float>(), taps.places + i * lanes<float>)));
  };
  const auto weights = [&](int64_t i) HWY_ATTR { return V::load(taps.weights + i * lanes<float>); };
  for (int64_t next = 0, i = 0; next < taps.outputs; next += lanes<float>, i += taps.width) {
    V sum = picked(i);
    // A lone tap weighs 1.
    if (taps.width > 1) sum = sum * weights(i);
    for (int64_t tap = 1; tap < taps.width; ++tap) sum = sum + picked(i + tap) * weights(i + tap);
    sum.store(out + std::min(next, taps.outputs - lanes<float>));
  }
}

LineBlender line_blender() { return {blend, lanes<float>}; }

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(line_blender);

LineBlender find_line_blender() { return OPDOCK_CPU_DISPATCH(line_blender)(); }

}  // namespace opdock::cpu
#endif
