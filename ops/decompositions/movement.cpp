#include <opdock/generated/definitions/movement.hpp>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {

Operand take(const sdk::TakeArgs& args, Builder& b) {
  const Operand x = args.x();
  const int64_t count = args.indices().element_count();
  std::vector<int64_t> along_axis(x.shape().size(), 1);
  std::vector<int64_t> picked = x.shape().to_vector();
  along_axis[args.axis()] = picked[args.axis()] = count;
  const Operand indices = b.expand(b.reshape(args.indices(), along_axis), picked);
  return b.reshape(b.gather(x, indices, args.axis()), args.out().shape());
}

Operand concat(const sdk::ConcatArgs& args, Builder& b) {
  const Operand whole = b.allocate(args.out().dtype(), args.out().shape());
  int64_t start = 0;
  for (const Operand part : args.parts()) {
    const int64_t stop = start + part.extent(args.axis());
    b.copy_into(b.slice(whole, args.axis(), start, stop), part);
    start = stop;
  }
  return whole;
}

Operand pad(const sdk::PadArgs& args, Builder& b) {
  const Operand whole = b.allocate(args.out().dtype(), args.out().shape());
  const Operand value = args.value() ? args.value() : b.cast(false, whole.dtype());
  b.copy_into(whole, b.expand(value, whole.shape()));
  Operand inside = whole;
  for (int64_t axis = 0; axis < whole.rank(); ++axis) {
    const int64_t start = args.pads()[axis];
    inside = b.slice(inside, axis, start, start + args.x().extent(axis));
  }
  b.copy_into(inside, args.x());
  return whole;
}

}  // namespace opdock::decompositions
