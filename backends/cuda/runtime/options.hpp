// The options of a card. They concern NVIDIA's libraries, which read them from the Device.
#pragma once

#include <opdock/plugin.h>

#include <span>

namespace opdock::gpu {

std::span<const od_device_option* const> library_options();
od_status* set_option(od_device_handle device, const char* name, const char* value);

}  // namespace opdock::gpu
