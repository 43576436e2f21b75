#include "simd/product_tile.hpp"

#include <algorithm>
#include <array>
#include <utility>

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/product_tile.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/banks-inl.hpp"
#include "simd/chains_avx2-inl.hpp"
#include "simd/panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t width = panel_width;
static_assert(width <= max_panel_width);
constexpr int64_t element = sizeof(float);
constexpr int64_t cache_line = 64;
/// Whether a part of a vector is loaded and stored as fast as a whole one.
constexpr bool has_masks = !HWY_MEM_OPS_MIGHT_FAULT;

using V = Value<float>;

HWY_INLINE bool ends_in_registers(const Epilogue& epilogue) {
  return epilogue.is_dense() && (has_masks || epilogue.columns % lanes<float> == 0);
}

constexpr bool is_done_in_registers(Activation activation) {
  return activation == Activation::relu || activation == Activation::hard_swish;
}

/// Sums in registers.
template <int height, int vectors>
struct Tile {
  V::Raw sums[height][vectors];
  int64_t last_lanes;  ///< The columns in the last vector.

  HWY_INLINE explicit Tile(int64_t columns) : last_lanes(columns - (vectors - 1) * lanes<float>) {
#pragma GCC unroll 6
    for (int row = 0; row < height; ++row) {
#pragma GCC unroll 16
      for (int v = 0; v < vectors; ++v) sums[row][v] = hn::Zero(Tag<float>());
    }
  }

  /// Moves the sums of one row to the next bank.
  HWY_INLINE void end_chain(const Banks& banks, int row) {
#pragma GCC unroll 16
    for (int v = 0; v < vectors; ++v) {
      const int64_t place = (row * vectors + v) * lanes<float>;
      (V(sums[row][v]) + V::load(banks.held + place)).store(banks.next + place);
      sums[row][v] = hn::Zero(Tag<float>());
    }
  }

  HWY_INLINE void end_chains(Banks& banks) {
#pragma GCC unroll 6
    for (int row = 0; row < height; ++row) end_chain(banks, row);
    banks.turn();
  }

  HWY_INLINE void add(const Banks& banks) {
    for (const float* bank = banks.first; bank != banks.end(); bank += bank_size) {
#pragma GCC unroll 6
      for (int row = 0; row < height; ++row) {
#pragma GCC unroll 16
        for (int v = 0; v < vectors; ++v)
          sums[row][v] = (V(sums[row][v]) + V::load(bank + (row * vectors + v) * lanes<float>)).raw;
      }
    }
  }

  HWY_INLINE V::Raw load(const std::byte* row, int v) const {
    const float* source = reinterpret_cast<const float*>(row) + v * lanes<float>;
    return (has_masks && v == vectors - 1 ? V::load_first(source, last_lanes) : V::load(source))
        .raw;
  }

