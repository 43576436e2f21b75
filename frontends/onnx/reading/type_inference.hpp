// Note [Value types]
// To the core, a tensor of strings or of a narrow type is a tensor of integers, and the result of
// ZipMap is a matrix. What a value stands for never depends on the data. So it is worked out once,
// when the model is opened, from the inputs, the stored tensors and the attributes. A node that
// would take codes for numbers, or a sequence for a tensor, is refused then. Nothing that runs
// later needs to carry a type.
#pragma once

#include "reading/procedure.hpp"

namespace opdock::onnx {

/// For a model's procedure, with those inside it, before its constants are loaded. It completes the
/// types in `declared_outputs`.
void infer_value_types(Procedure& procedure);

}  // namespace opdock::onnx
