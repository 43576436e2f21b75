// operators.hpp and builder.hpp: typed C++ calls, for applications and for decompositions.
#include "emit.hpp"
#include "spelling.hpp"

namespace opdock::codegen {
namespace {

/// The outputs as parameters, or as a braced list of `name + suffix`.
std::string output_parameters(const schema::Operator& op, const std::string& type) {
  std::string text;
  for (const schema::Output& output : op.outputs) text += fmt::format("{} {}, ", type, output.name);
  return text;
}

std::string output_list(const schema::Operator& op, const std::string& suffix) {
  std::vector<std::string> names;
  names.reserve(op.outputs.size());
  for (const schema::Output& output : op.outputs) names.push_back(output.name + suffix);
  return "{" + join(names) + "}";
}

void emit_functions(const schema::Operator& op, File& file) {
  const std::string parameters = cpp_parameters(op, "opdock::Input");
  const std::string lookup = fmt::format("  static const opdock::Operator op_(\"{}\");", op.name);
  file.line("\n/// {}", comment(op.doc));
  file.line("inline {} {}({}{}) {{\n{}", cpp_results(op, "opdock::Tensor"), op.short_name(),
            parameters, op.type_arg ? ", opdock::Device device_ = {}" : "", lookup);
  file.line("  return {}op_.run<{}>({}{}){};\n}}", op.outputs.size() == 1 ? "std::get<0>(" : "",
            op.outputs.size(), cpp_boxed(op), op.type_arg ? ", device_" : "",
            op.outputs.size() == 1 ? ")" : "");
  if (op.kind == schema::Kind::view) return;
  file.line("inline void {}_into({}{}) {{\n{}", op.short_name(),
            output_parameters(op, "const opdock::Tensor&"), parameters, lookup);
  file.line("  op_.write<{}>({}, {});\n}}", op.outputs.size(), output_list(op, ".raw()"),
            cpp_boxed(op));
}

void emit_builder_methods(const schema::Operator& op, File& file) {
  const std::string parameters = cpp_parameters(op, "Input");
  const std::string emit =
      fmt::format("emit<{}>(\"{}\", {}", op.outputs.size(), op.name, cpp_boxed(op));
  file.line("  {} {}({}) {{ return {}){}; }}", cpp_results(op, "Operand"), op.name, parameters,
            emit, op.outputs.size() == 1 ? "[0]" : "");
  if (op.kind == schema::Kind::view) return;
  file.line("  void {}_into({}{}) {{ {}, {}); }}", op.name, output_parameters(op, "Operand"),
            parameters, emit, output_list(op, ""));
}

void emit_choices(const Catalog& catalog, File& file) {
  file.line("#include <cstdint>\n\nnamespace {} {{\n", api_namespace(*catalog.operators().at(0)));
  for (const schema::Operator* op : catalog.operators()) {
    for (const schema::Argument& arg : op->args) {
      if (arg.type != schema::Type::choice) continue;
      file.line("enum class {} : int64_t {{ {} }};", choice_enum(*op, arg), join(arg.choices));
    }
  }
  file.line("\n}}");
}

}  // namespace

void emit_cpp_api(const Catalog& catalog, Files& files) {
  const schema::Operator& first = *catalog.operators().at(0);
  emit_choices(catalog, files.emplace_back("choices.hpp", catalog.sources()));

  File& api = files.emplace_back("operators.hpp", catalog.sources());
  api.line("#include <opdock/cpp/call.hpp>\n\n#include \"choices.hpp\"\n");
  api.line("// NAME gives new tensors; NAME_into writes to the given ones.");
  api.line("namespace {} {{", api_namespace(first));
  for (const schema::Operator* op : catalog.operators()) emit_functions(*op, api);
  api.line("\n}}");

  if (!first.domain().empty()) return;
  File& builder = files.emplace_back("builder.hpp", catalog.sources());
  builder.line("#include <opdock/sdk/operator.hpp>\n\n#include \"choices.hpp\"\n");
  builder.line("namespace opdock::sdk {{\n\nclass Builder : public BasicBuilder {{\n public:");
  builder.line("  using BasicBuilder::BasicBuilder;\n");
  for (const schema::Operator* op : catalog.operators()) emit_builder_methods(*op, builder);
  builder.line("}};\n\n}}");
}

}  // namespace opdock::codegen
