// Writes nodes of ONNX Runtime's graph as a ModelProto, which the ONNX frontend then opens.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "graph.hpp"

namespace opdock::ort {

/// The name of each node in a model from model_of_node.
inline constexpr std::string_view anonymous_node = "$node";

/// A model of one node, to ask the frontend about. Its large constants are inputs. It has none of
/// the graph's names, so nodes that are alike give the same bytes.
std::string model_of_node(Node node, Graph graph);

/// Is shown each large constant, with its name in the new model. It gives the place of its elements
/// relative to the model's data folder, or else sees to it that they are supplied by that name.
using PlaceConstant = std::function<std::optional<FileRange>(const std::string& name, Value value)>;

/// A model of all of the graph's nodes, with the inputs and outputs of `fused`.
std::string model_of_partition(Graph graph, Node fused, const PlaceConstant& place);

}  // namespace opdock::ort
