// Numbers of any width, packed into a stream of bits.
#pragma once

#include <opdock/cpp/tensor.hpp>

namespace opdock::onnx {

/// Each row of the matrix x is a stream of bits, with `from` of them in each element and the lowest
/// first. This cuts the first `count` numbers of `to` bits from it, and reads zeros beyond its end.
/// The result has the narrowest unsigned dtype that holds those. Both widths are from 1 to 63.
Tensor regroup_bits(const Tensor& x, int from, int to, int64_t count);

}  // namespace opdock::onnx
