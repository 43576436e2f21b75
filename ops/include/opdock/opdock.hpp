// The whole C++ API: the runtime, a typed function for each operator, and arithmetic.
#pragma once

#include <concepts>
#include <opdock/generated/operators.hpp>
#include <opdock/runtime.hpp>

namespace opdock {

/// Two tensors, or a tensor and a number.
template <class A, class B>
concept Operands = (std::same_as<A, Tensor> && (std::same_as<B, Tensor> || Number<B>)) ||
                   (Number<A> && std::same_as<B, Tensor>);

template <class A, class B>
  requires Operands<A, B>
Tensor operator+(const A& a, const B& b) {
  return add(a, b);
}

template <class A, class B>
  requires Operands<A, B>
Tensor operator-(const A& a, const B& b) {
  return sub(a, b);
}

template <class A, class B>
  requires Operands<A, B>
Tensor operator*(const A& a, const B& b) {
  return mul(a, b);
}

template <class A, class B>
  requires Operands<A, B>
Tensor operator/(const A& a, const B& b) {
  return div(a, b);
}

inline Tensor operator-(const Tensor& x) { return neg(x); }

}  // namespace opdock
