// Inputs for the subcommands that measure a model, to which its results do not matter.
#pragma once

#include <opdock/onnx.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace opdock::tools {

/// Adds each input that the model needs and `inputs` lacks, and names it in `log` if there is one.
/// `shapes` are such as NAME=1x128; without one, free extents are 1. The values are the same in
/// every run.
void make_up_inputs(const Model& model, const std::vector<std::string>& shapes, NamedValues& inputs,
                    std::ostream* log);

}  // namespace opdock::tools
