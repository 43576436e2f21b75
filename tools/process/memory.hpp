// The memory of this process, as the system sees it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace opdock::tools {

/// `bytes` bytes that are followed by a page which cannot be touched. Null if there is no room.
std::shared_ptr<void> map_before_a_gap(size_t bytes);

/// The heap, and then all that is mapped, which holds what a plugin maps by itself.
std::array<int64_t, 2> bytes_in_use();

/// Asks the heap to keep large blocks that are freed, so that the next use need not fault them in.
void keep_freed_memory();

}  // namespace opdock::tools
