// Runs one Loop over operands of one shape and any layouts.
#pragma once

#include <array>
#include <memory>

#include "layout/stage.hpp"
#include "layout/tiling.hpp"
#include "simd/loop.hpp"

namespace opdock::cpu {

/// Compilers vectorise loops over bytes, but few over bools.
template <class T>
using InMemory = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

class Elementwise {
 public:
  /// In `axes` and `dtypes`, operand 0 is the output and the inputs follow.
  Elementwise(Loop loop, Axes axes, List<DType> dtypes, int thread_budget);

  void run(void* out, const void* const* inputs, const od_invocation* call) const {
    (this->*walk_)(static_cast<std::byte*>(out), inputs, call);
  }

 private:
  void run_dense(std::byte* out, const void* const* inputs, const od_invocation* call) const;
  void run_one_tile(std::byte* out, const void* const* inputs, const od_invocation* call) const;
  void run_tiles(std::byte* out, const void* const* inputs, const od_invocation* call) const;

  Loop loop_;
  Tiling tiling_;
  size_t input_count_;
  int threads_;
  decltype(&Elementwise::run_tiles) walk_ = &Elementwise::run_tiles;
  std::array<Stage, max_operands> stages_;
};

/// A kernel whose first arguments are its inputs. With `as_stored`, halves reach the loop as they
/// are. A free output takes the layout of the inputs, so that channels-last data stays so.
std::unique_ptr<sdk::Prepared> prepare_elementwise(Loop loop, size_t input_count,
                                                   const sdk::Invocation& call,
                                                   sdk::Preparation& preparation,
                                                   bool as_stored = false);

}  // namespace opdock::cpu
