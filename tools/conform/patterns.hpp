// How a user names cases.
#pragma once

#include <string>

namespace opdock::conform {

/// `*` stands for any text, slashes included, `?` for any letter, and `[a-cx]` or `[!a-cx]` for one
/// of a set. A pattern also names every case below it.
bool matches(const std::string& pattern, const std::string& id);

}  // namespace opdock::conform
