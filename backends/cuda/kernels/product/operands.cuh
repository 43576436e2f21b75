// What the product kernels share: their operands, their dtypes, and the last step of an output.
#pragma once

#include "kernels/device/pack.cuh"
#include "kernels/product/activation.cuh"

namespace opdock::gpu {

struct ProductOperands {
  using Layout = sdk::ProductLayout;

  ProductOperands(const sdk::Invocation& call, const Epilogue& epilogue)
      : out(call.output().data()),
        a(call.operand(0).data()),
        b(call.operand(1).data()),
        addend(epilogue.has_addend ? call.operand(2).data() : nullptr),
        residual(epilogue.has_residual ? call.operand(3).data() : nullptr),
        offset(affine_part(call, epilogue, 0)),
        scale(affine_part(call, epilogue, 1)),
        shift(affine_part(call, epilogue, 2)) {}

  static std::byte* affine_part(const sdk::Invocation& call, const Epilogue& epilogue,
                                uint32_t part) {
    if (epilogue.affine_argument == 0) return nullptr;
    const sdk::Operand values = call.operand(epilogue.affine_argument + part);
    return values ? values.data() : nullptr;
  }

  template <class T>
  __device__ __forceinline__ void finish(Computed<T> sum, const Offsets<4>& at,
                                         const Epilogue& epilogue) const {
    Computed<T> sums[] = {sum};
    finish_pack<T>(sums, at, {}, epilogue);
  }

  /// For `count` outputs from `at` on, which are `strides` apart.
  template <class T, int width>
  __device__ __forceinline__ void finish_pack(Computed<T> (&sums)[width], const Offsets<4>& at,
                                              const Offsets<4>& strides, const Epilogue& epilogue,
                                              int count = width) const {
    using Number = Computed<T>;
    const auto strand = [&](std::byte* first, int operand) {
      return Strand{first + at[operand], strides[operand], count, {}};
    };
    if constexpr (is_real<T>) {
      const auto apply = [&](std::byte* first, int operand, auto step) {
        if (first == nullptr) return;
        const auto values = Pack<T, width>::load(strand(first, operand));
#pragma unroll
        for (int i = 0; i < width; ++i) sums[i] = step(sums[i], values[i]);
      };
      const auto plus = [](Number sum, Number value) { return sum + value; };
      const auto beta = static_cast<Number>(epilogue.beta);
#pragma unroll
      for (Number& sum : sums) sum *= static_cast<Number>(epilogue.alpha);
      apply(addend, Layout::addend, [&](Number sum, Number value) { return sum + beta * value; });
      apply(offset, Layout::addend, plus);
      apply(scale, Layout::addend, [](Number sum, Number value) { return sum * value; });
      apply(shift, Layout::addend, plus);
      apply(residual, Layout::out, plus);
      if (epilogue.activation != Activation::none) {
#pragma unroll
        for (Number& sum : sums) sum = activated(sum, epilogue.activation);
      }
    }
    Pack<T, width> results;
#pragma unroll
    for (int i = 0; i < width; ++i) results.set(i, sums[i]);
    results.store(strand(out, Layout::out));
  }

  std::byte* out;
  const std::byte* a;
  const std::byte* b;
  // The parts of the epilogue are null if they are absent.
  std::byte* addend;
  std::byte* residual;
  std::byte* offset;
  std::byte* scale;
  std::byte* shift;
};

/// `find(T{})` for the type that multiplies `dtype`. Signed integers wrap as unsigned ones do.
template <class Plan, class Find>
Launcher<Plan> product_launcher(DType dtype, Find find) {
  return visit_dtype(dtype, [&]<class T>(T type) -> Launcher<Plan> {
    if constexpr (is_real<T>) {
      return find(type);
    } else if constexpr (sizeof(T) >= 4) {
      return find(Unsigned<sizeof(T)>{});
    } else {
      return nullptr;
    }
  });
}

}  // namespace opdock::gpu
