#pragma once

#include <string>

#include "tensor/tensor.hpp"

namespace opdock::core {

/// See od_tensor_format.
std::string format_tensor(const Tensor& tensor);

}  // namespace opdock::core