  /// The row `ending`, if there is one, ends its chain and starts another with this term.
  template <bool is_columnwise>
  HWY_INLINE void add_term(const std::byte* (&a)[height], int64_t offset, const float* panel,
                           const Banks& banks, int ending = -1) {
    V::Raw weights[vectors];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) weights[v] = V::load(panel + v * lanes<float>).raw;
#pragma GCC unroll 6
    for (int row = 0; row < height; ++row) {
      const std::byte* const source = a[row] + offset;
      if (row == ending) end_chain(banks, row);
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        const V::Raw factor =
            is_columnwise ? load(source, v) : V(*reinterpret_cast<const float*>(source)).raw;
        sums[row][v] = row == ending ? hn::Mul(factor, weights[v])
                                     : hn::MulAdd(factor, weights[v], sums[row][v]);
      }
    }
  }

  /// Adds `count` runs of one term.
  template <bool is_columnwise>
  HWY_INLINE void add_scattered(const std::byte* (&a)[height], const Run* run, int64_t count,
                                const float* panel, Banks& banks) {
    const Run* const end = run + count;
    constexpr int64_t between_endings = chain_terms - max_tile_rows;
    for (int64_t plain = count <= lone_chain_terms ? count : between_endings;;) {
      if (end - run < plain + max_tile_rows) plain = end - run;
      for (; plain != 0; --plain, ++run)
        add_term<is_columnwise>(a, run->offset, panel + run->term * width, banks);
      if (run == end) return;
#pragma GCC unroll 6
      for (int row = 0; row < max_tile_rows; ++row, ++run)
        add_term<is_columnwise>(a, run->offset, panel + run->term * width, banks, row);
      banks.turn();
      plain = between_endings;
    }
  }

  /// Adds successive terms to the chains that are open.
  HWY_INLINE void add_terms(const std::byte* (&a)[height], int64_t& offset, const float*& panel,
                            int64_t count, const Banks& banks, uintptr_t& upcoming,
                            int64_t upcoming_step) {
    // Two at a time, since a core that is shared with another thread runs out of issue slots first.
    for (const float* const stop = panel + (count & -2) * width; panel != stop;) {
      prefetch(upcoming);
      add_term<false>(a, offset, panel, banks);
      add_term<false>(a, offset + element, panel + width, banks);
      panel += 2 * width;
      offset += 2 * element;
      upcoming += 2 * upcoming_step;
    }
    if (count % 2 == 0) return;
    add_term<false>(a, offset, panel, banks);
    panel += width;
    offset += element;
  }

  /// Adds `chain_terms` successive terms. The rows end their chains at different terms, since a
  /// burst of stores would leave the multipliers idle.
  HWY_INLINE void add_chain(const std::byte* (&a)[height], int64_t& offset, const float*& panel,
                            Banks& banks, uintptr_t& upcoming, int64_t upcoming_step) {
#pragma GCC unroll 16
    for (int term = 0; term < chain_terms; ++term) {
      if (term % 2 == 0) {
        prefetch(upcoming);
        upcoming += 2 * upcoming_step;
      }
      add_term<false>(a, offset + term * element, panel + term * width, banks, term);
    }
    banks.turn();
    panel += chain_terms * width;
    offset += chain_terms * element;
  }

  HWY_INLINE void add(const std::byte* operand, const ProductRow* rows,
                      int64_t ProductRow::* place) {
#pragma GCC unroll 6
    for (int row = 0; row < height; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        sums[row][v] = hn::Add(sums[row][v], load(operand + rows[row].*place, v));
      }
    }
  }

  HWY_INLINE void apply(const FilterAffine& affine, const ProductRow* rows) {
    if (affine.offset != nullptr) add(affine.offset, rows, &ProductRow::bias);
    if (affine.scale != nullptr) {
#pragma GCC unroll 6
      for (int row = 0; row < height; ++row) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; ++v) {
          sums[row][v] = hn::Mul(sums[row][v], load(affine.scale + rows[row].bias, v));
        }
      }
    }
    if (affine.shift != nullptr) add(affine.shift, rows, &ProductRow::bias);
  }

  /// It applies the activation if that `is_done_in_registers`.
  HWY_INLINE void end(const Epilogue& epilogue, const ProductRow* rows) {
    std::byte* const out = epilogue.out;
    if (epilogue.accumulates) add(out, rows, &ProductRow::out);
    if (epilogue.bias != nullptr) add(epilogue.bias, rows, &ProductRow::bias);
    if (!epilogue.affine.is_identity()) apply(epilogue.affine, rows);
    if (epilogue.addend != nullptr) add(epilogue.addend, rows, &ProductRow::addend);
    if (epilogue.activation == Activation::relu) {
#pragma GCC unroll 6
      for (int row = 0; row < height; ++row) {
#pragma GCC unroll 4
        for (V::Raw& sum : sums[row]) sum = hn::IfThenZeroElse(hn::Lt(sum, V(0).raw), sum);
      }
    } else if (epilogue.activation == Activation::hard_swish) {
#pragma GCC unroll 6
      for (int row = 0; row < height; ++row) {
#pragma GCC unroll 4
        for (V::Raw& sum : sums[row]) {
          // Whatever Min and Max make of a NaN, the product is one.
          const V::Raw ramp = (V(1.0 / 6) * V(sum) + V(0.5)).raw;
          sum = hn::Mul(sum, hn::Min(hn::Max(ramp, V(0).raw), V(1).raw));
        }
      }
    }
#pragma GCC unroll 6
    for (int row = 0; row < height; ++row) {
      auto* const target = reinterpret_cast<float*>(out + rows[row].out);
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        if (has_masks && v == vectors - 1) {
          V(sums[row][v]).store_first(target + v * lanes<float>, last_lanes);
        } else {
          V(sums[row][v]).store(target + v * lanes<float>);
        }
      }
    }
  }

  /// For any strides and columns. It applies no activation.
  HWY_INLINE void apply_epilogue_in_memory(const ProductStrip& strip,
                                           const ProductRow* rows) const {
    constexpr int64_t stride = vectors * lanes<float>;
    float spilled[height * stride];
#pragma GCC unroll 6
    for (int row = 0; row < height; ++row) {
#pragma GCC unroll 16
      for (int v = 0; v < vectors; ++v) {
        V(sums[row][v]).store(spilled + row * stride + v * lanes<float>);
      }
    }
    strip.epilogue_loops.add(strip.epilogue, rows, height, spilled, stride);
  }

  HWY_INLINE void finish(const ProductStrip& strip, const ProductRow* rows, bool is_in_registers) {
    if (is_in_registers) {
      end(strip.epilogue, rows);
    } else {
      apply_epilogue_in_memory(strip, rows);
    }
  }
};

