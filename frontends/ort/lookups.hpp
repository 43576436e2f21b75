// Finds the lookups in large tables, such as a model's embeddings.
//
// A device that works in host memory reads such a table as it lies. So ONNX Runtime may as well
// keep it, and pass it in each run: a copy would only add to the peak of memory, while a session is
// made. It keeps either all constants of a partition or none, so the lookups get one of their own.
#pragma once

#include <opdock/cpp/device.hpp>
#include <vector>

#include "graph.hpp"

namespace opdock::ort {

enum class ConstantUse : uint8_t {
  /// It reads no large constant.
  none,
  /// It reads rows of one, as all the readers of that one do.
  lookup,
  other,
};

/// For each node of the graph.
std::vector<ConstantUse> constant_uses_in(Graph graph, Device device);

}  // namespace opdock::ort
