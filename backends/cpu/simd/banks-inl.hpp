// Where the chains of a tile are added up. See Note [Long sums].
#if defined(OPDOCK_CPU_SIMD_BANKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDOCK_CPU_SIMD_BANKS_INL
#undef OPDOCK_CPU_SIMD_BANKS_INL
#else
#define OPDOCK_CPU_SIMD_BANKS_INL
#endif

#include "simd/long_sums.hpp"
#include "simd/panel-inl.hpp"
#include "simd/product_tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {

/// The floats of the largest tile.
inline constexpr int64_t bank_size = max_tile_rows * panel_width;
/// A run has at most one chain that is not whole, and one that is empty.
inline constexpr int64_t most_banks =
    (most_pass_terms / chain_terms + 2 * (most_pass_terms / shortest_run)) / chains_in_bank + 1;
HWY_ALIGN inline constexpr float empty_bank[bank_size] = {};

struct Banks {
  /// The caller of a tile's loop owns `most_banks` of memory, or the compiler would try to keep
  /// them in registers.
  explicit Banks(float* memory) : first(memory), next(memory) {}

  /// Call it when all rows have ended a chain.
  void turn() {
    held = next;
    if (++chains % chains_in_bank != 0) return;
    next += bank_size;
    held = empty_bank;
  }
  /// Of the banks that have taken a chain.
  const float* end() const { return held == empty_bank ? next : next + bank_size; }

  const float* first;
  /// The bank that takes the next chain, and what it holds.
  float* next;
  const float* held = empty_bank;
  uint64_t chains = 0;
};

}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
