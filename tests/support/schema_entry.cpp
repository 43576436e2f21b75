#include "support/schema_entry.hpp"

#include <nlohmann/json.hpp>

namespace opdock::test {
namespace {

SchemaEntry parse(const std::string& op) {
  const auto json = nlohmann::json::parse(Operator(op).schema());
  SchemaEntry entry;
  entry.has_functor = json.value("functor", false);
  for (const auto& [dtype, name] : all_dtypes) {
    const char* group = is_float(dtype) ? "float" : is_integer(dtype) ? "integer" : "bool";
    for (const auto& listed : json.at("dtypes")) {
      if (listed == std::string(name) || listed == group) entry.dtypes.push_back(dtype);
    }
    if (json.contains("tolerance"))
      entry.epsilons[dtype] = json["tolerance"].value(std::string(name), 0.0);
  }
  if (json.contains("tolerance")) entry.tolerance_scale = json["tolerance"].at("scale");
  for (const auto& arg : json.at("args")) {
    if (arg.at("type") != "tensor") continue;
    TensorArgument& tensor = entry.tensors.emplace_back();
    tensor.dtype = dtype_named(arg.value("dtype", ""));
    if (arg.contains("domain")) tensor.domain = {arg["domain"][0], arg["domain"][1]};
  }
  return entry;
}

}  // namespace

const SchemaEntry& schema_entry(const std::string& op) {
  static std::map<std::string, SchemaEntry> entries;
  if (!entries.contains(op)) entries[op] = parse(op);
  return entries[op];
}

std::vector<std::string> functor_operators() {
  std::vector<std::string> names;
  for (const Operator& op : operators()) {
    if (schema_entry(op.name()).has_functor) names.push_back(op.name());
  }
  return names;
}

}  // namespace opdock::test
