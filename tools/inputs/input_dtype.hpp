// Brings an input to the dtype that the model declares for it.
#pragma once

#include <opdock/cpp/tensor.hpp>
#include <ostream>
#include <string>

namespace opdock::tools {

/// No value may change, but f64 is rounded to f32, with a note to `log` unless that is null.
/// Otherwise the error names the first element that would.
Tensor convert_input(const Tensor& input, DType wanted, const std::string& name, std::ostream* log);

}  // namespace opdock::tools
