// The device's memory. On Linux, large blocks lie side by side in huge pages: weights then take one
// fault for 2 MiB instead of 512, and a run through them hardly misses the TLB. While huge
// pages are slow to come by, small ones are taken, many in one call.
#pragma once

#include <opdock/plugin.h>

namespace opdock::cpu {

/// od_plugin's `allocate` and `free`.
od_status* allocate_block(od_device_handle device, uint64_t bytes, od_memory* memory);
void free_block(od_device_handle device, od_memory memory);

}  // namespace opdock::cpu
