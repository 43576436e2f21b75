// sum, mean, max, min, argmax and argmin: the walk over the terms, which is the same for all of
// them.
#include "kernels/reduction.hpp"

#include <algorithm>
#include <cmath>

#include "layout/loop_nest.hpp"
#include "layout/stage.hpp"
#include "machine/threads.hpp"
#include "reduction/float_sum.hpp"
#include "reduction/reducers.hpp"

namespace opdock::cpu {
namespace {

constexpr size_t out_operand = 0;
constexpr size_t x_operand = 1;

constexpr int64_t tile_capacity = 4096;
constexpr int64_t max_block = 1024;
/// These also bound the rounding error of a column's partial sum. The second is for vectors of
/// columns that are read where they lie, whose terms are added in fours.
constexpr int64_t terms_per_column = 16;
constexpr int64_t terms_per_wide_column = 64;

using BlockStates = std::array<ReducerState, max_block>;

/// Reduces a block of neighbouring outputs at a time. Its terms are read in tiles whose rows follow
/// x's memory: each row belongs to one output, or else each column does.
class ReductionKernel final : public sdk::Prepared {
 public:
  ReductionKernel(Reduction reduction, const sdk::Invocation& call, sdk::Preparation& preparation)
      : reducer_(find_reducer(reduction, computed_dtype(call.operand(0).dtype()))),
        reduction_(reduction),
        dtype_(call.operand(0).dtype()) {
    const sdk::Operand x = call.operand(0);
    const sdk::Operand out = call.output();
    const Axes axes = axes_of(x.shape(), {out, x});
    Axes kept;
    Axes reduced;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      (out.extent(axis) == 1 ? reduced : kept).push_back(axes[axis]);
    }
    sort_by_stride(kept, x_operand);
    sort_by_stride(reduced, x_operand);
    outer_outputs_ = LoopNest(kept);
    outer_terms_ = LoopNest(reduced);
    term_count_ = outer_terms_.size();
    outputs_ = outer_outputs_.take_innermost();
    terms_ = outer_terms_.take_innermost();
    plan_tiles(x, out);

    threads_ = threads_for(x.element_count(), call.threads());
    splits_terms_ = block_count() < threads_ && term_count_ >= threads_;
    if (splits_terms_) preparation.request_workspace(threads_ * sizeof(BlockStates));
    is_one_fold_ = reduction != Reduction::mean && reduction != Reduction::argmax &&
                   reduction != Reduction::argmin && reads_in_place_ && !by_columns_ &&
                   term_count_ == tile_terms_ && term_count_ == terms_.extent &&
                   outer_outputs_.size() == 1 && target_.is_direct({1, outputs_.extent});
  }

  void run(const sdk::Invocation& call) const override {
    if (!is_one_fold_) return reduce_blocks(call);
    parallel_for(threads_, outputs_.extent, [&](int64_t begin, int64_t end, int /*part*/) {
      std::byte* out = call.output().data() + begin * outputs_.strides[out_operand];
      const std::byte* x = call.operand(0).data() + begin * outputs_.strides[x_operand];
      reducer_.folds.each_row(out, x, row_stride_, {end - begin, term_count_});
      mend_overflows(out, x, end - begin);
    });
  }

 private:
  void reduce_blocks(const sdk::Invocation& call) const {
    parallel_for(splits_terms_ ? 1 : threads_, block_count(), [&](int64_t begin, int64_t end, int) {
      for (int64_t block = begin; block < end; ++block) reduce_block(call, block);
    });
  }

  void plan_tiles(sdk::Operand x, sdk::Operand out) {
    const int64_t output_stride = outputs_.strides[x_operand];
    const int64_t term_stride = terms_.strides[x_operand];
    constexpr int64_t short_row = 8;
    by_columns_ =
        outputs_.extent >= short_row && (output_stride < term_stride || terms_.extent < short_row);
    const TileStrides strides = by_columns_ ? TileStrides{term_stride, output_stride}
                                            : TileStrides{output_stride, term_stride};
    source_ = Stage(x.dtype(), strides);
    target_ = Stage(out.dtype(), {0, outputs_.strides[out_operand]});
    reads_in_place_ = !is_half(x.dtype()) && strides.column == element_size(x);
    row_stride_ = strides.row / element_size(x);

    if (by_columns_ && reads_in_place_ && element_size(x) >= 4 && outputs_.extent >= 16) {
      tile_terms_ = terms_per_wide_column;
      block_ = ceil_div(ceil_div(outputs_.extent, ceil_div(outputs_.extent, max_block)), 16) * 16;
    } else {
      tile_terms_ =
          by_columns_ ? terms_per_column : std::clamp<int64_t>(terms_.extent, 1, tile_capacity);
      block_ = std::min({outputs_.extent, max_block, tile_capacity / tile_terms_});
    }
    blocks_per_row_ = ceil_div(outputs_.extent, block_);
  }

  int64_t block_count() const { return outer_outputs_.size() * blocks_per_row_; }

  void reduce_block(const sdk::Invocation& call, int64_t block) const {
    const int64_t first = block % blocks_per_row_ * block_;
    const int64_t count = std::min(block_, outputs_.extent - first);
    Offsets offsets = outer_outputs_.at(block / blocks_per_row_);
    advance(offsets, outputs_, first);
    const std::byte* x = call.operand(0).data() + offsets[x_operand];

    BlockStates own;
    BlockStates* states = splits_terms_ ? call.workspace<BlockStates>() : &own;
    const int parts = splits_terms_ ? threads_ : 1;
    parallel_for(parts, term_count_, [&](int64_t begin, int64_t end, int part) {
      fold_terms(states[part].data(), x, count, begin, end);
    });
    for (int part = 1; part < parts; ++part) {
      reducer_.merge(states->data(), states[part].data(), count);
    }

    StageBuffer<max_block> results;
    std::byte* out = call.output().data() + offsets[out_operand];
    const TileShape shape{1, count};
    void* place = target_.place_for(out, shape, results.bytes);
    reducer_.finish(place, states->data(), count, term_count_);
    mend_overflows(place, x, count);
    target_.write(out, shape, results.bytes);
  }

