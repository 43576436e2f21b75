#include "command/primitives.hpp"

#include "command/prefix.hpp"
#include "entries/example_call.hpp"

namespace opdock::tools {
namespace {

Device open_outline() {
  const std::filesystem::path folder = own_prefix() / OPDOCK_OUTLINE_FOLDER;
  try {
    add_plugin_folder(folder.string());
    return Device("primitives-outline");
  } catch (const Error& error) {
    throw Error(error.code(), "a part of opdock is missing from " + folder.string() +
                                  "; install it again (" + error.what() + ")");
  }
}

}  // namespace

DType type_of(const od_decision& decision) {
  // The first operand whose dtype the schema leaves open; in a call without one, the result.
  const schema::Operator& schema = schema_of(decision.operator_name);
  const std::string_view signature = decision.signature;
  size_t bracket = signature.find('[');
  for (const schema::Argument& arg : schema.args) {
    if (arg.type != schema::Type::tensor || !arg.dtype) break;
    if (const size_t next = signature.find('[', bracket + 1); next != std::string_view::npos)
      bracket = next;
  }
  const size_t start = signature.rfind(' ', bracket) + 1;
  return dtype_named(signature.substr(start, bracket - start)).value_or(DType::f32);
}

MissingPrimitives::MissingPrimitives(Device device) : device_(device), outline_(open_outline()) {}

Kernels MissingPrimitives::of(const Steps& steps) {
  const Explanation outline = steps.prepare(outline_).plan.explain();
  size_t own = 0;
  while (own < outline.size() && outline[own].route == OD_ROUTE_NONE) ++own;
  Kernels missing;
  return own < outline.size() && collect(outline, own, missing) ? missing : Kernels();
}

bool MissingPrimitives::collect(const Explanation& outline, size_t index, Kernels& missing) {
  const od_decision& decision = outline[index];
  const schema::Operator& schema = schema_of(decision.operator_name);
  const bool is_own_call = decision.depth == 0;
  if (schema.kind == schema::Kind::primitive && decision.route != OD_ROUTE_NONE) {
    if (!has_kernel(decision, false)) {
      missing[decision.operator_name].insert(type_of(decision));
      return true;
    }
    // Below a primitive are the copies that a kernel for dense operands needs.
    if (has_kernel(decision, true)) return true;
  } else if (schema.kind != schema::Kind::view && !is_own_call && has_kernel(decision, false)) {
    return true;
  } else if (decision.route == OD_ROUTE_HOST) {
    return false;
  }
  for (size_t i = index + 1; i < outline.size() && outline[i].depth > decision.depth; ++i) {
    if (outline[i].depth == decision.depth + 1 && !collect(outline, i, missing)) return false;
  }
  return true;
}

bool MissingPrimitives::has_kernel(const od_decision& decision, bool for_any_strides) {
  const DType dtype = type_of(decision);
  const auto [answer, is_new] =
      answers_.try_emplace({decision.operator_name, dtype, for_any_strides});
  if (!is_new) return answer->second;
  const Operator op(decision.operator_name);
  // What `copy` is wanted for is strides.
  const schema::Operator& schema = schema_of(op.name());
  const bool has_gaps = for_any_strides || schema.role == schema::Role::copy;
  try {
    const od_route route =
        op.explain(example_call(schema, dtype, device_, has_gaps), {}, device_)[0].route;
    answer->second =
        route == OD_ROUTE_KERNEL || route == OD_ROUTE_ADAPTED || route == OD_ROUTE_REGION;
  } catch (const Error&) {
    answer->second = false;
  }
  return answer->second;
}

}  // namespace opdock::tools
