// What the subcommands print and store.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <opdock/cpp/tensor.hpp>
#include <string>
#include <vector>

namespace opdock::tools {

using Json = nlohmann::ordered_json;

/// The `version` of every JSON document that the command writes.
inline constexpr int report_version = 1;

using Table = std::vector<std::vector<std::string>>;
void print_table(const Table& rows);

/// Stores the outputs under `folder`; if that is empty, prints a summary of each.
void report_outputs(const std::vector<std::string>& names, const std::vector<Tensor>& tensors,
                    const std::string& folder);

}  // namespace opdock::tools
