// Prints or stores the results of a call or a model.
#pragma once

#include <opdock/onnx_value.hpp>
#include <string>
#include <vector>

namespace opdock::tools {

/// Stores the outputs under `folder`; if that is empty, prints a summary of each.
void report_outputs(const std::vector<std::string>& names, const std::vector<ModelValue>& values,
                    const std::string& folder);

}  // namespace opdock::tools
