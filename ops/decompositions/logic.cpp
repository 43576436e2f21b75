#include <opdock/generated/definitions/logic.hpp>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {

Operand not_equal(const sdk::NotEqualArgs& args, Builder& b) {
  return b.logical_not(b.equal(args.a(), args.b()));
}

// Not the negation of `greater`, which would hold for NaN.
Operand less_equal(const sdk::LessEqualArgs& args, Builder& b) {
  return b.logical_or(b.less(args.a(), args.b()), b.equal(args.a(), args.b()));
}

Operand greater(const sdk::GreaterArgs& args, Builder& b) { return b.less(args.b(), args.a()); }

Operand greater_equal(const sdk::GreaterEqualArgs& args, Builder& b) {
  return b.less_equal(args.b(), args.a());
}

Operand logical_and(const sdk::LogicalAndArgs& args, Builder& b) {
  return b.mul(args.a(), args.b());
}

Operand logical_or(const sdk::LogicalOrArgs& args, Builder& b) {
  return b.maximum(args.a(), args.b());
}

}  // namespace opdock::decompositions
