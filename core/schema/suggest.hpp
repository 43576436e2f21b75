// The tail of an error about an unknown name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opdock::schema {

/// "; did you mean 'add'?", or nothing if no known name is near.
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

/// The suggestion, and then "(known: a, b)".
std::string suggestion_and_list(std::string_view name, const std::vector<std::string>& known);

}  // namespace opdock::schema
