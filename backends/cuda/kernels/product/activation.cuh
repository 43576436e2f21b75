// The last step of a fused operator.
#pragma once

#include <opdock/functors/scalar.hpp>

#include "kernels/product/product.hpp"

namespace opdock::gpu {

/// Not inline, since a thread has many outputs and each would get its own copy of every case.
template <class Number>
__device__ __attribute__((noinline)) Number activated(Number number, Activation activation) {
  namespace scalar = functors::scalar;
  using V = scalar::Value<Number>;
  const V x(number);
  switch (activation) {
    case Activation::relu: return scalar::Relu{}(x).raw;
    case Activation::relu6: return scalar::Minimum{}(scalar::Relu{}(x), V(6)).raw;
    case Activation::gelu: return scalar::Gelu{GeluApproximation::none}(x).raw;
    case Activation::gelu_tanh: return scalar::Gelu{GeluApproximation::tanh}(x).raw;
    case Activation::silu: return scalar::Silu{}(x).raw;
    case Activation::hard_swish: return scalar::HardSwish{}(x).raw;
    default: return number;
  }
}

}  // namespace opdock::gpu
