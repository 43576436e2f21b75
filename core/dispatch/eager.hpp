// Calls that run at once.
//
// The first call with a signature lowers it to a Program. The calling thread keeps that, with its
// Frame, so a later call takes no lock and allocates nothing but its outputs and temporaries.
#pragma once

#include <span>

#include "dispatch/program.hpp"
#include "tensor/tensor.hpp"

namespace opdock::core {

/// See od_call. `threads` and `fallback` have been resolved.
struct Request {
  const Operator& op;
  Device* device;
  std::span<const od_value> args;
  std::span<od_tensor*> results;
  uint32_t threads;
  od_fallback fallback;
};

/// Runs the call, or records it if a placeholder takes part.
void dispatch(const Request& request);
std::vector<Decision> explain(const Request& request);

}  // namespace opdock::core
