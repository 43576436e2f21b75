#include "simd/elimination.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/elimination.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/value-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

/// Takes multiples of row `step` from the rows below it, up to `rows`.
template <class T>
HWY_INLINE void eliminate(MatrixColumns<T> columns, const T* multipliers, int64_t step,
                          int64_t rows) {
  using V = Value<T>;
  const int64_t top = (step + 1) & -lanes<T>;
  for (int64_t i = 0; i < columns.count; ++i) {
    T* const column = columns[i];
    const V factor(column[step]);
    for (int64_t row = top; row < rows; row += lanes<T>)
      (V::load(column + row) - factor * V::load(multipliers + row)).store(column + row);
  }
}

template <class T>
HWY_INLINE void exchange(MatrixColumns<T> columns, int64_t row, int64_t other) {
  for (int64_t i = 0; i < columns.count; ++i) std::swap(columns[i][row], columns[i][other]);
}

/// The first of the largest. It may pass over a NaN, which then spoils its row and so a later
/// pivot.
template <class T>
HWY_INLINE int64_t pivot_row(const T* column, int64_t step, int64_t rows) {
  int64_t best = step;
  T largest = std::abs(column[step]);
  for (int64_t row = step + 1; row < rows; ++row) {
    const T size = std::abs(column[row]);
    best = size > largest ? row : best;
    largest = size > largest ? size : largest;
  }
  return best;
}

template <class T>
void factor(MatrixColumns<T> panel, int64_t rows, Pivot<T>* pivots) {
  using V = Value<T>;
  for (int64_t step = 0; step < panel.count; ++step) {
    T* const column = panel[step];
    const int64_t chosen = pivot_row(column, step, rows);
    const T pivot = column[chosen];
    pivots[step] = {pivot, chosen};
    if (step == rows - 1) return;
    exchange(panel, step, chosen);
    // Under a pivot of zero there are only zeros.
    const V divisor(pivot == 0 ? 1 : pivot);
    for (int64_t row = (step + 1) & -lanes<T>; row < rows; row += lanes<T>) {
      const auto is_above = hn::FirstN(Tag<T>(), std::max<int64_t>(step + 1 - row, 0));
      V(hn::IfThenZeroElse(is_above, (V::load(column + row) / divisor).raw)).store(column + row);
    }
    eliminate<T>({panel[step + 1], panel.stride, panel.count - step - 1}, column, step, rows);
  }
}

/// Takes all the steps of a panel in one strip of rows, which stays in registers meanwhile.
template <class T>
HWY_INLINE void eliminate_strip(MatrixColumns<T> later, int64_t row, const T* multipliers) {
  using V = Value<T>;
  typename V::Raw strip[updated_columns][2];
#pragma GCC unroll 6
  for (int i = 0; i < updated_columns; ++i) {
    strip[i][0] = V::load(later[i] + row).raw;
    strip[i][1] = V::load(later[i] + row + lanes<T>).raw;
  }
  for (int64_t step = 0; step < panel_columns; ++step, multipliers += 2 * lanes<T>) {
    const V upper = V::load(multipliers);
    const V lower = V::load(multipliers + lanes<T>);
#pragma GCC unroll 6
    for (int i = 0; i < updated_columns; ++i) {
      const V factor(later[i][step]);
      strip[i][0] = (V(strip[i][0]) - factor * upper).raw;
      strip[i][1] = (V(strip[i][1]) - factor * lower).raw;
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < updated_columns; ++i) {
    V(strip[i][0]).store(later[i] + row);
    V(strip[i][1]).store(later[i] + row + lanes<T>);
  }
}

template <class T>
void update(T* first, MatrixColumns<T> panel, int64_t rows, const Pivot<T>* pivots,
            const T* packed) {
  const MatrixColumns<T> later{first, panel.stride, updated_columns};
  for (int64_t step = 0; step < panel_columns; ++step) exchange(later, step, pivots[step].row);
  for (int64_t step = 0; step < panel_columns - 1; ++step)
    eliminate(later, panel[step], step, panel_columns);
  for (int64_t row = panel_columns; row < rows; row += 2 * lanes<T>)
    eliminate_strip(later, row, packed + row * panel_columns);
}

static_assert(panel_columns % (2 * lanes<float>) == 0);

EliminationLoops<float> f32_elimination() { return {factor, update, 2 * lanes<float>}; }
EliminationLoops<double> f64_elimination() { return {factor, update, 2 * lanes<double>}; }

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(f32_elimination);
HWY_EXPORT(f64_elimination);

template <>
EliminationLoops<float> find_elimination_loops() {
  return OPDOCK_CPU_DISPATCH(f32_elimination)();
}

template <>
EliminationLoops<double> find_elimination_loops() {
  return OPDOCK_CPU_DISPATCH(f64_elimination)();
}

}  // namespace opdock::cpu
#endif
