// definitions/FAMILY.hpp declares the rules and decompositions that the schema promises, and
// definitions.cpp binds them into the table of od_operator_def. One that is missing fails to link.
#include "emit.hpp"
#include "spelling.hpp"

namespace opdock::codegen {
namespace {

void emit_declarations(const Family& family, const std::string& space, File& file) {
  file.line("#include <opdock/generated/builder.hpp>\n\n#include \"../args/{}.hpp\"\n",
            family.name);
  file.line("namespace {}::rules {{", space);
  for (const schema::Operator& op : family.operators) {
    if (op.rule != schema::Rule::custom) continue;
    file.line("void {}(const {}& args, opdock::sdk::Inference& inference);", op.short_name(),
              args_class(op));
  }
  file.line("}}\n\nnamespace {}::decompositions {{", space);
  for (const schema::Operator& op : family.operators) {
    if (op.kind != schema::Kind::composite) continue;
    file.line("{} {}(const {}& args, opdock::sdk::Builder& builder);",
              cpp_results(op, "opdock::sdk::Operand"), op.short_name(), args_class(op));
  }
  file.line("}}");
}

void emit_definition(const schema::Operator& op, File& file) {
  const std::string name = op.short_name();
  const std::string infer = fmt::format("adapters::infer<{}, rules::{}>", args_class(op), name);
  const std::string decompose = fmt::format(
      "adapters::decompose<{}, opdock::sdk::Builder, decompositions::{}>", args_class(op), name);
  file.line(
      "\nconst od_operator_def {}_def{{\n    sizeof(od_operator_def), {},\n    {},\n    {},\n    "
      "{}}};",
      name, schema::format_version, string_literal(op.json),
      op.rule == schema::Rule::custom ? infer : "nullptr",
      op.kind == schema::Kind::composite ? decompose : "nullptr");
}

}  // namespace

void emit_definitions(const Catalog& catalog, Files& files) {
  const std::string space = api_namespace(*catalog.operators().at(0));
  for (const Family& family : catalog.families) {
    emit_declarations(family, space,
                      files.emplace_back("definitions/" + family.name + ".hpp", family.file_name));
  }
  const std::string table = "std::span<const od_operator_def* const> operator_table()";
  File& header = files.emplace_back("definitions.hpp", catalog.sources());
  header.line("#include <opdock/plugin.h>\n\n#include <span>\n\nnamespace {} {{\n{};\n}}", space,
              table);

  File& file = files.emplace_back("definitions.cpp", catalog.sources());
  file.line("#include \"definitions.hpp\"\n");
  for (const Family& family : catalog.families)
    file.line("#include \"definitions/{}.hpp\"", family.name);
  file.line("\nnamespace {} {{\nnamespace {{\n\nnamespace adapters = opdock::sdk::adapters;",
            space);
  std::vector<std::string> entries;
  for (const schema::Operator* op : catalog.operators()) {
    emit_definition(*op, file);
    entries.push_back(fmt::format("&{}_def", op->short_name()));
  }
  file.line("\nconst std::array entries{{{}}};\n\n}}\n\n{} {{ return entries; }}\n\n}}",
            join(entries), table);
}

}  // namespace opdock::codegen