  /// A partial sum can overflow though the whole sum, or the mean, does not. So each of these dense
  /// results that is not finite is worked out again. Sums of f16 have room enough in f32.
  void mend_overflows(void* results, const std::byte* x, int64_t count) const {
    if (reduction_ != Reduction::sum && reduction_ != Reduction::mean) return;
    if (dtype_ == DType::f32) add_again<float>(static_cast<float*>(results), x, count);
    if (dtype_ == DType::bf16) add_again<BFloat16>(static_cast<float*>(results), x, count);
    if (dtype_ == DType::f64) add_again<double>(static_cast<double*>(results), x, count);
  }

  template <class Stored, class T>
  void add_again(T* results, const std::byte* x, int64_t count) const {
    if (count == 1 && std::isfinite(*results)) return;
    // This is zero, unless a result is infinite or NaN.
    T probe = 0;
#pragma omp simd reduction(+ : probe)
    for (int64_t i = 0; i < count; ++i) probe += results[i] * 0;
    if (probe == 0) return;
    const double divisor = reduction_ == Reduction::mean ? static_cast<double>(term_count_) : 1;
    for (int64_t i = 0; i < count; ++i) {
      if (std::isfinite(results[i])) continue;
      const double scaled = scaled_sum<Stored, T>(x + i * outputs_.strides[x_operand]);
      results[i] = static_cast<T>(scaled / divisor / overflow_scale);
    }
  }

  /// The terms of one output, each times `overflow_scale`.
  template <class Stored, class T>
  double scaled_sum(const std::byte* x) const {
    FloatSum<double> sum;
    for (int64_t row = 0; row < outer_terms_.size(); ++row) {
      const int64_t row_offset = outer_terms_.at(row)[x_operand];
      for (int64_t i = 0; i < terms_.extent; ++i) {
        const std::byte* place = x + row_offset + i * terms_.strides[x_operand];
        const auto term = static_cast<T>(*reinterpret_cast<const Stored*>(place));
        if (std::isnan(term)) return term;
        sum.absorb(term * overflow_scale);
      }
    }
    return sum.total();
  }

  void fold_terms(void* states, const std::byte* x, int64_t outputs, int64_t begin,
                  int64_t end) const {
    StageBuffer<tile_capacity> buffer;
    StageBuffer<max_block> partials;
    reducer_.start(states, outputs);
    for (int64_t index = begin, count = 0; index < end; index += count) {
      const int64_t place = index % terms_.extent;
      count = std::min({tile_terms_, terms_.extent - place, end - index});
      const std::byte* tile =
          x + outer_terms_.at(index / terms_.extent)[x_operand] + place * terms_.strides[x_operand];
      const TileShape shape = by_columns_ ? TileShape{count, outputs} : TileShape{outputs, count};
      const void* rows = reads_in_place_ ? tile : source_.read(tile, shape, buffer.bytes);
      const int64_t stride = reads_in_place_ ? row_stride_ : shape.columns;
      (by_columns_ ? reducer_.folds.each_column : reducer_.folds.each_row)(partials.bytes, rows,
                                                                           stride, shape);
      reducer_.absorb(states, partials.bytes, outputs,
                      {rows, by_columns_ ? 1 : stride, by_columns_ ? stride : 1, index, count});
    }
  }

  Reducer reducer_;
  Reduction reduction_;
  DType dtype_;
  LoopNest outer_outputs_;
  LoopNest outer_terms_;
  Axis outputs_;
  Axis terms_;
  Stage source_;
  Stage target_;
  int64_t term_count_ = 0;
  int64_t block_ = 0;
  int64_t blocks_per_row_ = 0;
  int64_t tile_terms_ = 0;
  int64_t row_stride_ = 0;
  int threads_ = 1;
  bool by_columns_ = false;
  bool reads_in_place_ = false;
  bool splits_terms_ = false;  ///< With too few outputs to share out.
  bool is_one_fold_ = false;   ///< Each output is the fold of one dense row, as it comes.
};

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> sum(const sdk::SumArgs& args, sdk::Preparation& preparation) {
  return std::make_unique<ReductionKernel>(Reduction::sum, args, preparation);
}

std::unique_ptr<sdk::Prepared> mean(const sdk::MeanArgs& args, sdk::Preparation& preparation) {
  return std::make_unique<ReductionKernel>(Reduction::mean, args, preparation);
}

std::unique_ptr<sdk::Prepared> max(const sdk::MaxArgs& args, sdk::Preparation& preparation) {
  return std::make_unique<ReductionKernel>(Reduction::max, args, preparation);
}

std::unique_ptr<sdk::Prepared> min(const sdk::MinArgs& args, sdk::Preparation& preparation) {
  return std::make_unique<ReductionKernel>(Reduction::min, args, preparation);
}

std::unique_ptr<sdk::Prepared> argmax(const sdk::ArgmaxArgs& args, sdk::Preparation& preparation) {
  return std::make_unique<ReductionKernel>(Reduction::argmax, args, preparation);
}

std::unique_ptr<sdk::Prepared> argmin(const sdk::ArgminArgs& args, sdk::Preparation& preparation) {
  return std::make_unique<ReductionKernel>(Reduction::argmin, args, preparation);
}

}  // namespace kernels
}  // namespace opdock::cpu
