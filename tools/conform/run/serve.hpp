// A worker's side of the conversation in messages.hpp.
#pragma once

#include <functional>

#include "conform/messages.hpp"

namespace opdock::conform {

/// Takes a progress line, with its newline.
using OnProgress = std::function<void(const std::string&)>;

/// The first request in a process is its setup.
Json answer(const Json& request, const OnProgress& on_progress);

}  // namespace opdock::conform
