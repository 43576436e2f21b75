// Pooling, as the elementwise maximum or sum of x shifted by each tap. oneDNN's maximum would drop
// NaN.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "elementwise/functor.hpp"
#include "kernels/window.hpp"
#include "layout/stage.hpp"
#include "layout/tiling.hpp"
#include "machine/threads.hpp"
#include "simd/folds.hpp"
#include "window/line_pool.hpp"
#include "window/pool_overflow.hpp"

namespace opdock::cpu {
namespace {

constexpr int64_t tile_capacity = 1024;

/// Gives whether all the means are finite.
template <class T>
bool divide(void* sums, int64_t count, int64_t divisor) {
  auto* const means = static_cast<T*>(sums);
  T probe = 0;
#pragma omp simd reduction(+ : probe)
  for (int64_t i = 0; i < count; ++i) {
    means[i] /= static_cast<T>(divisor);
    probe += means[i] * 0;
  }
  return probe == 0;
}

class PoolKernel final : public sdk::Prepared {
 public:
  PoolKernel(const sdk::Invocation& args, const Window& window, Pooling pooling, const Axes& axes,
             sdk::Preparation& preparation)
      : is_mean_(pooling != Pooling::max),
        computed_(computed_dtype(args.output().dtype())),
        combine_(find_functor_loop(is_mean_ ? FunctorId::add : FunctorId::maximum,
                                   args.output().dtype())),
        fold_(find_shifted_fold(is_mean_ ? Fold::sum : Fold::max)) {
    const sdk::Operand out = args.output();
    for (const PoolBox& box : pool_boxes(window, pooling, axes)) {
      const Tiling tiling(box.outputs, tile_capacity);
      preparation.add_prepared_bytes(sizeof(TiledBox) + box.shifts.size() * sizeof(int64_t));
      boxes_.push_back(
          {tiling, box.shifts, box.origin, box.counted,
           Stage(out.dtype(), tiling.strides(pool_out)), Stage(out.dtype(), tiling.strides(pool_x)),
           threads_for(tiling.element_count() * std::ssize(box.shifts), args.threads()),
           out.dtype() == DType::f32 && tiling.strides(pool_x).column == sizeof(float)});
    }
  }

  void run(const sdk::Invocation& call) const override {
    std::atomic<bool> may_have_overflowed = false;
    for (const TiledBox& box : boxes_) {
      std::byte* out = call.output().data() + box.origin[pool_out];
      const std::byte* x = call.operand(0).data() + box.origin[pool_x];
      parallel_for(box.threads, box.tiling.tile_count(), [&](int64_t begin, int64_t end, int) {
        box.tiling.for_each(begin, end, [&](const Offsets& offsets, TileShape shape) {
          if (!pool_tile(box, out + offsets[pool_out], x + offsets[pool_x], shape))
            may_have_overflowed = true;
        });
      });
    }
    if (may_have_overflowed) mend_overflowed_means(call);
  }

 private:
  struct TiledBox {
    Tiling tiling;
    std::vector<int64_t> shifts;
    Offsets origin;
    int64_t counted;
    Stage target;
    Stage source;
    int threads;
    bool has_rows_of_floats;
  };

  void combine_staged(const TiledBox& box, void* pooled, const std::byte* x,
                      TileShape shape) const {
    StageBuffer<tile_capacity> shifted;
    if (is_mean_) std::memset(pooled, 0, shape.size() * size_of(computed_));
    for (size_t tap = 0; tap < box.shifts.size(); ++tap) {
      const void* next = box.source.read(x + box.shifts[tap], shape, shifted.bytes);
      const void* const inputs[] = {tap == 0 && !is_mean_ ? next : pooled, next};
      combine_(pooled, inputs, shape.size(), nullptr);
    }
  }

  /// Gives false if a mean is not finite.
  bool pool_tile(const TiledBox& box, std::byte* out, const std::byte* x, TileShape shape) const {
    StageBuffer<tile_capacity> results;
    void* pooled = box.target.place_for(out, shape, results.bytes);
    if (box.has_rows_of_floats && shape.columns >= fewest_shifted_columns) {
      fold_(static_cast<float*>(pooled), x, box.tiling.strides(pool_x).row, box.shifts, shape);
    } else {
      combine_staged(box, pooled, x, shape);
    }
    const auto to_means = computed_ == DType::f32 ? divide<float> : divide<double>;
    const bool is_done = !is_mean_ || to_means(pooled, shape.size(), box.counted);
    box.target.write(out, shape, results.bytes);
    return is_done;
  }

  bool is_mean_;
  DType computed_;
  Loop combine_;
  ShiftedFold fold_;
  std::vector<TiledBox> boxes_;
};

std::unique_ptr<sdk::Prepared> make_pool(const sdk::Invocation& call, Ints taps,
                                         const Window& window, Pooling pooling,
                                         sdk::Preparation& preparation) {
  decline_large_window(taps);
  const sdk::Operand out = call.output();
  const sdk::Operand x = call.operand(0);
  Axes axes = axes_of(out.shape(), {out, x});
  if (preparation.outputs_are_free())
    choose_output_strides(preparation, out, strides_like(out.shape(), x), axes);
  if (auto by_lines = make_line_pool(call, window, pooling, axes, preparation)) return by_lines;
  return std::make_unique<PoolKernel>(call, window, pooling, axes, preparation);
}

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::max_pool(const sdk::MaxPoolArgs& args,
                                                 sdk::Preparation& preparation) {
  return make_pool(args, args.window(), sdk::window_of(args, args.window()), Pooling::max,
                   preparation);
}

std::unique_ptr<sdk::Prepared> kernels::avg_pool(const sdk::AvgPoolArgs& args,
                                                 sdk::Preparation& preparation) {
  return make_pool(args, args.window(), sdk::window_of(args, args.window()),
                   args.count_pads() ? Pooling::mean_with_pads : Pooling::mean, preparation);
}

}  // namespace opdock::cpu
