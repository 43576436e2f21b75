// operators.md: the operator reference.
#include <nlohmann/json.hpp>

#include "emit.hpp"
#include "spelling.hpp"

namespace opdock::codegen {
namespace {

/// A bar or a line end would close a table's cell.
std::string cell(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '|') result += '\\';
    result += letter == '\n' ? ' ' : letter;
  }
  return result;
}

void emit_entry(const schema::Operator& op, File& file) {
  const auto entry = nlohmann::json::parse(op.json);
  std::vector<std::string> dtypes;
  dtypes.reserve(op.dtypes.size());
  for (const DType dtype : op.dtypes) dtypes.emplace_back(name_of(dtype));
  file.line("\n### {}\n\n{}\n", op.name, op.doc);
  file.line("A {}, since schema version {}. T is one of {}{}.\n", name_of(op.kind), op.since,
            join(dtypes),
            op.promote_to ? fmt::format("; any other becomes {}", name_of(*op.promote_to)) : "");
  file.line("| argument | type | default | |\n|---|---|---|---|");
  for (size_t i = 0; i < op.args.size(); ++i) {
    const schema::Argument& arg = op.args[i];
    std::string type(name_of(arg.type));
    if (arg.is_tensor()) type += fmt::format(" of {}", arg.dtype ? name_of(*arg.dtype) : "T");
    if (!arg.choices.empty()) type = "one of " + join(arg.choices);
    const std::string preset = arg.optional        ? "absent"
                               : arg.is_required() ? ""
                                                   : entry["args"][i]["default"].dump();
    file.line("| `{}` | {} | {} | {} |", arg.name, type, cell(preset), cell(arg.doc));
  }
  for (const schema::Output& output : op.outputs) {
    const std::string_view dtype = output.dtype ? name_of(*output.dtype)
                                   : output.dtype_arg
                                       ? std::string_view(op.args[*output.dtype_arg].name)
                                       : "T";
    file.line("| `{}` | output of {} | | |", output.name, dtype);
  }
}

}  // namespace

void emit_reference(const Catalog& catalog, Files& files) {
  File& file = files.emplace_back("operators.md", catalog.sources());
  file.line("# Operators");
  for (const Family& family : catalog.families) {
    file.line("\n## {}", pascal_case(family.name));
    for (const schema::Operator& op : family.operators) emit_entry(op, file);
  }
}

}  // namespace opdock::codegen
