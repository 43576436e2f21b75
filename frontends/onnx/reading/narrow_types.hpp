// Note [Narrow types]
// A tensor of a narrow type, such as float8e4m3fn or int4, is a tensor of bytes to the core. What
// those bytes mean is inferred when the model is opened; see Note [Value types]. Each node is told
// the types of its inputs, in NodeProto::narrow_inputs.
#pragma once

#include "operators/table.hpp"

namespace opdock::onnx {

/// For messages. Null stands for any type that is not narrow.
std::string_view narrow_name_of(const NarrowType* type);

/// Gives the narrow type of the node's first output, or null, and sets its `narrow_inputs`. Throws
/// if it would take codes for plain integers.
const NarrowType* infer_narrow_output(NodeProto& node, const Translation& translation,
                                      List<ValueType> inputs);

}  // namespace opdock::onnx
