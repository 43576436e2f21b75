#include "values.hpp"

#include <ATen/EmptyTensor.h>
#include <opdock/c/tensor.h>

#include <array>

#include "allocator.hpp"
#include "calls.hpp"
#include "devices.hpp"
#include "errors.hpp"
#include "recorded_storage.hpp"
#include "recording.hpp"

namespace opdock::pytorch {
namespace {

constexpr std::array<std::pair<at::ScalarType, DType>, 13> common_dtypes{{
    {at::kFloat, DType::f32},
    {at::kLong, DType::i64},
    {at::kBool, DType::boolean},
    {at::kBFloat16, DType::bf16},
    {at::kHalf, DType::f16},
    {at::kDouble, DType::f64},
    {at::kInt, DType::i32},
    {at::kShort, DType::i16},
    {at::kChar, DType::i8},
    {at::kByte, DType::u8},
    {at::kUInt16, DType::u16},
    {at::kUInt32, DType::u32},
    {at::kUInt64, DType::u64},
}};

at::Tensor row_major_tensor_over(Block block, DType dtype, Ints shape) {
  const size_t bytes = block.bytes;
  c10::DataPtr pointer =
      bytes == 0 ? c10::DataPtr(nullptr, {device_type, block.index}) : pointer_to(std::move(block));
  c10::Storage storage(c10::Storage::use_byte_size_t(), bytes, std::move(pointer),
                       &device_allocator(), /*resizable=*/true);
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
      c10::scalarTypeToTypeMeta(scalar_type_for(dtype)));
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes_of(shape));
  return tensor;
}

}  // namespace

std::optional<DType> find_dtype(at::ScalarType type) {
  for (const auto& [theirs, ours] : common_dtypes) {
    if (theirs == type) return ours;
  }
  return std::nullopt;
}

DType dtype_for(at::ScalarType type) {
  if (const std::optional<DType> dtype = find_dtype(type)) return *dtype;
  throw Error(OD_DECLINED, std::string("opdock has no dtype for ") + c10::toString(type));
}

at::ScalarType scalar_type_for(DType dtype) {
  for (const auto& [theirs, ours] : common_dtypes) {
    if (ours == dtype) return theirs;
  }
  throw Error(OD_DECLINED, "PyTorch has no dtype for " + std::string(name_of(dtype)));
}

Tensor reinterpret(const Tensor& base, DType dtype, Ints shape, Ints strides,
                   uint64_t byte_offset) {
  return Tensor::adopt(detail::result_of<od_tensor*>(od_tensor_reinterpret, base.raw(), raw(dtype),
                                                     shape.count(), shape.data(), strides.data(),
                                                     byte_offset));
}

Tensor value_of(const at::Tensor& tensor) {
  const DType dtype = dtype_for(tensor.scalar_type());
  const Ints shape = ints(tensor.sizes());
  if (tensor.numel() == 0) return empty(shape, dtype, device_at(tensor.device().index()));
  const Block& block = block_of(tensor.storage());
  if (block.is_recorded) return read_recorded(block, tensor);
  const Ints strides = ints(tensor.strides());
  const Tensor& all = block.elements;
  const int64_t offset = tensor.storage_offset();
  if (offset == 0 && all.dtype() == dtype && all.shape() == shape && all.strides() == strides)
    return all;
  return reinterpret(all, dtype, shape, strides, offset * size_of(dtype));
}

Tensor wrap_host_tensor(const at::Tensor& tensor, Device device) {
  const DType dtype = dtype_for(tensor.scalar_type());
  if (tensor.numel() == 0) return empty(ints(tensor.sizes()), dtype, device.host());
  const ExternalMemory memory{.memory = tensor.const_data_ptr(),
                              .owner = std::make_shared<c10::Storage>(tensor.storage())};
  return wrap(memory, dtype, ints(tensor.sizes()), ints(tensor.strides()), device.host());
}

void store(const at::Tensor& target, const Tensor& value) {
  if (target.numel() == 0) return;
  const Tensor elements = expanded(value, ints(target.sizes()));
  Block& block = block_of(target.storage());
  if (block.is_recorded) return write_recorded(block, target, elements);
  decline_unless(!is_recording(), "a plan cannot write to a tensor from outside it");
  call_into<"copy">(value_of(target), elements);
}

at::Tensor tensor_of(const Tensor& value, c10::DeviceIndex index, Layouts layouts) {
  const size_t bytes = value.byte_count();
  const auto over = [&](Block block) {
    return row_major_tensor_over(std::move(block), value.dtype(), value.shape());
  };
  if (is_recording() || bytes == 0) return over({value, bytes, index, true});

  if (layouts != Layouts::none && value.layout().offset == 0) {
    if (is_row_major(value.shape(), value.strides())) return over({value, bytes, index});
    if (layouts == Layouts::dense) {
      at::Tensor tensor = over({value, bytes, index});
      tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes_of(value.shape()),
                                                          sizes_of(value.strides()));
      if (tensor.is_non_overlapping_and_dense()) return tensor;
    }
  }
  return over({call<"copy">(value), bytes, index});
}

at::Tensor tensor_sharing(const Tensor& value, c10::DeviceIndex index) {
  const c10::IntArrayRef sizes = sizes_of(value.shape());
  const c10::IntArrayRef strides = sizes_of(value.strides());
  const size_t bytes = at::detail::computeStorageNbytes(sizes, strides, size_of(value.dtype()));
  at::Tensor tensor =
      row_major_tensor_over({value, bytes, index, false, true}, value.dtype(), value.shape());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
  // Growing it would end the sharing in silence.
  tensor.storage().unsafeGetStorageImpl()->set_resizable(false);
  return tensor;
}

}  // namespace opdock::pytorch
