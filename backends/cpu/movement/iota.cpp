#include <algorithm>
#include <numeric>

#include "elementwise/cast.hpp"
#include "kernels/movement.hpp"
#include "layout/loop_nest.hpp"
#include "layout/stage.hpp"
#include "machine/threads.hpp"

namespace opdock::cpu {
namespace {

class IotaKernel final : public sdk::Prepared {
 public:
  explicit IotaKernel(const sdk::IotaArgs& args)
      : cast_(find_cast_loop(DType::i64, args.dtype())),
        stride_(byte_stride(args.out(), 0)),
        target_(args.dtype(), {0, stride_}),
        threads_(threads_for(args.count(), args.threads())) {}

  void run(const sdk::Invocation& call) const override {
    parallel_for(threads_, call.output().extent(0), [&](int64_t begin, int64_t end, int /*part*/) {
      constexpr int64_t capacity = 1024;
      std::array<int64_t, capacity> indices;
      StageBuffer<capacity> results;
      const void* input = indices.data();
      for (int64_t first = begin; first < end; first += capacity) {
        const TileShape shape{1, std::min(capacity, end - first)};
        std::iota(indices.begin(), indices.begin() + shape.columns, first);
        std::byte* out = call.output().data() + first * stride_;
        cast_(target_.place_for(out, shape, results.bytes), &input, shape.columns, nullptr);
        target_.write(out, shape, results.bytes);
      }
    });
  }

 private:
  Loop cast_;
  int64_t stride_;
  Stage target_;
  int threads_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::iota(const sdk::IotaArgs& args,
                                             sdk::Preparation& /*preparation*/) {
  return std::make_unique<IotaKernel>(args);
}

}  // namespace opdock::cpu
