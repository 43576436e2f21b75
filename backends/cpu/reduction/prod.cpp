// prod of floats: each output takes its factors one after the other.
#include <algorithm>
#include <array>
#include <span>

#include "kernels/reduction.hpp"
#include "layout/loop_nest.hpp"
#include "machine/threads.hpp"
#include "reduction/float_product.hpp"

namespace opdock::cpu {
namespace {

template <class T>
class ProdKernel final : public sdk::Prepared {
 public:
  explicit ProdKernel(const sdk::ProdArgs& args)
      : threads_(threads_for(args.x().element_count(), args.threads())) {
    const Axes axes = axes_of(args.x().shape(), {args.out(), args.x()});
    Axes kept;
    Axes reduced;
    for (int64_t axis = 0; axis < args.x().rank(); ++axis)
      (args.out().extent(axis) == 1 ? reduced : kept).push_back(axes[axis]);
    sort_by_stride(kept, in_x);
    sort_by_stride(reduced, in_x);
    outer_outputs_ = LoopNest(kept);
    outer_factors_ = LoopNest(reduced);
    outputs_ = outer_outputs_.take_innermost();
    factors_ = outer_factors_.take_innermost();
    block_ = outputs_.strides[in_x] < factors_.strides[in_x] ? widest_block : 8;
  }

  void run(const sdk::Invocation& call) const override {
    const int64_t blocks = ceil_div(outputs_.extent, block_);
    parallel_for(threads_, outer_outputs_.size() * blocks, [&](int64_t begin, int64_t end, int) {
      std::array<FloatProduct, widest_block> products;
      for (int64_t block = begin; block < end; ++block) {
        const int64_t first = block % blocks * block_;
        Offsets start = outer_outputs_.at(block / blocks);
        advance(start, outputs_, first);
        multiply(call.output().data() + start[in_out], call.operand(0).data() + start[in_x],
                 std::span(products).first(std::min(block_, outputs_.extent - first)));
      }
    });
  }

 private:
  enum : size_t { in_out, in_x };
  static constexpr int64_t widest_block = 256;

  /// Neighbouring outputs advance together, so that none waits for its own last multiplication.
  void multiply(std::byte* out, const std::byte* x, std::span<FloatProduct> products) const {
    const int64_t count = std::ssize(products);
    const int64_t factor_stride = factors_.strides[in_x];
    const int64_t output_stride = outputs_.strides[in_x];
    std::ranges::fill(products, FloatProduct());
    for (int64_t row = 0; row < outer_factors_.size(); ++row) {
      const int64_t row_offset = outer_factors_.at(row)[in_x];
      const auto at = [&](int64_t factor, int64_t output) -> double {
        return *reinterpret_cast<const T*>(x + row_offset + factor * factor_stride +
                                           output * output_stride);
      };
      int64_t factor = 0;
      // The product of four f32 cannot leave the range of f64.
      for (; std::is_same_v<T, float> && factor + 4 <= factors_.extent; factor += 4) {
        for (int64_t i = 0; i < count; ++i)
          products[i].absorb((at(factor, i) * at(factor + 1, i)) *
                             (at(factor + 2, i) * at(factor + 3, i)));
      }
      for (; factor < factors_.extent; ++factor) {
        for (int64_t i = 0; i < count; ++i) products[i].absorb(at(factor, i));
      }
    }
    for (int64_t i = 0; i < count; ++i) {
      *reinterpret_cast<T*>(out + i * outputs_.strides[in_out]) =
          static_cast<T>(products[i].total());
    }
  }

  LoopNest outer_outputs_;
  LoopNest outer_factors_;
  Axis outputs_;
  Axis factors_;
  int64_t block_ = 0;
  int threads_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::prod(const sdk::ProdArgs& args,
                                             sdk::Preparation& /*preparation*/) {
  if (args.x().dtype() == DType::f32) return std::make_unique<ProdKernel<float>>(args);
  return std::make_unique<ProdKernel<double>>(args);
}

}  // namespace opdock::cpu
