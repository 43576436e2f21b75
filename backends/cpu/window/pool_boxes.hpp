// Cuts the output of a pooling into boxes, in each of which every window has the same taps.
#pragma once

#include "layout/loop_nest.hpp"
#include "window/window.hpp"

namespace opdock::cpu {

/// The operands' places in an Axis.
enum : size_t { pool_out, pool_x };

enum class Pooling : uint8_t { max, mean, mean_with_pads };

/// Neighbouring outputs along one axis, for all of which the same taps lie inside x. For a
/// maximum, the rule has refused any window with none.
struct PoolSpan {
  int64_t first_output;
  int64_t outputs;
  int64_t first_tap;
  int64_t taps;
  /// What a mean divides by.
  int64_t counted;
};

std::vector<PoolSpan> pool_spans(const WindowAxis& axis, Pooling pooling);

/// A corner, an edge or the interior.
struct PoolBox {
  Axes outputs;
  /// Of each tap from the first, in bytes of x.
  std::vector<int64_t> shifts;
  Offsets origin{};
  int64_t counted = 1;
};

/// Each border of a window adds boxes, and each box lists its taps.
void decline_large_window(Ints window);

/// `axes` are the output's. Those that `window` does not reach are left out.
std::vector<PoolBox> pool_boxes(const Window& window, Pooling pooling, const Axes& axes);

}  // namespace opdock::cpu
