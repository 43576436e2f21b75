// Making, viewing and resizing tensors. None of this touches an element.
#include <ATen/EmptyTensor.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "allocator.hpp"
#include "devices.hpp"

namespace opdock::pytorch {
namespace {

constexpr c10::DispatchKeySet device_keys(c10::DispatchKey::PrivateUse1);

c10::Device device_for_factory(std::optional<at::Layout> layout, std::optional<c10::Device> device,
                               std::optional<bool> pin_memory) {
  TORCH_CHECK_NOT_IMPLEMENTED(layout.value_or(at::kStrided) == at::kStrided,
                              "an opdock device holds only strided tensors");
  TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
  return {device_type, index_of(device.value_or(device_type))};
}

at::Tensor empty_tensor(c10::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                        std::optional<at::Layout> layout, std::optional<c10::Device> device,
                        std::optional<bool> pin_memory, std::optional<c10::MemoryFormat> format) {
  const c10::DeviceGuard guard(device_for_factory(layout, device, pin_memory));
  return at::detail::empty_generic(sizes, &device_allocator(), device_keys,
                                   c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided_tensor(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                                std::optional<at::ScalarType> dtype,
                                std::optional<at::Layout> layout, std::optional<c10::Device> device,
                                std::optional<bool> pin_memory) {
  const c10::DeviceGuard guard(device_for_factory(layout, device, pin_memory));
  return at::detail::empty_strided_generic(sizes, strides, &device_allocator(), device_keys,
                                           c10::dtype_or_default(dtype));
}

/// For operators whose CPU kernel reads and changes only sizes, strides and storages.
void use_cpu_kernel(const c10::OperatorHandle& op, c10::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
}

/// The CPU's kernels would grow a storage with memcpy, so it is grown before they see it.
void reserve(const c10::Storage& storage, const at::Tensor& tensor, int64_t offset,
             c10::IntArrayRef sizes, c10::IntArrayRef strides) {
  at::detail::check_size_nonnegative(sizes);
  TORCH_CHECK(offset >= 0, "Tensor: invalid storage offset ", offset);
  if (c10::multiply_integers(sizes) == 0) return;
  const size_t bytes =
      strides.empty() ? at::detail::computeStorageNbytesContiguous(sizes, tensor.itemsize(), offset)
                      : at::detail::computeStorageNbytes(sizes, strides, tensor.itemsize(), offset);
  if (bytes > storage.nbytes()) resize_storage(storage, bytes);
}

/// resize_(self, size, memory_format)
void resize_tensor(const c10::OperatorHandle& op, c10::Stack* stack) {
  const auto arguments = torch::jit::last(*stack, 3);
  const at::Tensor& self = arguments[0].toTensor();
  const at::DimVector sizes = arguments[1].toDimVector();
  if (self.sizes() != c10::IntArrayRef(sizes) || self.is_contiguous())
    reserve(self.storage(), self, self.storage_offset(), sizes, {});
  use_cpu_kernel(op, stack);
}

/// set_(self, source, storage_offset, size, stride)
void set_storage(const c10::OperatorHandle& op, c10::Stack* stack) {
  const auto arguments = torch::jit::last(*stack, 5);
  const at::Tensor& self = arguments[0].toTensor();
  const c10::Storage storage = arguments[1].toStorage();
  if (storage.device() == self.device()) {
    reserve(storage, self, arguments[2].toInt(), arguments[3].toDimVector(),
            arguments[4].toDimVector());
  }
  use_cpu_kernel(op, stack);
}

/// Lets `Module.to` move a parameter in place. It would else make a new one, and so untie weights.
bool has_compatible_shallow_copy_type(const at::Tensor& self, const at::Tensor& from) {
  const auto is_plain = [](const at::Tensor& tensor) {
    return tensor.key_set().has(c10::DispatchKey::Dense) &&
           (tensor.is_cpu() || tensor.is_privateuseone());
  };
  return is_plain(self) && is_plain(from);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using torch::CppFunction;
  library.impl("empty.memory_format", TORCH_FN(empty_tensor));
  library.impl("empty_strided", TORCH_FN(empty_strided_tensor));
  library.impl("_has_compatible_shallow_copy_type", TORCH_FN(has_compatible_shallow_copy_type));
  library.impl("resize_", CppFunction::makeFromBoxedFunction<resize_tensor>());
  library.impl("set_.source_Storage_storage_offset",
               CppFunction::makeFromBoxedFunction<set_storage>());
  // The commonest views skip the boxing of their arguments, which would take as long as they do.
  library.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  library.impl("view", TORCH_FN(at::native::view));
  library.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
  for (const char* name : {"unfold", "view_as_real", "view_as_complex", "is_set_to",
                           "set_.source_Storage", "set_.source_Tensor"})
    library.impl(name, CppFunction::makeFromBoxedFunction<use_cpu_kernel>());
}

}  // namespace opdock::pytorch
