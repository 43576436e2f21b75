// Note [Recorded storages]
// While a plan is recorded, new tensors get no memory. Their block holds one value, usually a
// placeholder, whose elements in row-major order are the storage's. Reading a strided tensor
// records the views that pick its elements, and writing to one replaces the value. So every
// lowering, PyTorch's decompositions and its composite kernels record a plan just as they are.
#pragma once

#include <ATen/core/Tensor.h>

#include "allocator.hpp"

namespace opdock::pytorch {

Tensor read_recorded(const Block& block, const at::Tensor& tensor);
/// `value` has the dtype and the shape of `tensor`.
void write_recorded(Block& block, const at::Tensor& tensor, const Tensor& value);

/// Whether `read_recorded` gives a view with the tensor's own strides, and no copy.
bool is_read_in_place(const at::Tensor& tensor);

}  // namespace opdock::pytorch
