#include "support.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <opdock/onnx.hpp>

#include "differences.hpp"
#include "model_writer.hpp"

namespace opdock::ort {
namespace {

/// Before this, a fused node gets none of the values that its nested graphs capture.
constexpr Release first_to_pass_captures{1, 27, 0};

bool captures_variables(Graph nested) {
  const auto is_one = [](Value value) {
    return value.is_from_outer_scope() && !value.is_constant();
  };
  return std::ranges::any_of(nested.outputs(), is_one) ||
         std::ranges::any_of(nested.nodes(), [&](Node node) {
           return std::ranges::any_of(node.operands(), is_one);
         });
}

void replace_all(std::string& text, std::string_view old_part, std::string_view new_part) {
  for (size_t at = text.find(old_part); at != std::string::npos;
       at = text.find(old_part, at + new_part.size()))
    text.replace(at, old_part.size(), new_part);
}

/// The frontend's message on one line, without what it says about the model as a whole.
std::string reason_in(std::string message) {
  replace_all(message, "the model in memory: ", "");
  if (const size_t list = message.find(":\n  "); list != std::string::npos) {
    message.erase(0, list + 4);
    message = "opdock lacks " + message.substr(0, message.find(", in node "));
  }
  if (message.starts_with(fmt::format("node {} ", anonymous_node)))
    message.erase(0, message.find("): ") + 3);
  return message;
}

}  // namespace

Refusal Support::refusal_of(Node node, Graph graph) {
  for (const auto& [name, nested] : node.nested_graphs()) {
    if (release() < first_to_pass_captures && captures_variables(nested)) {
      return fmt::format("ONNX Runtime before {}.{} gives a provider nothing that '{}' captures",
                         first_to_pass_captures[0], first_to_pass_captures[1], name);
    }
  }
  return refusal_with_nested(node, graph);
}

Refusal Support::refusal_with_nested(Node node, Graph graph) {
  Refusal taken;
  std::vector<Value> read = node.operands();
  for (const auto& [name, nested] : node.nested_graphs()) {
    std::ranges::copy(nested.outputs(), std::back_inserter(read));
    for (const Node inner : nested.nodes()) {
      if (inner.is_assigned()) {
        taken = fmt::format("a part of '{}' has its provider already", name);
      } else if (const Refusal refusal = refusal_with_nested(inner, nested)) {
        return fmt::format("'{}' holds {} ({}): {}", name, inner.label(), inner.type(), *refusal);
      }
    }
  }
  if (taken) return taken;
  for (const Value value : read) {
    if (overrides_.replaces(value))
      return fmt::format("AddInitializer replaces '{}', which a provider is not shown",
                         value.name());
  }
  try {
    if (Refusal refusal = ask_frontend(node, graph)) return refusal;
    if (const std::optional<std::string_view> what = difference_in(node)) return std::string(*what);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

Refusal Support::ask_frontend(Node node, Graph graph) {
  std::string bytes = model_of_node(node, graph);
  if (const auto known = answers_.find(bytes); known != answers_.end()) return known->second;
  Refusal refusal;
  try {
    opdock::check(od_model_check(
        Model::from_bytes(std::as_bytes(std::span(bytes)), {.device = host_}).raw()));
  } catch (const Error& error) {
    refusal = reason_in(error.what());
  }
  answers_.emplace(std::move(bytes), refusal);
  return refusal;
}

}  // namespace opdock::ort
