// The options that an application gives with the provider.
#pragma once

#include <opdock/cpp/plan.hpp>

#include "api.hpp"

namespace opdock::ort {

/// Sets those that are the device's own, and gives the rest as the options of the session's plans.
PlanOptions apply_provider_options(Device device, const OrtSessionOptions* session);

}  // namespace opdock::ort
