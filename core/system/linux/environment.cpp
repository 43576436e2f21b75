#include "system/environment.hpp"

#include <cstdlib>

namespace opdock::core {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace opdock::core
