// softmax, log_softmax, layer_norm and rms_norm: all normalise each lane of x on its own.
#include "kernels/normalization.hpp"

#include <algorithm>
#include <utility>

#include "layout/loop_nest.hpp"
#include "layout/stage.hpp"
#include "machine/cache_line.hpp"
#include "machine/threads.hpp"
#include "simd/normalize_rows.hpp"

namespace opdock::cpu {
namespace {

enum : size_t { out_operand, x_operand, weight_operand, bias_operand, operand_count };

/// Treats neighbouring lanes as the rows of a tile. Lanes have any length, so the buffers for
/// staging are in the workspace: those of weight and bias, then one for each thread.
class LaneKernel : public sdk::Prepared {
 public:
  LaneKernel(Normalization kind, const Axis& lane, Axes others, const sdk::Invocation& call)
      : normalize_(find_normalize_rows(kind, computed_dtype(call.operand(0).dtype()))),
        length_(lane.extent) {
    const sdk::Operand x = call.operand(0);
    sort_by_stride(others, x_operand);
    outer_ = LoopNest(others);
    rows_ = outer_.take_innermost();
    // Lanes that run across x's memory are read a cache line's worth of them at a time.
    const int64_t least = lane.strides[x_operand] > rows_.strides[x_operand] ? 16 : 1;
    tile_rows_ = std::min(rows_.extent, std::max(least, 2048 / length_));
    tiles_per_plane_ = ceil_div(rows_.extent, tile_rows_);
    threads_ = static_cast<int>(
        std::min<int64_t>(tile_count(), threads_for(4 * x.element_count(), call.threads())));

    for (size_t i = 0; i < operand_count; ++i) {
      stages_[i] = Stage(x.dtype(), {rows_.strides[i], lane.strides[i]});
    }
    const TileShape tile{tile_rows_, length_};
    if (!stages_[x_operand].is_direct(tile) || !stages_[out_operand].is_direct(tile)) {
      tile_bytes_ = buffer_bytes(tile);
    }
    const TileShape plane{rows_.extent, length_};
    is_dense_ = outer_.size() == 1 && stages_[x_operand].is_direct(plane) &&
                stages_[out_operand].is_direct(plane);
  }

  int64_t workspace_bytes() const { return affine_bytes_ + threads_ * tile_bytes_; }

  void run(const sdk::Invocation& call) const override { normalize(call, {}); }

 protected:
  void normalize(const sdk::Invocation& call, const Affine& affine) const {
    if (!is_dense_) return normalize_tiles(call, affine);
    parallel_for(threads_, rows_.extent, [&](int64_t begin, int64_t end, int /*part*/) {
      normalize_(call.output().data() + begin * rows_.strides[out_operand],
                 call.operand(0).data() + begin * rows_.strides[x_operand], {end - begin, length_},
                 affine);
    });
  }

  void normalize_tiles(const sdk::Invocation& call, const Affine& affine) const {
    parallel_for(threads_, tile_count(), [&](int64_t begin, int64_t end, int part) {
      std::byte* buffer = call.workspace() + affine_bytes_ + part * tile_bytes_;
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t first = tile % tiles_per_plane_ * tile_rows_;
        const TileShape shape{std::min(tile_rows_, rows_.extent - first), length_};
        Offsets offsets = outer_.at(tile / tiles_per_plane_);
        advance(offsets, rows_, first);
        std::byte* out = call.output().data() + offsets[out_operand];
        const std::byte* x = call.operand(0).data() + offsets[x_operand];
        normalize_(stages_[out_operand].place_for(out, shape, buffer),
                   stages_[x_operand].read(x, shape, buffer), shape, affine);
        stages_[out_operand].write(out, shape, buffer);
      }
    });
  }

  void reserve_lane(size_t operand) {
    if (!stages_[operand].is_direct({1, length_})) affine_bytes_ = 2 * buffer_bytes({1, length_});
  }

  /// Weight or bias, after `reserve_lane`.
  const void* read_lane(const sdk::Invocation& call, size_t operand, sdk::Operand source) const {
    if (!source) return nullptr;
    std::byte* buffer = call.workspace() + (operand == bias_operand ? affine_bytes_ / 2 : 0);
    return stages_[operand].read(source.data(), {1, length_}, buffer);
  }

 private:
  static int64_t buffer_bytes(TileShape shape) {
    return in_whole_cache_lines(shape.size() * staged_element_bytes);
  }

  int64_t tile_count() const { return outer_.size() * tiles_per_plane_; }

  NormalizeRows normalize_;
  int64_t length_;
  LoopNest outer_;
  Axis rows_;
  std::array<Stage, operand_count> stages_;
  int64_t tile_rows_ = 0;
  int64_t tiles_per_plane_ = 0;
  int64_t tile_bytes_ = 0;
  int64_t affine_bytes_ = 0;
  int threads_ = 1;
  bool is_dense_ = false;
};

/// An f32 softmax whose lanes lie side by side, as those along an image's channels do.
class ColumnSoftmaxKernel final : public sdk::Prepared {
 public:
  ColumnSoftmaxKernel(const Axis& lane, LoopNest others, const sdk::Invocation& call)
      : lane_(lane),
        planes_(std::move(others)),
        columns_(planes_.take_innermost()),
        threads_(threads_for(4 * call.output().element_count(), call.threads())) {}

