// The oracle is judged by values worked out by hand or taken from tables of the functions.
#pragma once

#include <limits>
#include <opdock/opdock.hpp>

#include "support/checks.hpp"

namespace opdock::test {

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double inf = std::numeric_limits<double>::infinity();

inline Tensor of(DType dtype, const std::vector<double>& values, Ints shape = {}) {
  return tensor(values, shape.empty() ? std::vector{std::ssize(values)} : shape.to_vector(), dtype,
                Device("reference"));
}

inline Tensor reals(const std::vector<double>& values, Ints shape = {}) {
  return of(DType::f64, values, shape);
}

struct Known {
  std::string op;
  std::vector<Value> args;
  Numbers expected;
  /// For results that are not exact in binary.
  double relative = 0;
};

std::vector<Known> known_elementwise();
std::vector<Known> known_structured();

}  // namespace opdock::test
