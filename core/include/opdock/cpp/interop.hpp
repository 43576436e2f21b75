// See c/interop.h.
#pragma once

#include <opdock/c/interop.h>

#include <memory>
#include <opdock/cpp/tensor.hpp>
#include <tuple>

namespace opdock {
namespace dlpack {

inline constexpr uint32_t major_version = 1;
inline constexpr int32_t cpu = 1;
inline constexpr uint64_t read_only = 1;
inline constexpr uint64_t copied = 2;

/// Laid out as a DLTensor, for programs that lack the header of DLPack 1.x.
struct View {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint8_t dtype_code;
  uint8_t dtype_bits;
  uint16_t dtype_lanes;
  const int64_t* shape;
  const int64_t* strides;  ///< In elements. Null for row-major.
  uint64_t byte_offset;
};

/// Laid out as a DLManagedTensorVersioned.
struct Managed {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(Managed* self);
  uint64_t flags;
  View view;

  static Managed* from(DLManagedTensorVersioned* raw) { return reinterpret_cast<Managed*>(raw); }
  DLManagedTensorVersioned* raw() { return reinterpret_cast<DLManagedTensorVersioned*>(this); }
};

inline void release(Managed* managed) {
  if (managed->deleter != nullptr) managed->deleter(managed);
}

using Owned = detail::Owned<Managed, release>;

}  // namespace dlpack

inline dlpack::Owned to_dlpack(const Tensor& tensor, od_native_stream consumer = 0) {
  return dlpack::Owned(dlpack::Managed::from(
      detail::result_of<DLManagedTensorVersioned*>(od_tensor_to_dlpack, tensor.raw(), consumer)));
}

inline Tensor from_dlpack(dlpack::Owned managed, Device device = {}, uint32_t flags = 0) {
  auto* handle = detail::result_of<od_tensor*>(od_tensor_from_dlpack, device.raw(),
                                               managed ? managed->raw() : nullptr, flags);
  std::ignore = managed.release();  // The tensor has it now.
  return Tensor::adopt(handle);
}

}  // namespace opdock
