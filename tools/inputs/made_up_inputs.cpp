#include "inputs/made_up_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <opdock/cpp/factories.hpp>
#include <random>

#include "inputs/usage_error.hpp"

namespace opdock::tools {
namespace {

using Shape = std::vector<int64_t>;

/// "1x128", or nothing for rank 0.
Shape parse_extents(std::string_view text, const std::string& assignment) {
  Shape shape;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t stop = std::min(text.find('x', start), text.size());
    const auto [end, error] =
        std::from_chars(text.data() + start, text.data() + stop, shape.emplace_back());
    if (error != std::errc() || end != text.data() + stop || shape.back() < 0)
      throw UsageError(fmt::format("--shape {}: wanted extents such as 1x128", assignment));
    start = stop + 1;
  }
  return shape;
}

std::map<std::string, Shape> parse_shapes(const Model& model,
                                          const std::vector<std::string>& assignments,
                                          const NamedValues& given) {
  std::map<std::string, Shape> shapes;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.rfind('=');
    if (equals == std::string::npos)
      throw UsageError(fmt::format("--shape {}: wanted NAME=1x128", assignment));
    const std::string name = assignment.substr(0, equals);
    if (given.contains(name) || shapes.contains(name))
      throw UsageError(fmt::format("the input '{}' is given twice; keep one", name));
    shapes[name] = parse_extents(std::string_view(assignment).substr(equals + 1), assignment);

    const auto ports = model.inputs();
    if (std::ranges::any_of(ports, [&](const auto* port) { return port->name == name; })) continue;
    std::string known;
    for (const od_model_port* port : ports) {
      if (port->has_default == 0) known += fmt::format("\n  {}", port->text);
    }
    throw Error(OD_INVALID_ARGUMENT,
                fmt::format("--shape {}: there is no input named '{}'; the model takes:{}",
                            assignment, name, known));
  }
  return shapes;
}

Shape smallest_shape(const od_model_port& port) {
  if (port.rank < 0) {
    throw Error(OD_INVALID_ARGUMENT,
                fmt::format("the model gives no shape for its input '{0}'; add --shape {0}=1x128 "
                            "or --input {0}=FILE.npy",
                            port.name));
  }
  Shape shape(port.shape, port.shape + port.rank);
  std::ranges::replace(shape, OD_DYNAMIC, 1);
  return shape;
}

/// Integers are 1, which suits a mask, a count and most indices. Floats are positive and not tiny,
/// since NaN and denormals would change the speed.
Tensor made_up(const od_model_port& port, const Shape& shape, Device device) {
  if (port.dtype == 0) {
    throw Error(
        OD_INVALID_ARGUMENT,
        fmt::format("the model gives no dtype for its input '{0}'; add --input {0}=FILE.npy",
                    port.name));
  }
  const auto dtype = static_cast<DType>(port.dtype);
  if (!is_float(dtype)) return full(shape, 1, dtype, device);
  // The device is asked first, since it says why it refuses a shape that is too large.
  std::vector<float> values(static_cast<size_t>(empty(shape, dtype, device).element_count()));
  std::minstd_rand random;
  for (float& value : values) value = static_cast<float>(random() % 256 + 1) / 256;
  return tensor(values, shape, dtype, device);
}

}  // namespace

void make_up_inputs(const Model& model, const std::vector<std::string>& shapes, NamedValues& inputs,
                    std::ostream* log) {
  const std::map<std::string, Shape> wanted = parse_shapes(model, shapes, inputs);
  for (const od_model_port* port : model.inputs()) {
    const auto found = wanted.find(port->name);
    if (inputs.contains(port->name) ||
        ((port->has_default != 0 || port->is_optional != 0) && found == wanted.end()))
      continue;
    if (port->kind != OD_MODEL_VALUE_TENSOR || port->has_strings != 0) {
      throw Error(OD_INVALID_ARGUMENT,
                  fmt::format("only tensors of numbers are made up, but the model takes {}; add "
                              "--input {}=FILE",
                              port->text, port->name));
    }
    const Shape shape = found != wanted.end() ? found->second : smallest_shape(*port);
    const Tensor input = made_up(*port, shape, model.device());
    inputs[port->name] = input;
    if (log == nullptr) continue;
    *log << fmt::format("opdock: made up the input {}: {}{}\n", port->name, name_of(input.dtype()),
                        to_string(input.shape()));
  }
}

}  // namespace opdock::tools
