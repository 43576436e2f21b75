// sum, mean and cumsum.
#include "kernels/device/sum.cuh"
#include "kernels/reduction/reduction.cuh"
#include "kernels/reduction/scan.cuh"

namespace opdock::gpu {
namespace {

class IntegerTotal {
 public:
  using State = uint64_t;

  static __device__ uint64_t neutral(const ReductionPlan& /*plan*/) { return 0; }
  __device__ void add(uint64_t term, int64_t /*index*/, const ReductionPlan& /*plan*/) {
    sum_ += term;
  }
  __device__ void settle() {}
  __device__ State state() const { return sum_; }
  static __device__ State merge(State a, State b) { return a + b; }
  static __device__ uint64_t result(State total, const ReductionPlan& /*plan*/) { return total; }

  static __device__ State state_of(uint64_t term) { return term; }
  static __device__ uint64_t value_of(State total) { return total; }
  __device__ void absorb(State part) { sum_ += part; }

 private:
  uint64_t sum_ = 0;
};

/// A partial sum can overflow though the whole sum, or the mean, does not. So the terms are also
/// added scaled down, which cannot overflow but loses the smallest numbers.
template <class Number>
class FloatTotal {
 public:
  struct State {
    Number plain;
    Number scaled;
  };

  static __device__ Number neutral(const ReductionPlan& /*plan*/) { return 0; }
  __device__ void add(Number term, int64_t /*index*/, const ReductionPlan& /*plan*/) {
    plain_.add(term);
    scaled_.add(term * scale);
  }
  __device__ void settle() {
    plain_.settle();
    scaled_.settle();
  }
  __device__ State state() const { return {plain_.value(), scaled_.value()}; }
  static __device__ State merge(State a, State b) {
    return {a.plain + b.plain, a.scaled + b.scaled};
  }
  static __device__ Number result(State total, const ReductionPlan& plan) {
    const auto divisor = static_cast<Number>(plan.divisor);
    return std::isfinite(total.plain) ? total.plain / divisor : total.scaled / divisor / scale;
  }

  static __device__ State state_of(Number term) { return {term, term * scale}; }
  static __device__ Number value_of(State total) {
    return std::isfinite(total.plain) ? total.plain : total.scaled * (1 / scale);
  }
  __device__ void absorb(State part) {
    plain_.add(part.plain);
    scaled_.add(part.scaled);
    settle();
  }

 private:
  static constexpr Number scale = overflow_scale;

  Sum<Number> plain_;
  Sum<Number> scaled_;
};

}  // namespace

Scanner cumsum_scanner(DType dtype) {
  return visit_dtype(dtype, []<class T>(T /*type*/) {
    if constexpr (is_real<T>) {
      return scanner<FloatTotal<Computed<T>>, T>();
    } else {
      // Signed integers wrap as unsigned ones do.
      return scanner<IntegerTotal, uint64_t>();
    }
  });
}

Reducer sum_reducer(DType dtype, bool packs_outputs) {
  return visit_dtype(dtype, [&]<class T>(T /*type*/) {
    if constexpr (is_real<T>) {
      return reducer<FloatTotal<Computed<T>>, T>(packs_outputs);
    } else if constexpr (sizeof(T) == 8) {
      // Signed integers wrap as unsigned ones do.
      return reducer<IntegerTotal, uint64_t>(packs_outputs);
    } else {
      return Reducer{};
    }
  });
}

}  // namespace opdock::gpu
