// Turns the bools of other libraries into those that kernels take.
//
// Note [Shared bools]
// Kernels rely on a bool being the byte 0 or 1. NumPy and Pillow take any other byte for true as
// well, and whoever shares a tensor's memory can store one at any time. So such a tensor is looked
// at each time that it is read, here at the boundary, and a normalized copy stands in for it.
#pragma once

#include "eager/eager.hpp"

namespace opdock::core {

/// Whether it is a tensor of bools in memory that others can write to. It may be null.
inline bool has_shared_bools(const od_tensor* handle) {
  const auto* tensor = static_cast<const Tensor*>(handle);
  return tensor != nullptr && tensor->operand().dtype == OD_BOOL && !tensor->is_placeholder() &&
         tensor->storage()->is_shared();
}

/// The tensor itself, or a copy if it may hold a bool that is neither 0 nor 1.
TensorRef with_normalized_bools(Tensor& tensor);

/// The inputs of a call or a plan, each replaced by `with_normalized_bools`.
class NormalizedInputs {
 public:
  explicit NormalizedInputs(std::span<od_tensor* const> tensors);

  std::span<od_tensor* const> tensors() const { return copies_.empty() ? given_ : replaced_; }

 private:
  std::span<od_tensor* const> given_;
  std::vector<od_tensor*> replaced_;
  std::vector<TensorRef> copies_;
};

/// The `Interceptor` that makes a call on shared bools with normalized copies of them.
bool dispatch_with_normalized_bools(const Request& request);

}  // namespace opdock::core
