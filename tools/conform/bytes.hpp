#pragma once

#include <cstddef>
#include <vector>

namespace opdock::conform {

using Bytes = std::vector<std::byte>;

}  // namespace opdock::conform
