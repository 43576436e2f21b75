#include <opdock/generated/definitions/binary.hpp>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {

Operand minimum(const sdk::MinimumArgs& args, Builder& b) {
  Operand takes_a = b.less(args.a(), args.b());
  if (is_float(args.a().dtype())) takes_a = b.logical_or(takes_a, b.is_nan(args.a()));
  return b.where(takes_a, args.a(), args.b());
}

}  // namespace opdock::decompositions
