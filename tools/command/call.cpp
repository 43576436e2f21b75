// opdock call.
#include <fmt/format.h>

#include <charconv>
#include <opdock/runtime.hpp>

#include "command/commands.hpp"
#include "command/outputs.hpp"
#include "entries/entries.hpp"
#include "inputs/tensor_file.hpp"

namespace opdock::tools {
namespace {

using schema::Type;

std::string_view trimmed(std::string_view text, std::string_view unwanted = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

template <class T>
std::optional<T> parse_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

std::optional<bool> parse_truth(std::string_view text) {
  if (text == "true" || text == "True") return true;
  if (text == "false" || text == "False") return false;
  return std::nullopt;
}

/// "1,2", "[1, 2]" and "(1, 2,)" are alike.
std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  for (text = trimmed(text, " \t[]()"); !text.empty();) {
    const size_t comma = std::min(text.find(','), text.size());
    items.push_back(trimmed(text.substr(0, comma)));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return items;
}

/// One NAME=VALUE, read as the schema types that argument.
class Argument {
 public:
  Argument(std::string_view assignment, std::string_view text)
      : assignment_(assignment), text_(text) {}

  Value read(Type type, Device device) const {
    if (type == Type::tensor) return tensor(device);
    if (type == Type::tensors) {
      std::vector<Tensor> tensors;
      for (const std::string_view file : split_list(text_))
        tensors.push_back(read_tensor_file(file, name(), device));
      return tensors;
    }
    if (type == Type::boolean)
      return text_ == "0" || text_ == "1" ? text_ == "1"
                                          : need(parse_truth(text_), "true or false");
    if (type == Type::integer || type == Type::axis)
      return need(parse_number<int64_t>(text_), "an integer");
    if (type == Type::real) return need(parse_number<double>(text_), "a number");
    if (type == Type::dtype)
      return need(dtype_named(text_), "bool, i8 to i64, u8 to u64, f16, bf16, f32 or f64");
    if (type == Type::ints || type == Type::axes) return list<int64_t>("integers, such as 1,2");
    if (type == Type::floats) return list<double>("numbers, such as 0.5,2");
    return std::string(text_);
  }

 private:
  std::string name() const { return std::string(assignment_.substr(0, assignment_.find('='))); }

  template <class T>
  T need(const std::optional<T>& value, std::string_view wanted) const {
    if (!value) throw UsageError(fmt::format("{}: wanted {}", assignment_, wanted));
    return *value;
  }

  template <class T>
  std::vector<T> list(std::string_view wanted) const {
    std::vector<T> values;
    for (const std::string_view item : split_list(text_))
      values.push_back(need(parse_number<T>(item), wanted));
    return values;
  }

  Value tensor(Device device) const {
    // An integer is never read as a float, which would silently drop its last digits.
    if (text_.find_first_not_of(" \t+-0123456789") == std::string_view::npos)
      return need(parse_number<int64_t>(text_), "a .npy file, or a number that fits i64");
    if (const auto real = parse_number<double>(text_)) return *real;
    if (const auto truth = parse_truth(text_)) return *truth;
    return read_tensor_file(text_, name(), device);
  }

  std::string_view assignment_;
  std::string_view text_;
};

}  // namespace

int call_operator(const Options& options) {
  const Operator op(options.subject);
  const Device device = open_device(options);
  const schema::Operator& schema = schema_of(op.name());
  const std::vector<std::string> names = schema.argument_names();
  std::vector<Value> args(names.size());
  std::vector<bool> is_given(names.size());
  for (const std::string_view assignment : options.assignments) {
    const size_t equals = assignment.find('=');
    const auto index =
        static_cast<size_t>(std::ranges::find(names, assignment.substr(0, equals)) - names.begin());
    if (equals == std::string_view::npos || index == names.size()) {
      throw UsageError(fmt::format("{}: wanted NAME=VALUE, where NAME is one of {}'s arguments: {}",
                                   assignment, op.name(), fmt::join(names, ", ")));
    }
    if (is_given[index])
      throw UsageError(fmt::format("'{}' is given twice; keep one", names[index]));
    is_given[index] = true;
    args[index] =
        Argument(assignment, assignment.substr(equals + 1)).read(schema.args[index].type, device);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const schema::Argument& arg = schema.args[i];
    if (is_given[i] || !arg.is_required()) continue;
    throw UsageError(fmt::format("{0}: the argument '{1}' is missing; add {1}={2}", op.name(),
                                 names[i], arg.type == Type::tensor ? "FILE.npy" : "VALUE"));
  }
  std::vector<std::string> outputs;
  outputs.reserve(schema.outputs.size());
  for (const schema::Output& output : schema.outputs) outputs.push_back(output.name);
  const std::vector<Tensor> results = op(args, {}, device);
  report_outputs(outputs, {results.begin(), results.end()}, options.out);
  return 0;
}

}  // namespace opdock::tools
