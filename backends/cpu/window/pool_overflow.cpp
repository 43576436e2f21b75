#include "window/pool_overflow.hpp"

#include <opdock/generated/args/window.hpp>

#include "layout/stage.hpp"
#include "reduction/float_sum.hpp"

namespace opdock::cpu {
namespace {

template <class Stored>
void mend_box(const PoolBox& box, std::byte* out, const std::byte* x) {
  using T = Computed<Stored>;
  const LoopNest outputs(box.outputs);
  for (int64_t i = 0; i < outputs.size(); ++i) {
    const Offsets at = outputs.at(i);
    Stored& mean = *reinterpret_cast<Stored*>(out + at[pool_out]);
    if (std::isfinite(static_cast<T>(mean))) continue;
    FloatSum<double> sum;
    for (const int64_t shift : box.shifts) {
      const auto term = static_cast<T>(*reinterpret_cast<const Stored*>(x + at[pool_x] + shift));
      sum.absorb(term * overflow_scale);
    }
    mean = Stored(static_cast<T>(sum.total() / static_cast<double>(box.counted) / overflow_scale));
  }
}

}  // namespace

void mend_overflowed_means(const sdk::Invocation& call) {
  const sdk::AvgPoolArgs args(call.raw());
  const sdk::Operand out = args.out();
  // Sums of f16 have room enough in f32.
  if (out.dtype() == DType::f16) return;
  const auto mend = out.dtype() == DType::f32   ? mend_box<float>
                    : out.dtype() == DType::f64 ? mend_box<double>
                                                : mend_box<BFloat16>;
  for (const PoolBox& box : pool_boxes(sdk::window_of(args, args.window()),
                                       args.count_pads() ? Pooling::mean_with_pads : Pooling::mean,
                                       axes_of(out.shape(), {out, args.x()})))
    mend(box, out.data() + box.origin[pool_out], args.x().data() + box.origin[pool_x]);
}

}  // namespace opdock::cpu
