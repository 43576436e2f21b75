#include "simd/expanding_tile.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/expanding_tile.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/bytes-inl.hpp"
#include "simd/long_sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

using F32 = Value<float>;
constexpr int64_t step = lanes<float>;

// A reader gives the terms of one block of a panel, without their scales. Each row of the panel
// has `terms_in_row` of them.

template <int bits>
class NumberReader {
 public:
  static constexpr int terms_in_row = 32 / bits;
  static constexpr int64_t row_bytes = panel_vectors * vector_bytes;

  HWY_INLINE NumberReader(const BlockPanel& panel, int64_t block) {
    const std::byte* const scales =
        panel.scales + block * (panel.has_short_scales ? row_bytes / 2 : row_bytes);
#pragma GCC unroll 4
    for (int v = 0; v < panel_vectors; ++v) {
      const Words zero =
          panel.zero_points == nullptr
              ? all_words(1 << (bits - 1))
              : load_bytes<uint8_t>(panel.zero_points + block * panel_width + v * step);
      zero_points_[v] = above_rounder(zero).raw;
      scales_[v] = load_scales(scales, v, panel.has_short_scales).raw;
    }
  }

  HWY_INLINE F32 term(const std::byte* row, int index, int v) const {
    const Words shifted = hn::ShiftRightSame(load_words(row + v * vector_bytes), index * bits);
    return above_rounder(hn::And(shifted, all_words((1 << bits) - 1))) - F32(zero_points_[v]);
  }
  HWY_INLINE F32 scaled(F32 x, int v) const { return x * F32(scales_[v]); }

 private:
  /// 2^23 + number, without a conversion.
  static HWY_INLINE F32 above_rounder(Words number) {
    return hn::BitCast(Tag<float>(), hn::Or(number, all_words(0x4b000000)));
  }

  F32::Raw scales_[panel_vectors];
  F32::Raw zero_points_[panel_vectors];
};

template <class Half>
struct HalfReader {
  static constexpr int terms_in_row = 1;
  static constexpr int64_t row_bytes = panel_width * 2;

  HWY_INLINE HalfReader(const BlockPanel& /*panel*/, int64_t /*block*/) {}

  HWY_INLINE F32 term(const std::byte* row, int /*index*/, int v) const {
    [[maybe_unused]] const auto* halves = reinterpret_cast<const uint16_t*>(row) + v * step;
    if constexpr (std::is_same_v<Half, BFloat16>) {
      return load_high_halves(row + v * vector_bytes / 2);
    } else if constexpr (is_x86 || is_neon) {
      return hn::PromoteTo(Tag<float>(),
                           hn::LoadU(hn::Rebind<hwy::float16_t, Tag<float>>(),
                                     reinterpret_cast<const hwy::float16_t*>(halves)));
    } else {
      // Highway's emulation of f16 loses infinities.
      float floats[step];
      for (int64_t i = 0; i < step; ++i)
        floats[i] = static_cast<float>(reinterpret_cast<const Half*>(halves)[i]);
      return F32::load(floats);
    }
  }
  HWY_INLINE F32 scaled(F32 x, int /*v*/) const { return x; }
};

template <class Reader>
HWY_INLINE void prefetch_after(const std::byte* row) {
#pragma GCC unroll 4
  for (int64_t line = 0; line < Reader::row_bytes; line += 64)
    prefetch(reinterpret_cast<uintptr_t>(row) + weight_prefetch_distance + line);
}

template <class Reader>
void multiply(float* totals, const float* x, int64_t terms, const BlockPanel& panel,
              int64_t block_size) {
  const std::byte* row = panel.weight;
  // These operators have twice the tolerance of matmul. See Note [Long sums].
  constexpr int64_t most_in_a_row = 2 * chain_terms;
  const auto chains_of = [](int64_t count) { return (count + most_in_a_row - 1) / most_in_a_row; };
  const int64_t chains = terms / block_size * chains_of(block_size) + chains_of(terms % block_size);
  double group_sums[panel_width];
  const GroupTotals groups =
      dense_group_totals(totals, panel_width, group_sums, chains, chains_in_block_group);
  std::fill_n(totals, panel_width, 0.0F);
  for (int64_t chain = 0, block = 0, left_in_block = block_size; terms > 0; ++chain) {
    if (!groups.begin_pass(chain)) std::fill_n(totals, panel_width, 0.0F);
    const Reader reader(panel, block);
    const int64_t count = std::min({terms, left_in_block, most_in_a_row});
    terms -= count;
    left_in_block -= count;
    if (left_in_block == 0) {
      ++block;
      left_in_block = block_size;
    }
    F32::Raw sums[panel_vectors];
#pragma GCC unroll 4
    for (int v = 0; v < panel_vectors; ++v) sums[v] = F32(0).raw;
    for (const float* end = x + count; x != end; row += Reader::row_bytes) {
      prefetch_after<Reader>(row);
#pragma GCC unroll 16
      for (int index = 0; index < Reader::terms_in_row; ++index) {
        const F32 factor(*x++);
#pragma GCC unroll 4
        for (int v = 0; v < panel_vectors; ++v)
          sums[v] = mul_add(reader.term(row, index, v), factor, F32(sums[v])).raw;
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < panel_vectors; ++v)
      (F32::load(totals + v * step) + reader.scaled(sums[v], v)).store(totals + v * step);
  }
}

template <class Reader>
void expand(float* floats, int64_t first, int64_t count, const BlockPanel& panel,
            int64_t block_size) {
  const std::byte* row = panel.weight + first / Reader::terms_in_row * Reader::row_bytes;
  for (const int64_t last = first + count; first < last;) {
    const int64_t block = first / block_size;
    const Reader reader(panel, block);
    const int64_t end = std::min(last, (block + 1) * block_size);
    for (; first < end; first += Reader::terms_in_row, row += Reader::row_bytes) {
      prefetch_after<Reader>(row);
#pragma GCC unroll 16
      for (int index = 0; index < Reader::terms_in_row; ++index) {
#pragma GCC unroll 4
        for (int v = 0; v < panel_vectors; ++v, floats += step)
          reader.scaled(reader.term(row, index, v), v).store(floats);
      }
    }
  }
}

template <class Reader>
constexpr ExpandingLoops loops_of{panel_width, multiply<Reader>, expand<Reader>};

ExpandingLoops loops_of_bits(int bits) {
  if (bits == 2) return loops_of<NumberReader<2>>;
  return bits == 4 ? loops_of<NumberReader<4>> : loops_of<NumberReader<8>>;
}

ExpandingLoops loops_of_halves(DType half) {
  return half == DType::f16 ? loops_of<HalfReader<Float16>> : loops_of<HalfReader<BFloat16>>;
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(loops_of_bits);
HWY_EXPORT(loops_of_halves);

ExpandingLoops find_expanding_loops(int bits) { return OPDOCK_CPU_DISPATCH(loops_of_bits)(bits); }

ExpandingLoops find_expanding_loops(DType half) {
  return OPDOCK_CPU_DISPATCH(loops_of_halves)(half);
}

}  // namespace opdock::cpu
#endif
