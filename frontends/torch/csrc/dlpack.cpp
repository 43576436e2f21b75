// Tensors as DLPack's, and back. Python passes a DLManagedTensorVersioned by its address.
#include <torch/library.h>

#include <bit>
#include <opdock/cpp/interop.hpp>

#include "allocator.hpp"
#include "devices.hpp"
#include "errors.hpp"
#include "values.hpp"

namespace opdock::pytorch {
namespace {

/// The caller takes over the result. `stream` is the driver's number for the current one.
int64_t export_tensor(const at::Tensor& tensor, int64_t stream) {
  return with_torch_errors([&] {
    dlpack::Owned managed = to_dlpack(value_of(tensor), stream);
    if (tensor.numel() > 0) block_of(tensor.storage()).is_shared = true;
    note_write(tensor);
    return std::bit_cast<int64_t>(managed.release());
  });
}

/// Takes over what is at `address`, also if it fails.
at::Tensor import_tensor(int64_t address, c10::Device device) {
  dlpack::Owned managed(std::bit_cast<dlpack::Managed*>(address));
  const c10::DeviceIndex index = index_of(device);
  return with_torch_errors([&] {
    return tensor_sharing(from_dlpack(std::move(managed), device_at(index).members()[0]), index);
  });
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(opdock, library) {
  library.def("export_tensor", &export_tensor);
  library.def("import_tensor", &import_tensor);
}

}  // namespace opdock::pytorch
