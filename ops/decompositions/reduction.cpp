#include <limits>
#include <opdock/generated/definitions/reduction.hpp>
#include <optional>

#include "decompositions/mirrored.hpp"
#include "decompositions/partial_products.hpp"

namespace opdock::decompositions {
namespace {

/// Multiplies one half by the other until one element is left. Odd ones out are collected aside.
/// See Note [Partial products].
PartialProducts product_along(PartialProducts x, int64_t axis) {
  std::optional<PartialProducts> aside;
  for (int64_t extent = x.extent(axis); extent > 1; extent /= 2) {
    x = x.with_headroom();
    if (extent % 2 != 0) {
      const PartialProducts last = x.slice(axis, extent - 1, extent);
      aside = aside ? aside->with_headroom().times(last) : last;
    }
    x = x.slice(axis, 0, extent / 2).times(x.slice(axis, extent / 2, extent / 2 * 2));
  }
  return aside ? x.with_headroom().times(aside->with_headroom()) : x;
}

}  // namespace

// Where the sum overflows, that of scaled terms is taken. It cannot serve everywhere, since scaling
// loses the smallest numbers.
Operand mean(const sdk::MeanArgs& args, Builder& b) {
  int64_t count = 1;
  for (const int64_t axis : args.axes()) count *= args.x().extent(axis);
  return means_without_overflow(
      b, args.x(), [&](Operand x) { return b.div(b.sum(x, args.axes(), true), count); });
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
  return b.min(b.where(is_largest, b.reshape(places_up_to(b, extent), along_axis), extent),
               {args.axis()}, true);
}

Operand argmin(const sdk::ArgminArgs& args, Builder& b) {
  return b.argmax(mirrored(b, args.x()), args.axis(), true);
}

Operand prod(const sdk::ProdArgs& args, Builder& b) {
  if (args.x().element_count() == 0)
    return b.copy(b.expand(b.cast(1, args.x().dtype()), args.out().shape()));
  PartialProducts x(b, args.x());
  for (const int64_t axis : args.axes()) x = product_along(x, axis);
  return x.values();
}

// An infinite largest element is not taken out, since infinity minus itself is NaN.
Operand log_sum_exp(const sdk::LogSumExpArgs& args, Builder& b) {
  const Operand x = widened(b, args.x());
  if (x.element_count() == 0) return b.log(b.sum(x, args.axes(), true));
  const Operand largest = b.max(x, args.axes(), true);
  const Operand shift =
      b.where(b.less(b.abs(largest), std::numeric_limits<double>::infinity()), largest, 0);
  return b.add(b.log(b.sum(b.exp(b.sub(x, shift)), args.axes(), true)), shift);
}

}  // namespace opdock::decompositions