template <int height, int vectors>
HWY_INLINE void prefetch_tile(const std::byte* operand, const ProductRow* rows,
                              int64_t ProductRow::* place) {
#pragma GCC unroll 6
  for (int row = 0; row < height; ++row) {
#pragma GCC unroll 4
    for (int64_t line = 0; line < vectors * lanes<float> * element; line += cache_line)
      prefetch(reinterpret_cast<uintptr_t>(operand) + rows[row].*place + line);
  }
}

/// Returns how far `upcoming` has come.
template <int height, int vectors, bool is_columnwise>
uintptr_t multiply_tiles(const ProductStrip& strip, const ProductRow* rows, int64_t tile_count,
                         uintptr_t upcoming, float* bank_memory) {
  const Epilogue& epilogue = strip.epilogue;
  const bool is_in_registers = ends_in_registers(epilogue);
  const int64_t step = strip.upcoming_step;
  const int64_t run_count = strip.runs_end - strip.runs;
  const bool is_one_chain = run_count * strip.run_length <= lone_chain_terms;
  const int64_t first_lead =
      is_one_chain ? strip.run_length : (strip.run_length - 1) % chain_terms + 1;
  const int64_t later_lead = is_one_chain ? strip.run_length : strip.run_length % chain_terms;
  [[maybe_unused]] const bool is_whole_chains = run_count == 1 && !is_one_chain && later_lead == 0;
  for (const ProductRow* const last = rows + tile_count * height; rows != last; rows += height) {
    const std::byte* a[height];
#pragma GCC unroll 6
    for (int row = 0; row < height; ++row) a[row] = strip.a + rows[row].a;
    prefetch_tile<height, vectors>(epilogue.out, rows, &ProductRow::out);
    if (epilogue.addend != nullptr)
      prefetch_tile<height, vectors>(epilogue.addend, rows, &ProductRow::addend);

    Tile<height, vectors> tile(epilogue.columns);
#if OPDOCK_CPU_HAS_AVX2_CHAINS
    if constexpr (vectors == panel_vectors && !is_columnwise) {
      if (is_whole_chains) {
        sum_whole_chains(tile.sums, a, strip, bank_memory, upcoming);
        tile.finish(strip, rows, is_in_registers);
        continue;
      }
    }
#endif
    Banks banks(bank_memory);
    if (is_columnwise || strip.run_length == 1) {
      tile.template add_scattered<is_columnwise>(a, strip.runs, run_count, strip.panel, banks);
    } else {
      for (const Run* run = strip.runs; run != strip.runs_end; ++run) {
        int64_t offset = run->offset;
        const float* panel = strip.panel + run->term * width;
        // The terms that whole chains leave over come first. The tile starts empty, so its first
        // run has no chain to end before them.
        const bool is_first = run == strip.runs;
        const int64_t lead = is_first ? first_lead : later_lead;
        if (!is_first && lead != 0 && !is_one_chain) tile.end_chains(banks);
        const float* const stop = panel + strip.run_length * width;
        tile.add_terms(a, offset, panel, lead, banks, upcoming, step);
        while (panel != stop) tile.add_chain(a, offset, panel, banks, upcoming, step);
      }
    }
    tile.add(banks);
    tile.finish(strip, rows, is_in_registers);
  }
  return upcoming;
}

template <bool is_columnwise, int... shape>
constexpr auto tile_loops(std::integer_sequence<int, shape...> /*shapes*/) {
  return std::array{
      &multiply_tiles<shape % max_tile_rows + 1, shape / max_tile_rows + 1, is_columnwise>...};
}

