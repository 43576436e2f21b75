#pragma once

namespace opdock::tools {

/// Where a child finds its end of the channel.
inline constexpr int child_descriptor = 3;

}  // namespace opdock::tools
