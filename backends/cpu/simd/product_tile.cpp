#include "simd/product_tile.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/product_tile.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include <hwy/cache_control.h>

#include "simd/value-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

// The sums, a row of the panel and an element of a must fit the registers: 16 or 32 of them.
constexpr int vectors = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 4 : 2;
constexpr int64_t width = vectors * lanes<float>;

using V = Value<float>;

/// For rows that are gapped, or narrower than the panel.
HWY_NOINLINE void store_elements(const ProductTile& tile, const ProductRow* rows, int row_count,
                                 const float* sums) {
  for (const ProductRow* row = rows; row != rows + row_count; ++row, sums += width) {
    for (int64_t column = 0; column < tile.columns; ++column) {
      float& out = *reinterpret_cast<float*>(tile.out + row->out + column * tile.out_stride);
      if (tile.accumulates) {
        out += sums[column];
      } else if (tile.addend != nullptr) {
        out = sums[column] + reinterpret_cast<const float*>(tile.addend + row->addend)[column];
      } else {
        out = sums[column];
      }
    }
  }
}

HWY_INLINE void add_row(V::Raw (&sums)[vectors], const std::byte* source) {
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) {
    sums[v] =
        hn::Add(sums[v], V::load(reinterpret_cast<const float*>(source) + v * lanes<float>).raw);
  }
}

HWY_INLINE void store_row(const V::Raw (&sums)[vectors], void* target) {
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v)
    V(sums[v]).store(static_cast<float*>(target) + v * lanes<float>);
}

template <int row_count>
HWY_INLINE void store(const ProductTile& tile, const ProductRow* rows,
                      V::Raw (&sums)[row_count][vectors]) {
  if (tile.columns != width || tile.out_stride != sizeof(float)) {
    float spilled[row_count * width];
#pragma GCC unroll 6
    for (int row = 0; row < row_count; ++row) store_row(sums[row], spilled + row * width);
    store_elements(tile, rows, row_count, spilled);
    return;
  }
  std::byte* const out = tile.out;
  if (tile.accumulates) {
#pragma GCC unroll 6
    for (int row = 0; row < row_count; ++row) add_row(sums[row], out + rows[row].out);
  } else if (tile.addend != nullptr) {
#pragma GCC unroll 6
    for (int row = 0; row < row_count; ++row) add_row(sums[row], tile.addend + rows[row].addend);
  }
#pragma GCC unroll 6
  for (int row = 0; row < row_count; ++row) store_row(sums[row], out + rows[row].out);
}

template <int row_count>
HWY_INLINE void add_term(V::Raw (&sums)[row_count][vectors], const std::byte* (&a)[row_count],
                         int64_t offset, const float* panel) {
  V::Raw weights[vectors];
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) weights[v] = V::load(panel + v * lanes<float>).raw;
#pragma GCC unroll 6
  for (int row = 0; row < row_count; ++row) {
    const V element(*reinterpret_cast<const float*>(a[row] + offset));
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v)
      sums[row][v] = hn::MulAdd(element.raw, weights[v], sums[row][v]);
  }
}

HWY_INLINE void prefetch(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie outside any object.
  hwy::Prefetch(reinterpret_cast<const std::byte*>(address));
}

template <int row_count>
void multiply(const ProductTile& tile, const ProductRow* rows) {
  V::Raw sums[row_count][vectors];
  const std::byte* a[row_count];
#pragma GCC unroll 6
  for (int row = 0; row < row_count; ++row) {
    a[row] = tile.a + rows[row].a;
    hwy::Prefetch(tile.out + rows[row].out);
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) sums[row][v] = hn::Zero(Tag<float>());
  }

  const float* panel = tile.panel;
  uintptr_t upcoming = tile.upcoming;
  for (const Run* run = tile.runs; run != tile.runs_end; ++run) {
    int64_t offset = run->offset;
    const float* const end = panel + run->count * width;
    if (tile.a_stride == sizeof(float)) {
      // Two terms at a time, since a core that is shared with another thread runs out of issue
      // slots first. With four, g++ 12 spills a sum.
      for (const float* const stop = panel + (run->count & -2) * width; panel != stop;) {
        prefetch(upcoming);
#pragma GCC unroll 2
        for (int64_t term = 0; term < 2; ++term) {
          add_term(sums, a, offset + term * tile.a_stride, panel + term * width);
        }
        panel += 2 * width;
        offset += 2 * tile.a_stride;
        upcoming += 2 * tile.upcoming_step;
      }
    }
    for (; panel != end; panel += width, offset += tile.a_stride) add_term(sums, a, offset, panel);
  }
  store(tile, rows, sums);
}

ProductLoops product_loops() {
  return {width, {multiply<1>, multiply<2>, multiply<3>, multiply<4>, multiply<5>, multiply<6>}};
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(product_loops);

ProductLoops find_product_loops() { return OPDOCK_CPU_DISPATCH(product_loops)(); }

}  // namespace opdock::cpu
#endif
