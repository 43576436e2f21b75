#include "inputs/inputs.hpp"

#include <fmt/core.h>

#include "files/npz.hpp"
#include "inputs/input_dtype.hpp"
#include "inputs/tensor_file.hpp"
#include "inputs/usage_error.hpp"
#include "inputs/value_file.hpp"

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

/// For an unknown name, a plain one, so that the run can say what the model takes.
od_model_port port_for(const Model& model, const std::string& name) {
  for (const od_model_port* port : model.inputs()) {
    if (name == port->name) return *port;
  }
  od_model_port plain{};
  plain.name = name.c_str();
  plain.narrow_type = "";
  return plain;
}

}  // namespace

NamedValues read_inputs(const Model& model, const std::vector<std::string>& assignments,
                        std::ostream* log) {
  NamedValues inputs;
  const auto add = [&](const std::string& name, ModelValue value) {
    if (!inputs.emplace(name, std::move(value)).second)
      throw UsageError(fmt::format("the input '{}' is given twice; keep one", name));
  };
  for (const std::string& assignment : assignments) {
    const size_t equals = find_equals(model, assignment);
    if (equals == std::string::npos) {
      NpzFile archive(assignment);
      for (const std::string& name : archive.names())
        add(name, read_archived_value(archive, name, port_for(model, name), model.device()));
    } else {
      const std::string name = assignment.substr(0, equals);
      add(name,
          read_value_file(assignment.substr(equals + 1), port_for(model, name), model.device()));
    }
  }
  for (const od_model_port* port : model.inputs()) {
    const auto input = inputs.find(port->name);
    // A number that was converted to a byte would be read as the code of another number.
    if (input == inputs.end() || port->dtype == 0 || *port->narrow_type != '\0') continue;
    for (Tensor& tensor : input->second.tensors)
      tensor = convert_input(tensor, static_cast<DType>(port->dtype), port->name, log);
  }
  return inputs;
}

}  // namespace opdock::tools
