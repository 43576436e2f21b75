#pragma once

#include <opdock/plugin.h>

namespace opdock::core {

/// The services that plugins, and the built-in operators, are given.
const od_host* host_table();

}  // namespace opdock::core
