// What the loops over panels share. See Note [Panels].
#if defined(OPDOCK_CPU_SIMD_PANEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDOCK_CPU_SIMD_PANEL_INL
#undef OPDOCK_CPU_SIMD_PANEL_INL
#else
#define OPDOCK_CPU_SIMD_PANEL_INL
#endif

#include <hwy/cache_control.h>

#include "simd/value-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {

// The sums, a row of the panel and an element of a must fit the registers: 16 or 32 of them.
inline constexpr int panel_vectors = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 4 : 2;
inline constexpr int64_t panel_width = panel_vectors * lanes<float>;

HWY_INLINE void prefetch(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie outside any object.
  hwy::Prefetch(reinterpret_cast<const std::byte*>(address));
}

}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
