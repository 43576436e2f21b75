// cumsum and cumprod: each lane is walked from its first element to its last, beside its neighbours
// if they are the next elements in memory.
#include "kernels/scan.hpp"

#include "layout/lanes.hpp"
#include "layout/range.hpp"
#include "machine/threads.hpp"
#include "reduction/float_product.hpp"
#include "reduction/float_sum.hpp"
#include "reduction/wrapping_sum.hpp"
#include "simd/scan_loops.hpp"

namespace opdock::cpu {
namespace {

template <class T, class Running>
void scan_lane(const std::byte* x, std::byte* out, const Axis& lane, bool exclusive) {
  Running running;
  for (int64_t i = 0; i < lane.extent; ++i) {
    const Running before = running;
    running.absorb(*reinterpret_cast<const T*>(x + i * lane.strides[0]));
    *reinterpret_cast<T*>(out + i * lane.strides[1]) =
        static_cast<T>(exclusive ? before.total() : running.total());
  }
}

using ScanLane = void (*)(const std::byte*, std::byte*, const Axis&, bool);

class ScanKernel final : public sdk::Prepared {
 public:
  template <class Args>
  ScanKernel(const Args& args, ScanLane scan, bool multiplies)
      : lanes_({args.x(), args.out()}, args.axis()),
        scan_(scan),
        exclusive_(args.exclusive()),
        element_(element_size(args.x())),
        threads_(threads_for(args.x().element_count(), args.threads())) {
    const Axes& others = lanes_.starts.axes();
    if (!others.empty() && others.back().strides == Offsets{element_, element_}) {
      scan_columns_ = find_column_scan(args.x().dtype(), multiplies);
      columns_ = lanes_.starts.take_innermost().extent;
      const int64_t for_threads = ceil_div(threads_, lanes_.starts.size());
      strips_ = std::max(ceil_div(columns_, most_scanned_columns),
                         std::min(for_threads, ceil_div(columns_, grain)));
    }
    if (!args.reverse()) return;
    advance(first_, lanes_.along, lanes_.along.extent - 1);
    for (int64_t& stride : lanes_.along.strides) stride = -stride;
  }

  void run(const sdk::Invocation& call) const override {
    const Axis& along = lanes_.along;
    const int64_t units = lanes_.starts.size() * strips_;
    parallel_for(threads_, units, [&](int64_t begin, int64_t end, int /*part*/) {
      for (int64_t unit = begin; unit < end; ++unit) {
        const Offsets start = lanes_.starts.at(unit / strips_);
        const std::byte* x = call.operand(0).data() + start[0] + first_[0];
        std::byte* out = call.output().data() + start[1] + first_[1];
        if (scan_columns_ == nullptr) {
          scan_(x, out, along, exclusive_);
          continue;
        }
        const Range strip = Range{0, columns_}.part(unit % strips_, strips_, grain);
        scan_columns_({out + strip.begin * element_, x + strip.begin * element_, along.strides[1],
                       along.strides[0], TileShape{along.extent, strip.size()}, exclusive_});
      }
    });
  }

 private:
  /// Threads that shared a cache line would take it from each other in every row.
  static constexpr int64_t grain = 16;
  static_assert(most_scanned_columns % grain == 0);

  Lanes lanes_;
  Offsets first_{};
  ScanLane scan_;
  bool exclusive_;
  int64_t element_;
  int threads_;
  /// Null unless `columns_` lanes lie side by side at each start. They are cut into `strips_`.
  ScanColumns scan_columns_ = nullptr;
  int64_t columns_ = 1;
  int64_t strips_ = 1;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::cumsum(const sdk::CumsumArgs& args,
                                               sdk::Preparation& /*preparation*/) {
  const DType dtype = args.x().dtype();
  const ScanLane scan = dtype == DType::f32   ? scan_lane<float, FloatSum<float>>
                        : dtype == DType::f64 ? scan_lane<double, FloatSum<double>>
                                              : scan_lane<uint64_t, WrappingSum>;
  return std::make_unique<ScanKernel>(args, scan, false);
}

std::unique_ptr<sdk::Prepared> kernels::cumprod(const sdk::CumprodArgs& args,
                                                sdk::Preparation& /*preparation*/) {
  const ScanLane scan = args.x().dtype() == DType::f32 ? scan_lane<float, FloatProduct>
                                                       : scan_lane<double, FloatProduct>;
  return std::make_unique<ScanKernel>(args, scan, true);
}

}  // namespace opdock::cpu
