// Activations, as operators and as the last step of a fused one.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "elements.hpp"

namespace opdock::reference {

inline double exact_gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }

inline double tanh_gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

inline double silu_of(double x) {
  return x * std::exp(std::min(x, 0.0)) / (1 + std::exp(-std::abs(x)));
}

inline double relu6_of(double x) { return x <= 0 ? 0 : x > 6 ? 6 : x; }

/// The result of one step of an epilogue. In f32 it is rounded, as a call of its own would be, so
/// that fusing calls does not change what a later subtraction uncovers.
inline double after_step(Operand out, double value) {
  return out.dtype() == DType::f32 ? static_cast<float>(value) : value;
}

template <class Activation>
double activated(double x, Activation activation) {
  switch (activation) {
    case Activation::relu: return x <= 0 ? 0 : x;
    case Activation::relu6: return relu6_of(x);
    case Activation::gelu: return exact_gelu(x);
    case Activation::gelu_tanh: return tanh_gelu(x);
    case Activation::silu: return silu_of(x);
    case Activation::hard_swish: return x * (relu6_of(x + 3) / 6);
    default: return x;
  }
}

/// Adds a fused operator's addend to one of its sums, and applies its activation.
template <class Args>
double finish_fused(const Args& args, const Index& index, double sum) {
  double x = after_step(args.out(), sum);
  if (args.addend()) x = after_step(args.out(), x + load<double>(args.addend(), index));
  return activated(x, args.activation());
}

}  // namespace opdock::reference
