#include "aten_call.hpp"

#include <ATen/OpMathType.h>
#include <ATen/native/TypeProperties.h>

#include "devices.hpp"
#include "errors.hpp"
#include "recording.hpp"

namespace opdock::pytorch {

AtenCall::AtenCall(c10::ArrayRef<c10::IValue> arguments, const at::Tensor* target)
    : arguments_(arguments), target_(target) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor()) {
      note_device(argument.toTensor());
    } else if (argument.isTensorList()) {
      for (const c10::IValue& item : argument.toListRef()) note_device(item.toTensor());
    }
  }
  decline_unless(index_ >= 0, "no argument is on an opdock device");
  decline_unless(target == nullptr || target->is_privateuseone(), "the result is on the CPU");
}

void AtenCall::note_device(const at::Tensor& tensor) {
  if (!tensor.defined() || (tensor.is_cpu() && tensor.dim() == 0)) return;
  decline_unless(tensor.is_privateuseone() && (index_ < 0 || index_ == tensor.device().index()),
                 "Expected all tensors to be on the same device");
  index_ = tensor.device().index();
}

Device AtenCall::device() const { return device_at(index_); }

at::ScalarType AtenCall::common_type(std::initializer_list<size_t> positions) const {
  at::native::ResultTypeState state;
  for (const size_t position : positions) {
    const c10::IValue& argument = arguments_[position];
    if (argument.isTensor()) {
      state = at::native::update_result_type_state(argument.toTensor(), state);
    } else if (!argument.isNone()) {
      state = at::native::update_result_type_state(argument.toScalar(), state);
    }
  }
  return at::native::result_type(state);
}

Tensor AtenCall::value(const at::Tensor& tensor) {
  decline_unless(tensor.is_privateuseone(), "Expected all tensors to be on the same device");
  Tensor elements = value_of(tensor);
  memories_.push_back(elements.layout().memory);
  return elements;
}

std::optional<at::Scalar> AtenCall::number(size_t position) const {
  const c10::IValue& argument = arguments_[position];
  // `isScalar` leaves out the integers from 2^63 on.
  if (argument.isScalar() || argument.isUnsigned()) return argument.toScalar();
  if (!argument.isTensor() || !argument.toTensor().is_cpu()) return std::nullopt;
  const at::Tensor& held = argument.toTensor();
  // Python's numbers arrive so, and `item` would dispatch twice.
  if (held.scalar_type() == at::kDouble) return *held.const_data_ptr<double>();
  if (held.scalar_type() == at::kLong) return *held.const_data_ptr<int64_t>();
  return held.item();
}

Argument AtenCall::operand(size_t position, at::ScalarType type) {
  const DType dtype = dtype_for(type);
  if (arguments_[position].isNone()) return {};
  const std::optional<at::Scalar> scalar = number(position);
  if (!scalar) return converted(value(position), dtype);
  decline_unless(!scalar->isComplex(), "opdock has no complex numbers");
  if (is_float(dtype)) return scalar->toDouble();
  if (dtype == DType::boolean) return scalar->toBool();
  decline_unless(dtype != DType::u64, "a call cannot hold every number of u64");
  return scalar->toLong();
}

Tensor AtenCall::finish(at::ScalarType type, Operator op, List<Argument> arguments) {
  const DType dtype = dtype_for(type);
  // An operator of halves may have been widened, and then its result does not fit.
  const auto is_wider = [&](const Argument& each) {
    return each.tensor && is_half(dtype) && each.tensor.dtype() == DType::f32;
  };
  if (target_ != nullptr && target_->scalar_type() == type && target_->numel() > 0 &&
      !is_recording() && std::ranges::none_of(arguments, is_wider)) {
    try {
      Tensor written = run(op, arguments, value_of(*target_), device());
      has_written_target_ = true;
      return written;
    } catch (const Error& error) {
      // The target may have another shape, which an `out=` form changes.
      if (error.code() != OD_INVALID_ARGUMENT) throw;
    }
  }
  const Tensor result = run(op, arguments, {}, is_recording() ? Device() : device());
  // With only numbers for its operands, a call has a dtype of opdock's choice.
  decline_unless(result.dtype() == dtype || result.dtype() == dtype_for(at::toOpMathType(type)),
                 "opdock computes this in another dtype");
  return converted(result, dtype);
}

at::Tensor AtenCall::new_tensor(const Tensor& result, Layouts layouts) const {
  const bool is_shared = std::ranges::find(memories_, result.layout().memory) != memories_.end();
  return tensor_of(result, index_, is_shared ? Layouts::none : layouts);
}

}  // namespace opdock::pytorch
