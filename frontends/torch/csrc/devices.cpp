#include "devices.hpp"

#include <torch/library.h>

#include <array>
#include <atomic>
#include <mutex>

#include "errors.hpp"

namespace opdock::pytorch {
namespace {

struct OpenDevice {
  Device device;
  bool is_host = false;
};

/// An entry is complete before the count includes it, so readers take no lock.
std::array<OpenDevice, max_devices> open_devices;
std::atomic<int64_t> open_count = 0;
std::mutex opening;

int64_t open_device(const std::string& choice) {
  const Device device = with_torch_errors([&] { return Device(choice); });
  const std::lock_guard lock(opening);
  for (int64_t index = 0; index < open_count; ++index) {
    if (open_devices[index].device == device) return index;
  }
  TORCH_CHECK(open_count < max_devices, "a process can use ", int{max_devices},
              " opdock devices with PyTorch, and ", device.name(), " would be one more");
  open_devices[open_count] = {device, device.host() == device.members()[0]};
  return open_count++;
}

const OpenDevice& open_device_at(c10::DeviceIndex index) {
  if (index == 0 && open_count == 0) open_device("");
  TORCH_CHECK(is_open(index), "opdock:", int{index},
              " is no device yet; opdock_torch.device(name) gives a device its index");
  return open_devices[index];
}

c10::DeviceIndex checked_index(int64_t index) {
  TORCH_CHECK(index >= 0 && index < max_devices, index, " is no index of an opdock device");
  return static_cast<c10::DeviceIndex>(index);
}

}  // namespace

Device device_at(c10::DeviceIndex index) { return open_device_at(index).device; }

bool is_open(c10::DeviceIndex index) { return index >= 0 && index < open_count; }

bool is_host(c10::DeviceIndex index) { return open_device_at(index).is_host; }

c10::DeviceIndex& current_index() {
  thread_local c10::DeviceIndex index = 0;
  return index;
}

c10::DeviceIndex index_of(c10::Device device) {
  return device.has_index() ? checked_index(device.index()) : current_index();
}

TORCH_LIBRARY_FRAGMENT(opdock, library) {
  library.def("open_device", &open_device);
  library.def("open_count", []() -> int64_t { return open_count; });
  library.def("is_host", [](int64_t index) { return is_host(checked_index(index)); });
  library.def("max_devices", []() -> int64_t { return max_devices; });
  library.def("device_name", [](int64_t index) { return device_at(checked_index(index)).name(); });
}

}  // namespace opdock::pytorch
