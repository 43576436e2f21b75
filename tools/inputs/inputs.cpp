#include "inputs/inputs.hpp"

#include <fmt/core.h>

#include "files/npz.hpp"
#include "inputs/input_dtype.hpp"
#include "inputs/tensor_file.hpp"
#include "inputs/usage_error.hpp"

namespace opdock::tools {
namespace {

/// Where the '=' of NAME=FILE is; npos for an archive of several inputs.
size_t find_equals(const Model& model, const std::string& assignment) {
  // A name and a path may both hold '=', so the model's own names decide where to split.
  size_t longest = 0;
  for (const od_model_port* port : model.inputs()) {
    const std::string name = port->name;
    if (assignment.starts_with(name + "=")) longest = std::max(longest, name.size());
  }
  if (longest != 0) return longest;
  const size_t first = assignment.find('=');
  std::error_code ignored;
  if (is_npz(assignment) &&
      (first == std::string::npos || std::filesystem::exists(Path(assignment), ignored)))
    return std::string::npos;
  if (first == std::string::npos) {
    throw UsageError(
        fmt::format("--input {}: wanted NAME=FILE.npy, NAME=FILE.pb or FILE.npz", assignment));
  }
  return first;
}

std::string_view code_type_for(const Model& model, const std::string& name) {
  for (const od_model_port* port : model.inputs()) {
    if (name == port->name) return port->code_type;
  }
  return "";
}

}  // namespace

NamedTensors read_inputs(const Model& model, const std::vector<std::string>& assignments,
                         std::ostream* log) {
  NamedTensors inputs;
  const auto add = [&](const std::string& name, const Tensor& tensor) {
    if (!inputs.emplace(name, tensor).second)
      throw UsageError(fmt::format("the input '{}' is given twice; keep one", name));
  };
  for (const std::string& assignment : assignments) {
    const size_t equals = find_equals(model, assignment);
    if (equals == std::string::npos) {
      NpzFile archive(assignment);
      for (const std::string& name : archive.names()) add(name, archive.read(name, model.device()));
    } else {
      const std::string name = assignment.substr(0, equals);
      add(name, read_tensor_file(assignment.substr(equals + 1), name, model.device(),
                                 code_type_for(model, name)));
    }
  }
  for (const od_model_port* port : model.inputs()) {
    const auto input = inputs.find(port->name);
    // A number that was converted to a byte would be read as the code of another number.
    if (input != inputs.end() && port->dtype != 0 && *port->code_type == '\0')
      input->second =
          convert_input(input->second, static_cast<DType>(port->dtype), port->name, log);
  }
  return inputs;
}

}  // namespace opdock::tools
