// Devices and tensors in DLPack's terms. c/interop.h states the contracts.
#pragma once

#include <opdock/cpp/interop.hpp>

#include "tensor/tensor.hpp"

namespace opdock::core {

struct DlpackDevice {
  int32_t type;
  int32_t id;
};

DlpackDevice dlpack_device_of(const Device& device);
Device& device_for(DlpackDevice wanted);

dlpack::Managed* export_tensor(Tensor& tensor, od_native_stream consumer);
/// `device` may be null.
TensorRef import_tensor(dlpack::Managed& managed, Device* device, bool may_copy);

}  // namespace opdock::core
