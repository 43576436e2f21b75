// The system's loader of shared libraries.
#pragma once

#include <string>

namespace opdock::core {

using LibraryFunction = void();

/// Loads a library for good, since its initialisers may leave threads or exit handlers. Gives null
/// if it does not export `name`. Throws an Error with the cause if it does not load.
LibraryFunction* load_function(const std::string& path, const char* name);

}  // namespace opdock::core
