// The tests in this folder take each way through the portable GPU kernels, at both warp widths.
// Their sizes are chosen for gpusim's two multiprocessors: see Note [Teams].
#pragma once

#include <doctest/doctest.h>

#include <opdock/opdock.hpp>

#include "support/checks.hpp"
#include "support/difference.hpp"

namespace opdock::test {

inline std::vector<Device> devices() {
  set_fallback(Fallback::error);
  return {Device("gpusim:0"), Device("gpusim:1")};
}

inline std::string describe(const std::string& op, const std::vector<Argument>& args,
                            Device device) {
  std::string text = op + " on " + device.name();
  for (const Argument& arg : args) {
    if (const auto* array = std::get_if<Array>(&arg)) text += ", " + array->text();
  }
  return text;
}

/// The output is the kernel's choice, unless a layout is given.
inline void check(const std::string& op, const std::vector<Argument>& args,
                  std::optional<Layout> output = {}) {
  const Tensor expected = call(op, values_on(reference(), args), reference());
  for (const Device device : devices()) {
    Tensor out;
    if (output) out = Array(expected.dtype(), expected.shape().to_vector(), *output).on(device);
    out = Operator(op)(values_on(device, args), {out}, device)[0];
    const std::string difference = first_difference(op, args, expected, out);
    CHECK_MESSAGE(difference.empty(), difference, " in ", describe(op, args, device));
  }
}

/// One value throughout, whose roundings all pull the same way.
inline Array repeated(double value, const Shape& shape) {
  return Array::of(DType::f32, {1}, {value}).viewed(shape, Shape(shape.size()));
}

inline Array unit_values(DType dtype, const Shape& shape, Layout layout = Layout::dense) {
  return Array::random(dtype, shape, layout, {-1, 1});
}

inline std::vector<Argument> followed_by(std::vector<Argument> args,
                                         const std::vector<Argument>& more) {
  args.insert(args.end(), more.begin(), more.end());
  return args;
}

}  // namespace opdock::test
