// What the subcommands share in their reports.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace opdock::tools {

using Json = nlohmann::ordered_json;

/// The `version` of every JSON document that the command writes.
inline constexpr int report_version = 1;

using Table = std::vector<std::vector<std::string>>;
void print_table(const Table& rows);

}  // namespace opdock::tools
