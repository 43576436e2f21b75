// Loads a procedure's initializers, and translates once the nodes that depend on them alone.
#pragma once

#include "reading/procedure.hpp"
#include "reading/tensor_loader.hpp"

namespace opdock::onnx {

/// Such nodes become calls on constants, which the core defers if they read a weight (see
/// od_tensor_create_weight). So this computes little besides shapes and scalars, on `host`.
void load_constants(Procedure& procedure, TensorLoader& loader, Device host);

/// The last step of that: one backward pass finds each value's lifetime, and whether it bears on a
/// shape.
void analyze_uses(Procedure& procedure);

}  // namespace opdock::onnx