  static bool suits(const LoopNest& others, sdk::Operand x) {
    if (x.dtype() != DType::f32 || others.axes().empty()) return false;
    const Axis& columns = others.axes().back();
    return columns.extent >= strip && columns.strides[x_operand] == element &&
           columns.strides[out_operand] == element;
  }

  void run(const sdk::Invocation& call) const override {
    // The last strip of a plane takes the columns that are left over.
    const int64_t strips = columns_.extent / strip;
    parallel_for(threads_, planes_.size() * strips, [&](int64_t begin, int64_t end, int /*part*/) {
      for (int64_t index = begin, count = 0; index < end; index += count) {
        const int64_t first = index % strips;
        count = std::min({most_softmax_columns / strip - 1, strips - first, end - index});
        const int64_t width =
            first + count == strips ? columns_.extent - first * strip : count * strip;
        Offsets offsets = planes_.at(index / strips);
        advance(offsets, columns_, first * strip);
        softmax_(call.output().data<float>() + offsets[out_operand] / element,
                 lane_.strides[out_operand] / element,
                 call.operand(0).data<float>() + offsets[x_operand] / element,
                 lane_.strides[x_operand] / element, {lane_.extent, width});
      }
    });
  }

 private:
  static constexpr int64_t strip = fewest_softmax_columns;
  static constexpr int64_t element = sizeof(float);

  SoftmaxColumns softmax_ = find_softmax_columns();
  Axis lane_;
  LoopNest planes_;
  Axis columns_;
  int threads_;
};

sdk::Operand bias_of(const sdk::LayerNormArgs& args) { return args.bias(); }
sdk::Operand bias_of(const sdk::RmsNormArgs& /*args*/) { return {}; }

template <class Args>
class AffineKernel final : public LaneKernel {
 public:
  AffineKernel(Normalization kind, const Axis& lane, const Axes& others, const Args& args)
      : LaneKernel(kind, lane, others, args) {
    if (args.weight()) reserve_lane(weight_operand);
    if (bias_of(args)) reserve_lane(bias_operand);
  }

  void run(const sdk::Invocation& call) const override {
    const Args args(call);
    normalize(call, {read_lane(call, weight_operand, args.weight()),
                     read_lane(call, bias_operand, bias_of(args)), args.epsilon()});
  }
};

template <class Args>
std::unique_ptr<sdk::Prepared> along_one_axis(Normalization kind, const Args& args,
                                              sdk::Preparation& preparation) {
  Axes others = axes_of(args.x().shape(), {args.out(), args.x()});
  const Axis lane = others[args.axis()];
  others.erase(others.begin() + args.axis());
  if (kind == Normalization::softmax && lane.strides[x_operand] > element_size(args.x())) {
    sort_by_stride(others, x_operand);
    LoopNest columns(others);
    if (ColumnSoftmaxKernel::suits(columns, args.x()))
      return std::make_unique<ColumnSoftmaxKernel>(lane, std::move(columns), args);
  }
  auto kernel = std::make_unique<LaneKernel>(kind, lane, std::move(others), args);
  preparation.request_workspace(kernel->workspace_bytes());
  return kernel;
}

template <class Args>
std::unique_ptr<sdk::Prepared> over_last_axes(Normalization kind, const Args& args,
                                              sdk::Preparation& preparation) {
  Axes others = axes_of(args.x().shape(), {args.out(), args.x(), args.weight(), bias_of(args)});
  LoopNest lane(Axes(others.begin() + args.axis(), others.end()));
  if (lane.axes().size() > 1) sdk::decline("the normalised axes do not have a single stride");
  others.resize(args.axis());
  auto kernel = std::make_unique<AffineKernel<Args>>(kind, lane.take_innermost(), others, args);
  preparation.request_workspace(kernel->workspace_bytes());
  return kernel;
}

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> softmax(const sdk::SoftmaxArgs& args,
                                       sdk::Preparation& preparation) {
  return along_one_axis(Normalization::softmax, args, preparation);
}

std::unique_ptr<sdk::Prepared> log_softmax(const sdk::LogSoftmaxArgs& args,
                                           sdk::Preparation& preparation) {
  return along_one_axis(Normalization::log_softmax, args, preparation);
}

std::unique_ptr<sdk::Prepared> layer_norm(const sdk::LayerNormArgs& args,
                                          sdk::Preparation& preparation) {
  return over_last_axes(Normalization::layer, args, preparation);
}

std::unique_ptr<sdk::Prepared> rms_norm(const sdk::RmsNormArgs& args,
                                        sdk::Preparation& preparation) {
  return over_last_axes(Normalization::rms, args, preparation);
}

}  // namespace kernels
}  // namespace opdock::cpu
