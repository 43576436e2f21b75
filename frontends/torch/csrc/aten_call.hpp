// One call of a PyTorch operator, while a lowering turns it into calls of opdock's.
#pragma once

#include <ATen/core/ivalue.h>

#include "calls.hpp"
#include "values.hpp"

namespace opdock::pytorch {

class AtenCall {
 public:
  /// `target` is the tensor that an in-place or `out=` form writes to, or null. Declines tensors of
  /// several devices, but for CPU tensors that stand for numbers.
  AtenCall(c10::ArrayRef<c10::IValue> arguments, const at::Tensor* target);

  const c10::IValue& operator[](size_t position) const { return arguments_[position]; }
  const at::Tensor& tensor(size_t position) const { return arguments_[position].toTensor(); }
  Device device() const;

  /// PyTorch's common dtype of the tensors and numbers at these positions.
  at::ScalarType common_type(std::initializer_list<size_t> positions) const;

  /// A tensor's elements, in its own dtype.
  Tensor value(const at::Tensor& tensor);
  Tensor value(size_t position) { return value(tensor(position)); }
  /// The number at a position, which may be a CPU tensor without axes; else nothing.
  std::optional<at::Scalar> number(size_t position) const;
  /// A tensor converted to `type`, a number of its category, or nothing for None.
  Argument operand(size_t position, at::ScalarType type);

  /// Makes the last call of a lowering, straight into the target where that fits. The result is
  /// rounded to `type` if it was computed in a wider float.
  Tensor finish(at::ScalarType type, Operator op, List<Argument> arguments);
  template <Name name, class... Arguments>
  Tensor finish(at::ScalarType type, const Arguments&... arguments) {
    return finish(type, operator_named<name>(), {Argument(arguments)...});
  }
  bool has_written_target() const { return has_written_target_; }

  /// A new tensor with the elements of `result`.
  at::Tensor new_tensor(const Tensor& result, Layouts layouts) const;

 private:
  void note_device(const at::Tensor& tensor);

  c10::ArrayRef<c10::IValue> arguments_;
  const at::Tensor* target_;
  c10::DeviceIndex index_ = -1;
  bool has_written_target_ = false;
  /// Of the arguments, which a result must not share.
  c10::SmallVector<od_memory, 8> memories_;
};

}  // namespace opdock::pytorch
