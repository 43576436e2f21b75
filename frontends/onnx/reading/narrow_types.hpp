// Note [Narrow types]
// A tensor of a narrow type, such as float8e4m3fn or int4, is a tensor of bytes to the core. What
// those bytes mean never depends on the data. So it is worked out once, when the model is opened,
// from the inputs, the stored tensors and the attributes of the few operators that make such types.
// Each node is told the types of its inputs, in NodeProto::narrow_inputs. A node that would take
// codes for plain integers is refused. Nothing that runs later needs to carry a type.
#pragma once

#include "reading/procedure.hpp"

namespace opdock::onnx {

/// For a model's procedure, with those inside it, before its constants are loaded.
void infer_narrow_types(Procedure& procedure);

}  // namespace opdock::onnx
