// Hands the operators to the core.
#include "operators/builtins.hpp"

#include <opdock/generated/definitions.hpp>

#include "rules/stock.hpp"

namespace opdock::builtins {

std::span<const od_operator_def* const> operators(const od_host* host) {
  sdk::host = host;
  return operator_table();
}

Infer stock_rule(schema::Rule rule) {
  using sdk::Invocation;
  using sdk::adapters::infer;
  switch (rule) {
    case schema::Rule::elementwise: return infer<Invocation, rules::elementwise>;
    case schema::Rule::same_shape: return infer<Invocation, rules::same_shape>;
    case schema::Rule::reduction: return infer<Invocation, rules::reduction>;
    case schema::Rule::nonempty_reduction: return infer<Invocation, rules::nonempty_reduction>;
    case schema::Rule::custom: break;
  }
  return nullptr;
}

}  // namespace opdock::builtins
