// What the fused products share. Each takes a, b, the bias and the addend first, in that order, and
// all have the same activations.
#pragma once

#include <vector>

#include "kernels/elementwise/map.hpp"
#include "kernels/product/product.hpp"

namespace opdock::gpu {

/// For a portable kernel, which reads the addend at the output's offsets. So this asks for a copy
/// of an addend that has other strides than `out_strides`, and declines.
Epilogue fused_epilogue(const sdk::Invocation& call, sdk::Preparation& preparation,
                        Ints out_strides, Activation activation);

/// A library's kernel, which must outlive the result, with launches around it for what it cannot
/// do. One of conv gets its weight in the format of x, and a pass adds a bias that it declines. One
/// of fused_matmul gets no activation, and a pass adds that and the terms that it declines.
od_kernel completed(const od_kernel& library);

/// Given a library's kernel of conv, which must outlive them, the kernels of its fused operators:
/// the library's product, and then the epilogue as a pass over it.
std::vector<od_kernel> fused_through(const od_kernel& library);

/// Computes activation((sum + bias) * scale + addend). Its arguments are those four tensors,
/// whether each of the last three counts, and the activation.
Mapper finishing_mapper(DType dtype);

}  // namespace opdock::gpu
