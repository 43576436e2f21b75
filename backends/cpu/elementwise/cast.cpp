#include "elementwise/cast.hpp"

#include <cmath>
#include <limits>

#include "elementwise/elementwise.hpp"
#include "kernels/movement.hpp"
#include "simd/cast_loops.hpp"
#include "simd/half_loops.hpp"

namespace opdock::cpu {
namespace {

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && is_integer(dtype_of<To>)) {
    using Limits = std::numeric_limits<To>;
    // The largest integer may round up to a power of two, which is itself out of range.
    constexpr auto top = static_cast<From>(Limits::max());
    if (Limits::is_signed ? std::abs(value) < top : value >= 0 && value < top) [[likely]]
      return static_cast<To>(value);
    if (std::isnan(value)) return 0;
    return value > 0               ? Limits::max()
           : value > Limits::min() ? static_cast<To>(value)
                                   : Limits::min();
  }
  return static_cast<To>(value);
}

template <class From, class To>
void cast_loop(void* out, const void* const* inputs, int64_t count, const od_invocation* /*call*/) {
  const auto* source = static_cast<const InMemory<From>*>(inputs[0]);
  auto* target = static_cast<InMemory<To>*>(out);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) target[i] = convert<To>(source[i]);
}

}  // namespace

Loop find_cast_loop(DType from, DType to) {
  if (const Loop loop = find_vector_cast(computed_dtype(from), computed_dtype(to))) return loop;
  return visit_dtype(from, [&]<class From>(From /*type*/) {
    return visit_dtype(
        to, []<class To>(To /*type*/) -> Loop { return cast_loop<Computed<From>, Computed<To>>; });
  });
}

std::unique_ptr<sdk::Prepared> kernels::cast(const sdk::CastArgs& args,
                                             sdk::Preparation& preparation) {
  const DType from = args.x().dtype();
  const DType to = args.out().dtype();
  const bool widens = is_half(from) && to == DType::f32;
  const bool narrows = from == DType::f32 && is_half(to);
  const Loop loop = widens    ? find_widening_loop(from)
                    : narrows ? find_narrowing_loop(to)
                              : find_cast_loop(from, to);
  return prepare_elementwise(loop, 1, args, preparation, widens || narrows);
}

}  // namespace opdock::cpu
