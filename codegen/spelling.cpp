#include "spelling.hpp"

#include <fmt/format.h>

#include <cctype>

namespace opdock::codegen {
namespace {

using schema::Type;

char upper(char letter) {
  return static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
}

std::string number_literal(int64_t value) {
  return value == INT64_MIN ? "INT64_MIN" : fmt::to_string(value);
}
std::string number_literal(double value) { return fmt::format("{:#}", value); }

template <class T>
std::string list_literal(const schema::Attribute& list) {
  std::vector<std::string> items;
  for (const T item : std::get<std::vector<T>>(list)) items.push_back(number_literal(item));
  return "{" + join(items) + "}";
}

}  // namespace

std::string pascal_case(std::string_view name) {
  std::string result;
  bool starts_word = true;
  for (const char letter : name) {
    if (letter != '_') result += starts_word ? upper(letter) : letter;
    starts_word = letter == '_';
  }
  return result;
}

std::string upper_case(std::string_view name) {
  std::string result;
  for (const char letter : name) result += upper(letter);
  return result;
}

std::string join(const std::vector<std::string>& parts) {
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string comment(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const char last = result.empty() ? ' ' : result.back();
    if ((last == '*' && letter == '/') || (last == '/' && letter == '*')) result += ' ';
    result += letter == '\n' || letter == '\r' ? ' ' : letter;
  }
  // A backslash joins the next line to the comment, even across spaces.
  result.erase(result.find_last_not_of(" \t") + 1);
  return result.ends_with('\\') ? result + "." : result;
}

std::string string_literal(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '?') result += '\\';
    const auto byte = static_cast<unsigned char>(letter);
    result += byte < ' ' || byte > '~' ? fmt::format("\\{:03o}", byte) : std::string(1, letter);
  }
  return result + "\"";
}

std::string dtype_literal(DType dtype) {
  return fmt::format("opdock::DType::{}", dtype == DType::boolean ? "boolean" : name_of(dtype));
}

std::string dtype_constant(DType dtype) { return "OD_" + upper_case(name_of(dtype)); }

std::string c_name(const schema::Operator& op) {
  return fmt::format("{}_{}", op.domain().empty() ? "od" : op.domain(), op.short_name());
}

std::string choice_constant(const schema::Operator& op, const schema::Argument& arg,
                            const std::string& choice) {
  return upper_case(fmt::format("{}_{}_{}", c_name(op), arg.name, choice));
}

std::string api_namespace(const schema::Operator& op) {
  return op.domain().empty() ? "opdock" : op.domain();
}

std::string sdk_namespace(const schema::Operator& op) {
  return op.domain().empty() ? "opdock::sdk" : op.domain();
}

std::string args_class(const schema::Operator& op) {
  return fmt::format("{}::{}Args", sdk_namespace(op), pascal_case(op.short_name()));
}

std::string choice_enum(const schema::Operator& op, const schema::Argument& arg) {
  return pascal_case(op.short_name()) + pascal_case(arg.name);
}

std::string cpp_type(const schema::Operator& op, const schema::Argument& arg) {
  switch (arg.type) {
    case Type::boolean: return "bool";
    case Type::integer:
    case Type::axis: return "int64_t";
    case Type::real: return "double";
    case Type::dtype: return "opdock::DType";
    case Type::string: return "const char*";
    case Type::ints:
    case Type::axes: return "opdock::Ints";
    case Type::floats: return "opdock::Floats";
    default: return api_namespace(op) + "::" + choice_enum(op, arg);
  }
}

std::string cpp_default(const schema::Operator& op, const schema::Argument& arg) {
  const schema::Attribute& value = arg.default_value;
  switch (arg.type) {
    case Type::boolean: return fmt::to_string(std::get<bool>(value));
    case Type::integer:
    case Type::axis: return number_literal(std::get<int64_t>(value));
    case Type::real: return number_literal(std::get<double>(value));
    case Type::dtype: return dtype_literal(std::get<DType>(value));
    case Type::string: return string_literal(std::get<std::string>(value));
    case Type::ints:
    case Type::axes: return list_literal<int64_t>(value);
    case Type::floats: return list_literal<double>(value);
    case Type::choice:
      return cpp_type(op, arg) +
             "::" + arg.choices.at(static_cast<size_t>(std::get<int64_t>(value)));
    default: return "{}";
  }
}

std::string cpp_parameters(const schema::Operator& op, const std::string& input) {
  std::vector<std::string> parameters;
  for (const schema::Argument& arg : op.args) {
    const std::string type = arg.type == Type::tensor    ? input
                             : arg.type == Type::tensors ? "const " + input + "s&"
                                                         : cpp_type(op, arg);
    parameters.push_back(fmt::format("{} {}{}", type, arg.name,
                                     arg.is_required() ? "" : " = " + cpp_default(op, arg)));
  }
  return join(parameters);
}

std::string cpp_boxed(const schema::Operator& op) {
  std::vector<std::string> boxed;
  boxed.reserve(op.args.size());
  for (const schema::Argument& arg : op.args) {
    boxed.push_back(arg.is_tensor() ? arg.name + ".boxed()" : "opdock::box(" + arg.name + ")");
  }
  return "{" + join(boxed) + "}";
}

std::string cpp_results(const schema::Operator& op, const std::string& element) {
  return op.outputs.size() == 1 ? element
                                : fmt::format("std::array<{}, {}>", element, op.outputs.size());
}

}  // namespace opdock::codegen
