// Weights that the caller gives by name, in place of what the file stores or asks for.
#pragma once

#include <map>
#include <string>

#include "reading/graph.hpp"

namespace opdock::onnx {

using SuppliedWeights = std::map<std::string, Tensor>;

/// Checks each against the graph, and makes it the content of the initializer of its name. An input
/// without a default becomes an initializer. See od_model_source. The graph then points into
/// `weights`.
void supply_weights(GraphProto& graph, const SuppliedWeights& weights);

}  // namespace opdock::onnx
