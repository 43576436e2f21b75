// Which nodes take strings, and which give them. See Note [Strings] and Note [Value types].
#pragma once

#include "operators/table.hpp"

namespace opdock::onnx {

/// Whether the node's first output holds strings. It sets the node's `reads_strings`, and throws if
/// the node would take their codes for numbers.
bool infer_string_output(NodeProto& node, const Translation& translation, List<ValueType> inputs);

}  // namespace opdock::onnx
