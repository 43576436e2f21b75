// Which opdock device stands behind each index of PyTorch's device type "opdock".
#pragma once

#include <c10/core/Device.h>

#include <opdock/cpp/device.hpp>

namespace opdock::pytorch {

inline constexpr c10::DeviceType device_type = c10::DeviceType::PrivateUse1;

/// Autograd starts a thread for each index in its first backward pass, and none later. So it is
/// told of all indices that devices may ever get.
inline constexpr c10::DeviceIndex max_devices = 16;

/// Index 0 opens the default device, if none has been opened yet.
Device device_at(c10::DeviceIndex index);
bool is_open(c10::DeviceIndex index);
/// Whether PyTorch may read and write the device's memory at any time.
bool is_host(c10::DeviceIndex index);

/// The calling thread's own.
c10::DeviceIndex& current_index();
/// The current index for a device without one.
c10::DeviceIndex index_of(c10::Device device);

}  // namespace opdock::pytorch
