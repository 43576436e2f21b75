// args/FAMILY.hpp and functors.hpp: what kernels, rules and decompositions read their calls
// through. Each family has its own header, so that an edit rebuilds only the code of that family.
#include "emit.hpp"
#include "spelling.hpp"

namespace opdock::codegen {
namespace {

using schema::Type;

const char* reader(Type type) {
  switch (type) {
    case Type::tensor: return "operand";
    case Type::tensors: return "operands";
    case Type::boolean: return "boolean";
    case Type::real: return "real";
    case Type::dtype: return "dtype";
    case Type::string: return "string";
    case Type::ints:
    case Type::axes: return "ints";
    case Type::floats: return "floats";
    default: return "integer";
  }
}

void emit_accessor(const schema::Operator& op, size_t index, File& file) {
  const schema::Argument& arg = op.args[index];
  const std::string type = arg.type == Type::tensor    ? "opdock::sdk::Operand"
                           : arg.type == Type::tensors ? "std::vector<opdock::sdk::Operand>"
                                                       : cpp_type(op, arg);
  std::string value = fmt::format("Invocation::{}({})", reader(arg.type), index);
  if (arg.type == Type::choice) value = fmt::format("static_cast<{}>({})", type, value);
  std::string on_old_host;
  if (arg.since > op.since) {
    on_old_host =
        fmt::format("static const {} default_ = {}; if (!Invocation::has({})) return default_; ",
                    type == "opdock::Ints"     ? "std::vector<int64_t>"
                    : type == "opdock::Floats" ? "std::vector<double>"
                    : type == "const char*"    ? "char* const"
                                               : type,
                    cpp_default(op, arg), index);
  }
  file.line("  static constexpr uint32_t {}_index = {};", arg.name, index);
  file.line("  {} {}() const {{ {}return {}; }}", type, arg.name, on_old_host, value);
}

void emit_view(const schema::Operator& op, File& file) {
  std::vector<std::string> dtypes;
  dtypes.reserve(op.dtypes.size());
  for (const DType dtype : op.dtypes) dtypes.push_back(dtype_literal(dtype));
  const std::string name = pascal_case(op.short_name()) + "Args";
  file.line("\nclass {} : public opdock::sdk::Invocation {{\n public:", name);
  file.line("  using Invocation::Invocation;");
  file.line("  explicit {}(const Invocation& call) : Invocation(call) {{}}\n", name);
  file.line("  static constexpr std::array operator_dtypes{{{}}};", join(dtypes));
  std::vector<std::string> attributes;
  for (size_t i = 0; i < op.args.size(); ++i) {
    emit_accessor(op, i, file);
    if (!op.args[i].is_tensor()) attributes.push_back(op.args[i].name + "()");
  }
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    file.line("  opdock::sdk::Operand {}() const {{ return Invocation::output({}); }}",
              op.outputs[i].name, i);
  }
  if (op.has_functor) {
    file.line("  static constexpr uint32_t tensor_count = {};", op.args.size() - attributes.size());
    file.line("  auto attributes() const {{ return std::make_tuple({}); }}", join(attributes));
  }
  file.line("}};");
}

}  // namespace

void emit_argument_views(const Catalog& catalog, Files& files) {
  const schema::Operator& first = *catalog.operators().at(0);
  for (const Family& family : catalog.families) {
    File& file = files.emplace_back("args/" + family.name + ".hpp", family.file_name);
    file.line(
        "#include <opdock/sdk/invocation.hpp>\n#include <tuple>\n\n#include \"../choices.hpp\"\n");
    file.line("namespace {} {{", sdk_namespace(first));
    for (const schema::Operator& op : family.operators) emit_view(op, file);
    file.line("\n}}");
  }

  File& file = files.emplace_back("functors.hpp", catalog.sources());
  std::string list;
  for (const Family& family : catalog.families) {
    const size_t before = list.size();
    for (const schema::Operator& op : family.operators) {
      if (!op.has_functor) continue;
      list += fmt::format(" \\\n  X({}, {}, {})", op.short_name(), pascal_case(op.short_name()),
                          args_class(op));
    }
    if (list.size() > before) file.line("#include \"args/{}.hpp\"", family.name);
  }
  file.line(
      "\n// Expands to X(operator, functor, argument view) for each operator that has a functor.");
  file.line("#define {}_FOR_EACH_FUNCTOR(X){}", upper_case(api_namespace(first)), list);
}

}  // namespace opdock::codegen
