// The execution provider of one session: it claims partitions, and compiles them.
#pragma once

#include <opdock/cpp/device.hpp>

#include "api.hpp"

namespace opdock::ort {

/// Reads the provider's options among those of the session. `logger` must outlive it.
OrtEp* create_provider(Device device, const OrtSessionOptions* options, const OrtLogger* logger);
void release_provider(OrtEp* provider) noexcept;

}  // namespace opdock::ort
