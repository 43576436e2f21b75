#include "simd/block_tile.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/block_tile.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include <array>
#include <cstring>

#include "simd/bytes-inl.hpp"
#include "simd/long_sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

using F32 = Value<float>;
constexpr int64_t step = lanes<float>;
constexpr int64_t panel_row_bytes = panel_vectors * vector_bytes;

struct ChunkHeader {
  float scale;
  /// The sum of the chunk's values. Without zero points, it has been multiplied by minus the one in
  /// the middle of the range.
  int32_t sum;
};
static_assert(sizeof(ChunkHeader) == 8);

/// See Note [Products of bytes]. With `in_halves`, a chunk's sums are kept in 16 bits.
enum class Method { instruction, in_halves, by_lanes };

/// For each place among 16 arranged terms, the term that goes there.
template <int bits>
constexpr std::array<uint8_t, 16> plane_order() {
  constexpr int planes = 8 / bits;
  std::array<uint8_t, 16> order{};
  for (int i = 0; i < 16; ++i)
    order[i] =
        static_cast<uint8_t>(i / (4 * planes) * 4 * planes + i % 4 * planes + i / 4 % planes);
  return order;
}

/// Gives the sum of the 16 values.
template <int bits>
HWY_INLINE int32_t arrange_sixteen(std::byte* target, const int8_t* values) {
  static constexpr std::array<uint8_t, 16> order = plane_order<bits>();
#if HWY_TARGET == HWY_SCALAR
  int32_t sum = 0;
  for (int i = 0; i < 16; ++i) {
    target[i] = static_cast<std::byte>(values[order[i]]);
    sum += values[i];
  }
  return sum;
#else
  const hn::Full128<uint8_t> bytes;
  const auto given = hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(values));
  hn::StoreU(hn::TableLookupBytes(given, hn::LoadU(bytes, order.data())), bytes,
             reinterpret_cast<uint8_t*>(target));
  const auto sums = hn::SumsOf8(hn::Xor(given, hn::Set(bytes, 0x80)));
  return static_cast<int32_t>(hn::GetLane(hn::SumOfLanes(hn::Full128<uint64_t>(), sums))) -
         16 * 128;
#endif
}

template <int bits>
void arrange(std::byte* arranged, const int8_t* values, const float* scales,
             const BlockFormat& format, bool has_zero_points) {
  const auto [unused, blocks, block_size, chunk_size] = format;
  const int32_t factor = has_zero_points ? 1 : -(1 << (bits - 1));
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t done = 0; done < block_size; done += chunk_size) {
      int32_t sum = 0;
      for (int64_t i = 0; i < chunk_size; i += 16, arranged += 16, values += 16)
        sum += arrange_sixteen<bits>(arranged, values);
      const ChunkHeader header{scales[block], sum * factor};
      std::memcpy(arranged, &header, sizeof(header));
      arranged += sizeof(header);
    }
  }
}

/// Only VNNI can take whole bytes of a weight. The others take their halves one after the other.
template <Method method, int bits>
constexpr bool splits_bytes = bits == 8 && (method == Method::in_halves || is_neon);

template <Method method>
HWY_INLINE Words add_products(Words sums, Words weights, Words values) {
  if constexpr (method == Method::instruction) {
    return dot_by_instruction(sums, weights, values);
  } else if constexpr (method == Method::in_halves) {
    return in_register(add_halves(sums, multiply_bytes(weights, values)));
  } else {
    return dot_by_lanes(sums, weights, values);
  }
}

template <Method method>
HWY_INLINE Words whole_sums(Words sums) {
  if constexpr (method == Method::in_halves) sums = multiply_halves(sums, all_words(0x00010001));
  return sums;
}

template <Method method, int bits>
HWY_INLINE Words add_plane(Words sums, Words weights, Words values) {
  if constexpr (splits_bytes<method, bits>) {
    const auto dot = [&](Words halves) HWY_ATTR {
      const Words low = hn::And(halves, all_words(0x0f0f0f0f));
      return whole_sums<method>(add_products<method>(all_words(0), low, values));
    };
    return hn::Add(hn::Add(sums, dot(weights)), hn::ShiftLeft<4>(dot(hn::ShiftRight<4>(weights))));
  } else {
    return add_products<method>(sums, weights, values);
  }
}

