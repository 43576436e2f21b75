// Conversions between narrow types and our dtypes, as calls of our operators. See
// Note [Narrow types].
#pragma once

#include <opdock/cpp/tensor.hpp>

#include "reading/element_type.hpp"

namespace opdock::onnx {

/// The values of x in `dtype`. Without a narrow type, it is a plain cast.
Tensor from_narrow(const Tensor& x, const NarrowType* type, DType dtype, Device host);

/// The attributes of Cast.
struct NarrowRounding {
  enum class Mode : uint8_t { up, down, nearest };

  /// Whether an 8-bit float takes its largest value for all that is larger.
  bool saturates = true;
  /// For powers of two. Other floats round to the nearest, with ties to even.
  Mode mode = Mode::up;
};

/// As Cast does it, for x of any dtype.
Tensor to_narrow(const Tensor& x, const NarrowType& type, NarrowRounding rounding = {});

}  // namespace opdock::onnx
