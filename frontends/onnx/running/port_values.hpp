// Between the values that callers give and take, and those that flow between nodes.
#pragma once

#include <opdock/onnx_value.hpp>

#include "operators/node_value.hpp"
#include "reading/string_table.hpp"

namespace opdock::onnx {

/// For a value that has passed Ports::match_values. `strings` are those of the run.
NodeValue value_for_nodes(const ModelValue& input, StringTable& strings, Device host);

ModelValue value_for_caller(const NodeValue& output, const Declaration& declared,
                            const StringTable& strings, Device host);

}  // namespace opdock::onnx
