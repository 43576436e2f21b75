// What fused_matmul and fused_conv share. Both take a, b, the bias and the addend first, in that
// order, and have the same activations.
#pragma once

#include <optional>

#include "kernels/elementwise/map.hpp"
#include "kernels/product/product.hpp"

namespace opdock::gpu {

/// For a portable kernel, which reads the addend at the output's offsets. So this asks for a copy
/// of an addend that has other strides than `out_strides`, and declines.
Epilogue fused_epilogue(const sdk::Invocation& call, sdk::Preparation& preparation,
                        Ints out_strides, Activation activation);

/// Given a library's kernel of gemm or conv, which must outlive it, the kernel of the fused
/// operator: the library's product, and then one pass over it.
std::optional<od_kernel> fused_through(const od_kernel& library);

/// Its arguments: the sum, the bias, the addend, whether each of the last two counts, and the
/// activation.
Mapper finishing_mapper(DType dtype);

}  // namespace opdock::gpu
