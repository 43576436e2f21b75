// Calls that run at once.
//
// The first call with a signature lowers it to a Program. The calling thread keeps that, with its
// Frame, so a later call takes no lock and allocates nothing but its outputs and temporaries.
#pragma once

#include <span>

#include "calls/request.hpp"
#include "program/program.hpp"
#include "tensor/tensor.hpp"

namespace opdock::core {

/// Runs the call, or records it if a placeholder takes part.
void dispatch(const Request& request);
/// Either makes a call in its own way, or does nothing and gives false.
using Interceptor = bool(const Request& request);
/// As `dispatch`, but a call that may read bools is first offered to `on_bools`. Whether it does is
/// part of its cached program, so other calls pay nothing.
void dispatch_intercepted(const Request& request, Interceptor* on_bools);
std::vector<Decision> explain(const Request& request);
/// Drops the programs that the calling thread keeps for calls on `device`, and what is cached of
/// the work that went into programs.
void forget_calls(const Device& device);

}  // namespace opdock::core