template <Method method, int bits, int rows>
HWY_NOINLINE void multiply_tile(float* totals, const std::byte* x, const BlockPanel& panel,
                                const BlockFormat& format) {
  constexpr int planes = 8 / bits;
  constexpr bool sums_halves = method == Method::in_halves && bits != 8;
  const Words mask = all_words(static_cast<int32_t>(((1U << bits) - 1) * 0x01010101U));
  const int64_t stride = format.arranged_bytes();
  const int64_t chunk_size = format.chunk_size;
  const int64_t chunks_in_block = format.block_size / chunk_size;
  const std::byte* const end = x + stride;
  const std::byte* weight = panel.weight;
  const std::byte* scales = panel.scales;
  const bool has_short_scales = panel.has_short_scales;
  const uint8_t* zero_points = panel.zero_points;
  const auto clear_totals = [&]() HWY_ATTR {
    for (int64_t i = 0; i < rows * panel_width; i += step) F32(0).store(totals + i);
  };
  double group_sums[rows * panel_width];
  const GroupTotals groups =
      dense_group_totals(totals, rows * panel_width, group_sums, format.blocks * chunks_in_block,
                         chains_in_block_group);
  clear_totals();

  for (int64_t chunk = 0, chunks_left = chunks_in_block; x != end;
       ++chunk, x += sizeof(ChunkHeader)) {
    if (HWY_UNLIKELY(chunk >= chains_in_block_group) && !groups.begin_pass(chunk)) clear_totals();
    const std::byte* const header = x + chunk_size;
    const auto sum_of = [&](int row) HWY_ATTR {
      return broadcast_word(header + row * stride + offsetof(ChunkHeader, sum));
    };
    Words sums[rows][panel_vectors];
#pragma GCC unroll 6
    for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < panel_vectors; ++v)
        sums[row][v] = sums_halves ? all_words(0) : sum_of(row);
    }
    do {
#pragma GCC unroll 4
      for (int64_t line = 0; line < panel_row_bytes; line += 64)
        prefetch(reinterpret_cast<uintptr_t>(weight) + weight_prefetch_distance + line);
#pragma GCC unroll 4
      for (int plane = 0; plane < planes; ++plane) {
        Words terms[panel_vectors];
#pragma GCC unroll 4
        for (int v = 0; v < panel_vectors; ++v) {
          terms[v] = load_words(weight + v * vector_bytes);
          if constexpr (bits != 8)
            terms[v] = hn::And(hn::ShiftRightSame(terms[v], plane * bits), mask);
        }
#pragma GCC unroll 6
        for (int row = 0; row < rows; ++row) {
          const Words values = broadcast_word(x + row * stride + 4 * plane);
#pragma GCC unroll 4
          for (int v = 0; v < panel_vectors; ++v)
            sums[row][v] = add_plane<method, bits>(sums[row][v], terms[v], values);
        }
        // Else the compiler keeps the words for the next plane, and spills sums to make room.
        if constexpr (rows > 3) {
          HWY_FENCE;
        }
      }
      weight += panel_row_bytes;
      x += 4 * planes;
    } while (x != header);

    F32::Raw of_columns[panel_vectors];
#pragma GCC unroll 4
    for (int v = 0; v < panel_vectors; ++v)
      of_columns[v] = load_scales(scales, v, has_short_scales).raw;
    const auto add_to_totals = [&]<bool has_zero_points>() HWY_ATTR {
#pragma GCC unroll 6
      for (int row = 0; row < rows; ++row) {
        const F32 scale = hn::BitCast(Tag<float>(), broadcast_word(header + row * stride));
#pragma GCC unroll 4
        for (int v = 0; v < panel_vectors; ++v) {
          Words sum = sums[row][v];
          if constexpr (sums_halves) sum = hn::Add(whole_sums<method>(sum), sum_of(row));
          if constexpr (has_zero_points) {
            // The sum has gained that of the values once, which goes with them.
            const Words times = hn::Add(load_bytes<uint8_t>(zero_points + v * step), all_words(1));
            sum = hn::Sub(sum, hn::Mul(times, sum_of(row)));
          }
          float* const total = totals + row * panel_width + v * step;
          mul_add(to_floats(sum), scale * F32(of_columns[v]), F32::load(total)).store(total);
        }
      }
    };
    if (zero_points == nullptr) {
      add_to_totals.template operator()<false>();
    } else {
      add_to_totals.template operator()<true>();
    }
    if (--chunks_left != 0) continue;
    chunks_left = chunks_in_block;
#pragma GCC unroll 4
    for (int64_t line = 0; line < panel_row_bytes; line += 64)
      prefetch(reinterpret_cast<uintptr_t>(scales) + weight_prefetch_distance / 4 + line);
    scales += has_short_scales ? panel_row_bytes / 2 : panel_row_bytes;
    if (zero_points != nullptr) zero_points += panel_width;
  }
}

template <Method method, int bits>
void multiply(float* sums, const std::byte* arranged, int64_t row_count, const BlockPanel& panel,
              const BlockFormat& format) {
  // As many as leave room in the registers for a row of the panel, the mask and the values.
  constexpr int rows = panel_vectors == 4 && !splits_bytes<method, bits> ? 6 : 4;
  static_assert(block_tile_rows % rows == 0);
  for (; row_count > 0; row_count -= rows) {
    if (row_count == 1) return multiply_tile<method, bits, 1>(sums, arranged, panel, format);
    if (row_count == 2) return multiply_tile<method, bits, 2>(sums, arranged, panel, format);
    multiply_tile<method, bits, rows>(sums, arranged, panel, format);
    sums += rows * panel_width;
    arranged += rows * format.arranged_bytes();
  }
}

template <int bits>
BlockLoops loops_of_bits(bool has_instruction) {
  // So many products of 255 and -128 fit i32, with the term of their zero point.
  constexpr int64_t fitting_a_word = 16384;
  if constexpr (is_x86 || is_neon) {
    if (has_instruction)
      return {panel_width, fitting_a_word, arrange<bits>, multiply<Method::instruction, bits>};
  }
  if constexpr (is_x86) {
    // Each half of a lane gets half of the products, which are at most 15 * 128 or 3 * 128.
    constexpr int64_t longest = bits == 8 ? fitting_a_word : bits == 4 ? 32 : 128;
    return {panel_width, longest, arrange<bits>, multiply<Method::in_halves, bits>};
  } else {
    return {panel_width, fitting_a_word, arrange<bits>, multiply<Method::by_lanes, bits>};
  }
}

BlockLoops block_loops(int bits, bool has_instruction) {
  return (bits == 2   ? loops_of_bits<2>
          : bits == 4 ? loops_of_bits<4>
                      : loops_of_bits<8>)(has_instruction);
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(block_loops);

BlockLoops find_block_loops(int bits) {
  return OPDOCK_CPU_DISPATCH(block_loops)(bits, has_dot_product());
}

}  // namespace opdock::cpu
#endif
