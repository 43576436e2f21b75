// Note [Containers]
// Sequences, maps and empty optionals are values of the frontend, and no plan ever sees one.
//
// A sequence that a stage makes itself is a list of placeholders and constants while that stage is
// traced, so picking from it or joining it leaves only calls on tensors. A sequence or a map that
// comes from an input, an earlier stage or an earlier round is opaque: the stage's key says nothing
// of its length or its shapes. A node that looks into it ends the stage, and the executor runs that
// node on the real tensors. So one plan serves every round of a loop whose sequence grows.
//
// Whether an optional is empty is part of the key, and so a constant to the tracer.
#pragma once

#include <variant>

#include "operators/tensor_sequence.hpp"

namespace opdock::onnx {

class StringTable;

struct EmptyOptional {};

/// Only a model's inputs bring these.
struct Map {
  /// Integers or the codes of strings. No two are equal.
  std::vector<int64_t> keys;
  /// A list on the host, with an element for each key.
  Tensor values;
  /// That of the run.
  StringTable* strings;
};

using Container = std::variant<EmptyOptional, TensorSequence, Map>;

}  // namespace opdock::onnx
