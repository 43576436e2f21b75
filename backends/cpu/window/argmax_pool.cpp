// argmax_pool, by the keys of a row of outputs for one tap at a time.
#include "kernels/window.hpp"
#include "machine/threads.hpp"
#include "order/keys.hpp"
#include "window/pool_boxes.hpp"

namespace opdock::cpu {
namespace {

/// The innermost loop, unless it is too short to pay for the calls that each row makes.
Axis take_row(LoopNest& loops) {
  constexpr int64_t fewest_outputs = 8;
  const Axes& axes = loops.axes();
  if (axes.empty() || axes.back().extent >= fewest_outputs) return loops.take_innermost();
  return loops.take(std::ranges::max_element(axes, {}, &Axis::extent) - axes.begin());
}

class ArgmaxPoolKernel final : public sdk::Prepared {
 public:
  ArgmaxPoolKernel(const sdk::ArgmaxPoolArgs& args, sdk::Preparation& preparation)
      : read_keys_(find_read_keys<uint32_t>(args.x().dtype())) {
    const Window window = sdk::window_of(args, args.window());
    Axes axes = axes_of(args.out().shape(), {args.out(), args.x()});
    const std::vector<PoolBox> in_memory = pool_boxes(window, Pooling::max, axes);
    // The same boxes in an image whose offsets are the wanted indices.
    const std::vector<int64_t> steps = row_major_strides(args.x().shape());
    for (int64_t axis = 0; axis < std::ssize(axes); ++axis)
      axes[axis].strides[pool_x] = axis < first_spatial_axis ? 0 : steps[axis];
    const std::vector<PoolBox> in_image = pool_boxes(window, Pooling::max, axes);

    for (size_t i = 0; i < in_memory.size(); ++i) {
      PoolBox box = in_memory[i];
      box.origin[pool_index] = in_image[i].origin[pool_x];
      for (size_t axis = 0; axis < axes.size(); ++axis)
        box.outputs[axis].strides[pool_index] = in_image[i].outputs[axis].strides[pool_x];
      sort_by_stride(box.outputs, pool_x);
      LoopNest rows(box.outputs);
      const int threads = threads_for(rows.size() * std::ssize(box.shifts), args.threads());
      // Threads share the other loops, so they need the long ones.
      const Axis row = threads > 1 ? rows.take_innermost() : take_row(rows);
      preparation.add_prepared_bytes(sizeof(Rows) + 2 * box.shifts.size() * sizeof(int64_t));
      boxes_.push_back({box.origin, rows, row, box.shifts, in_image[i].shifts, threads});
    }
  }

  void run(const sdk::Invocation& call) const override {
    for (const Rows& box : boxes_) {
      parallel_for(box.threads, box.starts.size(), [&](int64_t begin, int64_t end, int /*part*/) {
        for (int64_t row = begin; row < end; ++row) {
          Offsets start = box.starts.at(row);
          advance(start, {1, box.origin}, 1);
          search(box, call.output().data() + start[pool_out],
                 call.operand(0).data() + start[pool_x], start[pool_index]);
        }
      });
    }
  }

 private:
  static constexpr size_t pool_index = 2;

  struct Rows {
    Offsets origin;
    LoopNest starts;
    Axis row;
    std::vector<int64_t> shifts;
    std::vector<int64_t> index_shifts;
    int threads;
  };

  void search(const Rows& box, std::byte* out, const std::byte* x, int64_t index) const {
    constexpr int64_t block = 256;
    const Offsets steps = box.row.strides;
    uint32_t keys[block];
    uint32_t largest[block];
    uint32_t best[block];
    for (int64_t first = 0; first < box.row.extent; first += block) {
      const int64_t count = std::min(block, box.row.extent - first);
      const std::byte* const start = x + first * steps[pool_x];
      read_keys_(largest, start, steps[pool_x], count, 0);
      std::fill_n(best, count, 0);
      for (uint32_t tap = 1; tap < box.shifts.size(); ++tap) {
        read_keys_(keys, start + box.shifts[tap], steps[pool_x], count, 0);
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) {
          const uint32_t if_larger = keys[i] > largest[i] ? UINT32_MAX : 0;
          best[i] ^= (best[i] ^ tap) & if_larger;
          largest[i] ^= (largest[i] ^ keys[i]) & if_larger;
        }
      }
      for (int64_t i = 0; i < count; ++i) {
        *reinterpret_cast<int64_t*>(out + (first + i) * steps[pool_out]) =
            index + (first + i) * steps[pool_index] + box.index_shifts[best[i]];
      }
    }
  }

  ReadKeys<uint32_t> read_keys_;
  std::vector<Rows> boxes_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::argmax_pool(const sdk::ArgmaxPoolArgs& args,
                                                    sdk::Preparation& preparation) {
  decline_large_window(args.window());
  return std::make_unique<ArgmaxPoolKernel>(args, preparation);
}

}  // namespace opdock::cpu
