// The ways to make a tensor.
#pragma once

#include <initializer_list>
#include <memory>
#include <opdock/box.hpp>
#include <opdock/cpp/tensor.hpp>
#include <tuple>
#include <vector>

namespace opdock {

/// Row-major, holding garbage.
inline Tensor empty(Ints shape, DType dtype = DType::f32, Device device = {}) {
  return Tensor::adopt(detail::result_of<od_tensor*>(od_tensor_empty, device.raw(), raw(dtype),
                                                     shape.count(), shape.data()));
}

inline Tensor from_bytes(std::span<const std::byte> bytes, Ints shape, DType dtype,
                         Device device = {}) {
  return Tensor::adopt(detail::result_of<od_tensor*>(od_tensor_from_bytes, device.raw(), raw(dtype),
                                                     shape.count(), shape.data(), bytes.data(),
                                                     bytes.size()));
}

namespace detail {

inline Tensor from_values(od_value values, Ints shape, DType dtype, Device device) {
  return Tensor::adopt(result_of<od_tensor*>(od_tensor_from_values, device.raw(), raw(dtype),
                                             shape.count(), shape.data(), values));
}

}  // namespace detail

inline Tensor full(Ints shape, Number auto value, DType dtype = DType::f32, Device device = {}) {
  return detail::from_values(box(value), shape, dtype, device);
}

inline Tensor zeros(Ints shape, DType dtype = DType::f32, Device device = {}) {
  return full(shape, 0, dtype, device);
}

/// The values in row-major order, converted to `dtype`.
template <Element T>
Tensor tensor(const std::vector<T>& values, Ints shape, DType dtype, Device device = {}) {
  if constexpr (!std::is_same_v<T, bool>) {
    if (dtype == dtype_of<T>)
      return from_bytes(std::as_bytes(std::span(values)), shape, dtype, device);
  }
  std::vector<std::conditional_t<std::is_integral_v<T>, int64_t, double>> wide;
  wide.reserve(values.size());
  for (const T value : values) {
    if constexpr (std::is_integral_v<T>) {
      wide.push_back(box(value).as.integer);
    } else {
      wide.push_back(static_cast<std::conditional_t<Half<T>, float, T>>(value));
    }
  }
  return detail::from_values(box(wide), shape, dtype, device);
}

template <Element T>
Tensor tensor(const std::vector<T>& values, Ints shape, Device device = {}) {
  return tensor(values, shape, dtype_of<T>, device);
}

/// Of rank 1.
template <Element T>
Tensor tensor(const std::vector<T>& values, Device device = {}) {
  return tensor(values, {static_cast<int64_t>(values.size())}, device);
}

template <Element T>
Tensor tensor(std::initializer_list<T> values, Ints shape, DType dtype, Device device = {}) {
  return tensor(std::vector<T>(values), shape, dtype, device);
}

template <Element T>
Tensor tensor(std::initializer_list<T> values, Ints shape, Device device = {}) {
  return tensor(std::vector<T>(values), shape, device);
}

template <Element T>
Tensor tensor(std::initializer_list<T> values, DType dtype, Device device = {}) {
  return tensor(values, {static_cast<int64_t>(values.size())}, dtype, device);
}

template <Element T>
Tensor tensor(std::initializer_list<T> values, Device device = {}) {
  return tensor(values, dtype_of<T>, device);
}

/// See od_tensor_create_weight. `fill` writes the std::span<std::byte> that it is given.
template <class Fill>
Tensor weight(Ints shape, DType dtype, Device host, Fill fill) {
  od_weight_filler* filler = [](void* context, void* memory, uint64_t bytes) {
    return catch_as_status(od_status_create, [&] {
      (*static_cast<Fill*>(context))(std::span(static_cast<std::byte*>(memory), bytes));
    });
  };
  return Tensor::adopt(detail::result_of<od_tensor*>(
      od_tensor_create_weight, host.raw(), raw(dtype), shape.count(), shape.data(), filler, &fill));
}

/// The caller's memory, as `wrap` takes it.
struct ExternalMemory {
  const void* memory = nullptr;
  uint64_t offset = 0;
  bool read_only = false;
  /// Kept until nothing uses the memory. Without one, the memory must outlive every such use.
  std::shared_ptr<const void> owner;
  /// See OD_WRAP_MAPPED_FILE.
  bool is_mapped_file = false;
};

/// A tensor over the caller's memory, without a copy. Row-major if `strides` is empty.
inline Tensor wrap(ExternalMemory external, DType dtype, Ints shape, Ints strides, Device device) {
  if (!strides.empty() && strides.size() != shape.size()) {
    throw Error(OD_INVALID_ARGUMENT, "wrap: the shape " + to_string(shape) +
                                         " needs a stride for each axis, not " +
                                         to_string(strides));
  }
  using Owner = std::shared_ptr<const void>;
  auto owner = std::make_unique<Owner>(std::move(external.owner));
  const od_operand layout{.struct_size = sizeof(od_operand),
                          .dtype = raw(dtype),
                          .flags = 0,
                          .rank = shape.count(),
                          .shape = shape.data(),
                          .strides = strides.empty() ? nullptr : strides.data(),
                          .memory = const_cast<void*>(external.memory),
                          .offset = external.offset,
                          .alignment = 0};
  od_deleter* deleter = [](void* context) { delete static_cast<Owner*>(context); };
  const uint32_t flags = (external.read_only ? uint32_t{OD_WRAP_READ_ONLY} : 0) |
                         (external.is_mapped_file ? uint32_t{OD_WRAP_MAPPED_FILE} : 0);
  auto* handle = detail::result_of<od_tensor*>(od_tensor_wrap, device.raw(), &layout, flags,
                                               deleter, owner.get());
  std::ignore = owner.release();  // The deleter has it now.
  return Tensor::adopt(handle);
}

/// Row-major, and read-only if T is const.
template <class T>
  requires Element<std::remove_const_t<T>>
Tensor wrap(T* data, Ints shape, Device device) {
  return wrap({data, 0, std::is_const_v<T>, nullptr}, dtype_of<std::remove_const_t<T>>, shape, {},
              device);
}

}  // namespace opdock
