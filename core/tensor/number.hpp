// Numbers as elements of a tensor, and the way back.
#pragma once

#include <opdock/abi/value.h>

#include <cstddef>
#include <functional>
#include <vector>

#include "tensor/tensor.hpp"

namespace opdock::core {

inline bool is_number(const od_value& value) {
  return value.kind == OD_VALUE_BOOL || value.kind == OD_VALUE_INT || value.kind == OD_VALUE_FLOAT;
}

/// Whether f16 or bf16 holds the number as exactly as f32 does.
inline bool half_holds(DType half, const od_value& number) {
  const float value = number.kind == OD_VALUE_FLOAT ? static_cast<float>(number.as.real)
                                                    : static_cast<float>(number.as.integer);
  return value == (half == DType::f16 ? static_cast<float>(Float16(value))
                                      : static_cast<float>(BFloat16(value)));
}

/// Refuses a number that an integer dtype cannot hold.
void store_number(const od_value& number, DType dtype, std::byte* target);
bool can_store_number(const od_value& number, DType dtype);
double number_at(const std::byte* place, DType dtype);

/// Replaces each byte but 0 with 1. See Note [Shared bools].
inline void normalize_bools(std::span<std::byte> bytes) {
  for (std::byte& each : bytes) each = std::byte{each != std::byte{0}};
}

/// In row-major order.
std::vector<double> read_numbers(const Tensor& tensor);
/// Whether every element passes `test`.
bool all_numbers(const Tensor& tensor, const std::function<bool(double)>& test);
/// See od_tensor_from_values. `layout` is row-major.
TensorRef tensor_of_values(Device& device, const Layout& layout, const od_value& values);

}  // namespace opdock::core
