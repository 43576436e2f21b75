#include "tensors.hpp"

#include <opdock/cpp/call.hpp>
#include <opdock/cpp/factories.hpp>

#include "device_memory.hpp"

namespace opdock::ort {

std::optional<DType> dtype_of_element(ONNXTensorElementDataType element) {
  switch (element) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL: return DType::boolean;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8: return DType::i8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16: return DType::i16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return DType::i32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return DType::i64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return DType::u8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16: return DType::u16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32: return DType::u32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64: return DType::u64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return DType::f16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return DType::bf16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return DType::f32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return DType::f64;
    default: return {};
  }
}

TensorView::TensorView(const OrtValue* value) {
  const int64_t* extents = nullptr;
  size_t rank = 0;
  check(api().GetTensorElementTypeAndShapeDataReference(value, &element, &extents, &rank));
  shape = {extents, rank};
  const auto* data = static_cast<const std::byte*>(get<const void*>(api().GetTensorData, value));
  bytes = {const_cast<std::byte*>(data), get<size_t>(api().GetTensorSizeInBytes, value)};
  is_on_device = !is_host_memory(ep_api().Value_GetMemoryDevice(value));
}

Tensor tensor_of(const OrtValue* value, Device host) {
  const TensorView view(value);
  const std::optional<DType> own_dtype = dtype_of_element(view.element);
  const DType dtype = own_dtype.value_or(DType::u8);
  const int64_t byte_count = std::ssize(view.bytes);
  const Ints shape = own_dtype ? view.shape : Ints(&byte_count, 1);
  if (view.bytes.empty()) return empty(shape, dtype, host);
  if (view.is_on_device) return tensor_at(view.bytes, dtype, shape);
  // Only an input or an initializer can lie so, in a caller's buffer or in a file.
  if (reinterpret_cast<uintptr_t>(view.bytes.data()) % size_of(dtype) != 0)
    return from_bytes(view.bytes, shape, dtype, host);
  return wrap({.memory = view.bytes.data()}, dtype, shape, {}, host);
}

void copy_into(const Tensor& target, const Tensor& source) {
  if (target.element_count() == 0) return;
  Operator("copy")({source.to(target.device())}, {target});
}

}  // namespace opdock::ort
