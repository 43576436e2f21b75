#include <opdock/generated/definitions/reduction.hpp>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {
namespace {

/// Turns the order of the values round, and is its own inverse.
Operand mirrored(Builder& b, Operand x) {
  if (x.dtype() == DType::boolean) return b.logical_not(x);
  return is_float(x.dtype()) ? b.neg(x) : b.sub(b.neg(x), 1);
}

}  // namespace

Operand mean(const sdk::MeanArgs& args, Builder& b) {
  int64_t count = 1;
  for (const int64_t axis : args.axes()) count *= args.x().extent(axis);
  return b.div(b.sum(widened(b, args.x()), args.axes(), true), count);
}

Operand min(const sdk::MinArgs& args, Builder& b) {
  return mirrored(b, b.max(mirrored(b, args.x()), args.axes(), true));
}

Operand argmax(const sdk::ArgmaxArgs& args, Builder& b) {
  const Operand x = args.x();
  const int64_t extent = x.extent(args.axis());
  Operand is_largest = b.equal(x, b.max(x, {args.axis()}, true));
  if (is_float(x.dtype())) is_largest = b.logical_or(is_largest, b.is_nan(x));
  std::vector<int64_t> along_axis(x.shape().size(), 1);
  along_axis[args.axis()] = extent;
  return b.min(b.where(is_largest, b.reshape(b.iota(extent), along_axis), extent), {args.axis()},
               true);
}

}  // namespace opdock::decompositions
