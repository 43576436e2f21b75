// Handles, and how a child learns of those that it inherits.
#pragma once

#include <windows.h>

#include <memory>

namespace opdock::tools {

struct CloseOwned {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using OwnedHandle = std::unique_ptr<void, CloseOwned>;

/// Holds a child's ends of the channel, as two numbers: for reading, and for writing.
inline constexpr const char* channel_variable = "OPDOCK_CHANNEL";

}  // namespace opdock::tools
