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

struct StringArray {
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  /// In UTF-8, for NumPy's dtype U. Those of its dtype S are as they are.
  std::vector<std::string> elements;
};

/// The same three for strings. Those that are written are UTF-8, in row-major order.
StringArray parse_npy_strings(std::string content);
StringArray read_npy_strings(const Path& path);
std::string to_npy(const std::vector<std::string>& elements, Ints shape);

}  // namespace opdock::tools
