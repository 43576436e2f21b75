// The inner loops of Gaussian elimination.
//
// Note [Elimination]
// A matrix is held by columns, so that the search for a pivot and the steps of elimination run
// along dense memory. A column is padded to whole vectors, and steps start at a whole vector too.
// To that end a column that has given its pivot holds its multipliers below the diagonal, and zeros
// from there up: a determinant has no use for the upper triangle.
//
// Each element takes its products one at a time, and each is rounded before it is subtracted. So
// the blocks change no bit of the result, and equal rows cancel exactly however far apart they lie.
#pragma once

#include <cstdint>

namespace opdock::cpu {

/// A multiple of any target's `strip_rows`.
inline constexpr int64_t panel_columns = 32;
inline constexpr int64_t updated_columns = 6;

/// Some neighbouring columns, from the row of a panel's first pivot down.
template <class T>
struct MatrixColumns {
  T* first;
  int64_t stride;
  int64_t count;

  T* operator[](int64_t column) const { return first + column * stride; }
};

template <class T>
struct Pivot {
  T value;
  int64_t row;  ///< The one that was exchanged with the diagonal's.
};

template <class T>
struct EliminationLoops {
  /// Eliminates within the columns of a panel, which have `rows` elements, and gives their pivots.
  void (*factor)(MatrixColumns<T> panel, int64_t rows, Pivot<T>* pivots);
  /// Repeats the exchanges and the steps of a panel of `panel_columns` in `updated_columns` later
  /// columns. `packed` has its multipliers in strips of `strip_rows`: the strip that starts at a
  /// row lies at `panel_columns` times that row, with one dense piece for each step.
  void (*update)(T* later, MatrixColumns<T> panel, int64_t rows, const Pivot<T>* pivots,
                 const T* packed);
  int64_t strip_rows;
};

template <class T>
EliminationLoops<T> find_elimination_loops();
template <>
EliminationLoops<float> find_elimination_loops();
template <>
EliminationLoops<double> find_elimination_loops();

}  // namespace opdock::cpu
