// Boxed numbers as elements of a tensor.
#pragma once

#include <opdock/abi/value.h>

#include <cstddef>

#include "tensor/tensor.hpp"

namespace opdock::core {

inline bool is_number(const od_value& value) {
  return value.kind == OD_VALUE_BOOL || value.kind == OD_VALUE_INT || value.kind == OD_VALUE_FLOAT;
}

/// Refuses a number that an integer dtype cannot hold.
void store_number(const od_value& number, DType dtype, std::byte* target);

/// See od_tensor_from_values. `layout` is row-major.
TensorRef tensor_of_values(Device& device, const Layout& layout, const od_value& values);

}  // namespace opdock::core
