// PyTorch's tensors as opdock's, which this bridge calls values, and back.
#pragma once

#include <ATen/core/Tensor.h>

#include <opdock/cpp/factories.hpp>
#include <optional>

namespace opdock::pytorch {

inline Ints ints(c10::IntArrayRef list) { return {list.data(), list.size()}; }
inline c10::IntArrayRef sizes_of(Ints list) { return {list.data(), list.size()}; }

/// Nothing for a dtype that opdock lacks, such as a complex one.
std::optional<DType> find_dtype(at::ScalarType type);
/// Declines such a dtype.
DType dtype_for(at::ScalarType type);
at::ScalarType scalar_type_for(DType dtype);

Tensor reinterpret(const Tensor& base, DType dtype, Ints shape, Ints strides, uint64_t byte_offset);

/// The elements of a tensor on an opdock device. It is a view of them, unless they are recorded.
Tensor value_of(const at::Tensor& tensor);
/// A view of a CPU tensor's memory, on the host beside `device`. It keeps that memory alive.
Tensor wrap_host_tensor(const at::Tensor& tensor, Device device);

/// Writes `value` to the elements of `target`, whose dtype it has and to whose shape it broadcasts.
void store(const at::Tensor& target, const Tensor& value);

/// The layouts that a new tensor may take over from a value.
enum class Layouts : uint8_t {
  none,  ///< The value may share memory with another tensor, so it is copied.
  row_major,
  dense
};
/// A tensor with a storage of its own. Where it cannot take over the value, it is row-major.
at::Tensor tensor_of(const Tensor& value, c10::DeviceIndex index, Layouts layouts);
/// A tensor over memory that another library has too, in the layout that it has there.
at::Tensor tensor_sharing(const Tensor& value, c10::DeviceIndex index);

}  // namespace opdock::pytorch
