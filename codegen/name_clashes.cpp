// Sound entries can still spell one C or C++ name twice. A compiler would say so about a generated
// line, or would let an accessor hide an inherited one without a word.
#include <fmt/format.h>

#include <map>

#include "catalog.hpp"
#include "spelling.hpp"

namespace opdock::codegen {
namespace {

/// The names of one C or C++ scope, each with what took it.
class Scope {
 public:
  Scope(std::initializer_list<const char*> fixed_names) {
    for (const char* name : fixed_names) owners_[name] = "the generated code";
  }

  /// `entry` is such as "unary.json: operator 'exp'".
  void claim(const std::string& name, const std::string& entry, const std::string& field) {
    const auto [owner, is_new] = owners_.emplace(name, fmt::format("{}, {}", entry, field));
    if (is_new) return;
    throw Error(
        OD_INVALID_FILE,
        fmt::format("{}: field '{}': it needs the name '{}', which is taken by {}; rename it",
                    entry, field, name, owner->second));
  }

 private:
  std::map<std::string, std::string> owners_;
};

/// The members of an argument view, which are also the parameters of the typed functions. The
/// readers by position may be hidden, since `dtype` is the natural name of an argument.
void check_members(const schema::Operator& op, const std::string& entry) {
  Scope members{"allocate_output", "attributes", "operator_dtypes", "output", "raw",
                "tensor_count",    "threads",    "workspace"};
  for (size_t i = 0; i < op.args.size(); ++i) {
    for (const char* suffix : {"", "_index"})
      members.claim(op.args[i].name + suffix, entry, fmt::format("args[{}].name", i));
  }
  for (size_t i = 0; i < op.outputs.size(); ++i)
    members.claim(op.outputs[i].name, entry, fmt::format("outputs[{}].name", i));
}

void check_globals(const schema::Operator& op, const std::string& entry, Scope& domain) {
  domain.claim(op.short_name(), entry, "name");
  domain.claim(op.short_name() + "_into", entry, "name");
  domain.claim(pascal_case(op.short_name()) + "Args", entry, "name");
  for (size_t i = 0; i < op.args.size(); ++i) {
    const schema::Argument& arg = op.args[i];
    if (arg.choices.empty()) continue;
    domain.claim(choice_enum(op, arg), entry, fmt::format("args[{}].name", i));
    for (const std::string& choice : arg.choices)
      domain.claim(choice_constant(op, arg, choice), entry, fmt::format("args[{}].choices", i));
  }
}

}  // namespace

void refuse_name_clashes(const Catalog& catalog) {
  const Scope empty_domain{"adapters", "decompositions", "kernel_table",
                           "kernels",  "operator_table", "rules"};
  std::map<std::string, Scope> domains;
  for (const Family& family : catalog.families) {
    for (const schema::Operator& op : family.operators) {
      const std::string entry = fmt::format("{}: operator '{}'", family.file_name, op.name);
      if (op.domain() == "od" || op.domain() == "opdock" || op.domain() == "std") {
        throw Error(OD_INVALID_FILE,
                    fmt::format("{}: field 'name': the domain '{}' is taken; choose your own",
                                entry, op.domain()));
      }
      check_members(op, entry);
      check_globals(op, entry, domains.try_emplace(op.domain(), empty_domain).first->second);
    }
  }
}

}  // namespace opdock::codegen
