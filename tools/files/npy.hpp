// NumPy's .npy files: versions 1 to 3, either byte order, C or Fortran order.
#pragma once

#include <opdock/cpp/tensor.hpp>

#include "files/path.hpp"

namespace opdock::tools {

/// It may change `bytes`. Its errors name no file.
Tensor parse_npy(std::span<char> bytes, Device device);
Tensor read_npy(const Path& path, Device device);
/// NumPy has no bf16, so that is written as f32, which holds it exactly.
std::string to_npy(const Tensor& tensor);

}  // namespace opdock::tools
