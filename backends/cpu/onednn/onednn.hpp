// Which oneDNN the backend has.
#pragma once

#include <string>

namespace opdock::cpu::onednn {

/// Of the library that is loaded, such as "oneDNN 2.6.3".
std::string version();

}  // namespace opdock::cpu::onednn
