// The part of a model's procedure that some of its outputs need.
#pragma once

#include "reading/procedure.hpp"

namespace opdock::onnx {

/// `outputs` are positions among the model's own. The values keep their numbers. The result shares
/// the weights and the arena of `model`, which must outlive it.
Procedure select_outputs(const Procedure& model, List<size_t> outputs);

}  // namespace opdock::onnx