template <bool is_columnwise>
void multiply(const ProductStrip& strip, const ProductRow* rows, int64_t row_count) {
  static constexpr auto loops =
      tile_loops<is_columnwise>(std::make_integer_sequence<int, panel_vectors * max_tile_rows>());
  const Epilogue& epilogue = strip.epilogue;
  const auto* by_height = &loops[(epilogue.columns - 1) / lanes<float> * max_tile_rows];
  // Rows are shared evenly, since a tile of few rows cannot keep the multipliers busy.
  const auto count = static_cast<uint32_t>(row_count);
  const uint32_t tiles = (count + max_tile_rows - 1) / max_tile_rows;
  const int64_t height = count / tiles;
  const int64_t taller = count % tiles;
  uintptr_t upcoming = strip.upcoming;
  HWY_ALIGN float bank_memory[most_banks * bank_size];
  if (taller != 0) upcoming = by_height[height](strip, rows, taller, upcoming, bank_memory);
  by_height[height - 1](strip, rows + taller * (height + 1), tiles - taller, upcoming, bank_memory);
  if (epilogue.activation == Activation::none) return;
  if (!ends_in_registers(epilogue) || !is_done_in_registers(epilogue.activation))
    strip.epilogue_loops.activate(epilogue, rows, row_count);
}

void multiply_columnwise(const ProductStrip& strip, const ProductRow* rows, int64_t row_count) {
  const int64_t rest = has_masks ? 0 : strip.epilogue.columns % lanes<float>;
  if (rest == 0) return multiply<true>(strip, rows, row_count);
  // A vector of the last columns would reach past a.
  const int64_t whole = strip.epilogue.columns - rest;
  if (whole != 0) {
    ProductStrip front = strip;
    front.epilogue.columns = whole;
    multiply<true>(front, rows, row_count);
  }
  const Epilogue back = strip.epilogue.of_columns(whole, rest);
  for (const ProductRow* row = rows; row != rows + row_count; ++row) {
    double totals[lanes<float>] = {};
    for (const Run* run = strip.runs; run != strip.runs_end; ++run) {
      const float* a = reinterpret_cast<const float*>(strip.a + row->a + run->offset) + whole;
      const float* weights = strip.panel + run->term * width + whole;
      for (int64_t i = 0; i < rest; ++i) totals[i] += a[i] * weights[i];
    }
    float sums[lanes<float>];
    std::copy_n(totals, lanes<float>, sums);
    strip.epilogue_loops.add(back, row, 1, sums, 0);
  }
  strip.epilogue_loops.activate(back, rows, row_count);
}

template <int height>
void stream_rows(const ProductStrip& strip, const ProductRow* rows, int64_t panel_size,
                 float* bank_memory) {
  constexpr int vectors = streamed_panels(height) * panel_vectors;
  Tile<height, vectors> tile(strip.epilogue.columns);
  Banks banks(bank_memory);
  int64_t room = chain_terms;
  for (const Run* run = strip.runs; run != strip.runs_end; ++run) {
    const std::byte* a = strip.a + run->offset;
    const float* panel = strip.panel + run->term * width;
    for (int64_t left = strip.run_length; left != 0;) {
      if (room == 0) {
        tile.end_chains(banks);
        room = chain_terms;
      }
      const int64_t terms = std::min(left, room);
      left -= terms;
      room -= terms;
      for (const std::byte* const stop = a + terms * element; a != stop;
           a += element, panel += width) {
#pragma GCC unroll 3
        for (int row = 0; row < height; ++row) {
          const V factor(*reinterpret_cast<const float*>(a + rows[row].a));
#pragma GCC unroll 16
          for (int v = 0; v < vectors; ++v) {
            const V weights =
                V::load(panel + v / panel_vectors * panel_size + v % panel_vectors * lanes<float>);
            tile.sums[row][v] = hn::MulAdd(factor.raw, weights.raw, tile.sums[row][v]);
          }
        }
      }
    }
  }
  tile.add(banks);
  tile.apply_epilogue_in_memory(strip, rows);
}

void stream(const ProductStrip& strip, const ProductRow* rows, int64_t row_count,
            int64_t panel_size) {
  static constexpr std::array by_height{&stream_rows<1>, &stream_rows<2>, &stream_rows<3>};
  HWY_ALIGN float bank_memory[most_banks * bank_size];
  by_height[row_count - 1](strip, rows, panel_size, bank_memory);
  strip.epilogue_loops.activate(strip.epilogue, rows, row_count);
}

ProductLoops product_loops() { return {width, multiply<false>, multiply_columnwise, stream}; }

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(product_loops);

ProductLoops find_product_loops() { return OPDOCK_CPU_DISPATCH(product_loops)(); }

}  // namespace opdock::cpu
#endif
