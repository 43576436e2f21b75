// A model's inputs from the files of --input.
#pragma once

#include <opdock/onnx.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace opdock::tools {

/// Each assignment is NAME=FILE, or an .npz file whose arrays have the names of inputs. The tensors
/// are on the model's device, in its dtypes. Notes go to `log`, unless that is null.
NamedValues read_inputs(const Model& model, const std::vector<std::string>& assignments,
                        std::ostream* log);

}  // namespace opdock::tools
