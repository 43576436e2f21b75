// What each reduction keeps for one output while its terms go by.
#pragma once

#include <cstddef>

#include "simd/folds.hpp"

namespace opdock::cpu {

enum class Reduction { sum, mean, max, min, argmax, argmin };

/// Room for the state of any reducer.
struct ReducerState {
  alignas(8) std::byte bytes[16];
};

/// The terms from which a partial result was folded. Strides are in elements.
struct Terms {
  const void* x;
  int64_t output_stride;
  int64_t term_stride;
  int64_t first_index;
  int64_t count;
};

/// Each function serves `count` outputs, whose states lie side by side in a form of its own.
struct Reducer {
  FoldLoops folds;
  void (*start)(void* states, int64_t count);
  /// Takes in the results of one of the folds. Terms come in the order of their indices.
  void (*absorb)(void* states, const void* partials, int64_t count, const Terms& terms);
  /// Takes in the states of later terms.
  void (*merge)(void* states, const void* later, int64_t count);
  /// Writes dense results, of the output's computed dtype.
  void (*finish)(void* out, const void* states, int64_t count, int64_t term_count);
};

/// For elements of a computed dtype. See Note [Staging].
Reducer find_reducer(Reduction reduction, DType dtype);

}  // namespace opdock::cpu
