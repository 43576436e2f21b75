// Measures what a device's missing kernels cost in one run of a model.
#pragma once

#include <opdock/onnx.hpp>
#include <string>
#include <vector>

#include "command/primitives.hpp"

namespace opdock::tools {

struct Cost {
  double ms = 0;
  uint64_t transfers = 0;
  /// By transfers, copies and casts.
  uint64_t bytes = 0;
};

/// A step that takes more than one kernel of the device.
struct Detour {
  /// The kernel that would take its place.
  std::string op;
  DType dtype;
  od_route route;
  /// What that kernel would save.
  Cost cost;
  /// Those that would together bring it from the host onto the device instead. May be empty.
  Kernels primitives;
};

struct Survey {
  size_t step_count = 0;
  double total_ms = 0;
  std::vector<Detour> detours;
};

/// Runs each step by itself and waits for it, so that a device with streams is timed too. A loop's
/// body counts once.
Survey survey_detours(const Model& model, const NamedValues& inputs);

}  // namespace opdock::tools
