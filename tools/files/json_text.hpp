// JSON as text that ends with a newline. Bytes that are not UTF-8, as a plugin or a model may
// supply, are replaced.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace opdock::tools {

inline std::string to_text(const nlohmann::ordered_json& json, int indent = 2) {
  return json.dump(indent, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

inline std::string to_line(const nlohmann::ordered_json& json) { return to_text(json, -1); }

}  // namespace opdock::tools
