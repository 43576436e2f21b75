// From what a user writes, such as "cuda:1,cpu" or "auto", to a device.
#pragma once

#include <string_view>
#include <vector>

#include "device/device.hpp"

namespace opdock::core {

/// See od_device_open.
Device& choose_device(std::string_view choice);
/// Chosen once, on first success.
Device& default_device();

inline Device& device_or_default(od_device* device) {
  return device != nullptr ? *static_cast<Device*>(device) : default_device();
}

/// The devices that can stand for the host, best first. Loads every plugin.
std::vector<Device*> host_devices();

}  // namespace opdock::core
