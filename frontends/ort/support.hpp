// Which of ONNX Runtime's nodes opdock takes. The ONNX frontend is asked about each.
#pragma once

#include <opdock/cpp/device.hpp>
#include <optional>
#include <string>
#include <unordered_map>

#include "graph.hpp"
#include "overrides.hpp"

namespace opdock::ort {

/// Why a node is left to ONNX Runtime. Absent if it is taken.
using Refusal = std::optional<std::string>;

class Support {
 public:
  Support(Device host, Overrides& overrides) : host_(host), overrides_(overrides) {}

  /// An If, a Loop or a Scan is taken only with all that is nested in it.
  Refusal refusal_of(Node node, Graph graph);

 private:
  Refusal refusal_with_nested(Node node, Graph graph);
  Refusal ask_frontend(Node node, Graph graph);

  Device host_;
  Overrides& overrides_;
  /// By the model of the node. The layers of a network repeat, and so do the questions.
  std::unordered_map<std::string, Refusal> answers_;
};

}  // namespace opdock::ort
