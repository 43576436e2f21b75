// See c/tensor.h.
#pragma once

#include <opdock/c/tensor.h>

#include <cstddef>
#include <opdock/cpp/device.hpp>
#include <opdock/dtype.hpp>
#include <opdock/shape.hpp>
#include <ostream>
#include <span>
#include <string>
#include <vector>

namespace opdock {

/// A reference: copies share their elements. A default-made one is false, and stands for "absent".
class Tensor {
 public:
  Tensor() = default;
  /// Takes over the caller's reference.
  static Tensor adopt(od_tensor* tensor) { return Tensor(Handle(tensor)); }
  /// Adds a reference.
  static Tensor share(od_tensor* tensor) {
    od_tensor_retain(tensor);
    return adopt(tensor);
  }

  explicit operator bool() const { return raw() != nullptr; }
  od_tensor* raw() const { return handle_.get(); }
  /// Hands the reference to the caller.
  od_tensor* detach() { return handle_.detach(); }

  const od_operand& layout() const {
    if (!*this) throw Error(OD_INVALID_ARGUMENT, "the tensor was never given a value");
    return *od_tensor_describe(raw());
  }
  DType dtype() const { return static_cast<DType>(layout().dtype); }
  int64_t rank() const { return layout().rank; }
  Ints shape() const { return {layout().shape, size_t{layout().rank}}; }
  Ints strides() const { return {layout().strides, size_t{layout().rank}}; }
  int64_t element_count() const { return opdock::element_count(shape()); }
  size_t byte_count() const { return static_cast<size_t>(element_count()) * size_of(dtype()); }
  bool is_placeholder() const { return *this && od_tensor_device(raw()) == nullptr; }
  Device device() const { return Device(od_tensor_device(raw())); }

  Tensor to(Device device) const {
    return adopt(detail::result_of<od_tensor*>(od_tensor_to, raw(), device.raw()));
  }
  Tensor view(Ints shape, Ints strides, int64_t offset = 0) const {
    if (shape.size() != strides.size()) {
      throw Error(OD_INVALID_ARGUMENT, "view: the shape " + to_string(shape) +
                                           " needs a stride for each axis, not " +
                                           to_string(strides));
    }
    return adopt(detail::result_of<od_tensor*>(od_tensor_view, raw(), shape.count(), shape.data(),
                                               strides.data(), offset));
  }

  void read(std::span<std::byte> target) const {
    check(od_tensor_read(raw(), target.data(), target.size()));
  }
  void write(std::span<const std::byte> source) const {
    check(od_tensor_write(raw(), source.data(), source.size()));
  }

  /// The elements in row-major order. T must match the dtype.
  template <Element T>
  std::vector<T> values() const {
    if (dtype() != dtype_of<T>) {
      throw Error(OD_INVALID_ARGUMENT, "the tensor holds " + std::string(name_of(dtype())) +
                                           ", not " + std::string(name_of(dtype_of<T>)) +
                                           "; cast it first");
    }
    constexpr bool is_bool = std::is_same_v<T, bool>;
    std::vector<std::conditional_t<is_bool, uint8_t, T>> stored(
        static_cast<size_t>(element_count()));
    read(std::as_writable_bytes(std::span(stored)));
    if constexpr (is_bool) {
      return {stored.begin(), stored.end()};
    } else {
      return stored;
    }
  }

  /// The only element.
  template <Element T>
  T item() const {
    if (element_count() != 1) {
      throw Error(OD_INVALID_ARGUMENT,
                  "item needs one element, but the shape is " + to_string(shape()));
    }
    return values<T>()[0];
  }

  std::string text() const {
    return detail::take_string(detail::result_of<char*>(od_tensor_format, raw()));
  }
  friend std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
    return stream << tensor.text();
  }

 private:
  using Handle = detail::Counted<od_tensor, od_tensor_retain, od_tensor_release>;
  explicit Tensor(Handle handle) : handle_(std::move(handle)) {}

  Handle handle_;
};

namespace detail {

inline std::vector<od_tensor*> handles_of(List<Tensor> tensors) {
  std::vector<od_tensor*> handles;
  handles.reserve(tensors.size());
  for (const Tensor& tensor : tensors) handles.push_back(tensor.raw());
  return handles;
}

/// Lets a C function fill the absent ones of `results` and write to the others.
template <class Fill>
std::vector<Tensor> fill_results(std::vector<Tensor> results, Fill fill) {
  std::vector<od_tensor*> handles = handles_of(results);
  check(fill(handles.data(), static_cast<uint32_t>(handles.size())));
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) results[i] = Tensor::adopt(handles[i]);
  }
  return results;
}

}  // namespace detail
}  // namespace opdock
