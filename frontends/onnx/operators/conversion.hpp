// Small steps that translations of several families take.
#pragma once

#include <fmt/core.h>

#include <opdock/opdock.hpp>

#include "operators/table.hpp"

namespace opdock::onnx {

/// `x` itself if it has the dtype, so that a weight is not copied.
inline Tensor as_dtype(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : cast(x, dtype);
}

/// Whether x is a constant whose magnitudes are all at most `bound`. This is for choosing between
/// two forms with one meaning; an input that must be read is `known`.
inline bool is_known_within(const Tensor& x, double bound) {
  if (x.is_placeholder()) return false;
  return x.element_count() == 0 || max(abs(as_dtype(x, DType::f64))).item<double>() <= bound;
}

/// The one element of an input whose use is `known`.
template <class T>
T known_number(const NodeCall& call, size_t input) {
  const Tensor& value = call.input(input);
  if (value.element_count() != 1) {
    reject(fmt::format("input '{}' must be one number, but is {}", call.node().inputs[input],
                       to_string(value.shape())));
  }
  return as_dtype(value, dtype_of<T>).template item<T>();
}

/// Our operators would promote; in ONNX, that is a mistake in the model.
inline void require_one_dtype(const Tensor& a, const Tensor& b) {
  if (a.dtype() == b.dtype()) return;
  reject(fmt::format("the inputs must have one dtype, but have {} and {}", name_of(a.dtype()),
                     name_of(b.dtype())));
}

/// For a translation of several steps, which should round only once.
inline Tensor widened_if_half(const Tensor& x) {
  return is_half(x.dtype()) ? cast(x, DType::f32) : x;
}

/// `x` less `centre`, which is its mean over `axes`. The rounding of a large mean can be as large
/// as the deviations, so a second pass removes what is left of it.
inline Tensor deviation_from(const Tensor& centre, const Tensor& x, Ints axes) {
  const Tensor rough = x - centre;
  return rough - mean(rough, axes, true);
}

/// `x` with extents of 1 appended, so that it broadcasts from the left.
inline Tensor padded_to_rank(const Tensor& x, int64_t rank) {
  if (x.rank() >= rank) return x;
  std::vector<int64_t> shape = x.shape().to_vector();
  shape.resize(static_cast<size_t>(rank), 1);
  return reshape(x, shape);
}

/// `x` as a matrix whose rows are its axes before `axis`.
inline Tensor flattened(const Tensor& x, size_t axis) {
  return reshape(x, {element_count(x.shape().first(axis)), element_count(x.shape().subspan(axis))});
}

/// The `count` slices along an axis from `start` on, `step` apart. Views cannot step backwards.
inline Tensor take_steps(const NodeCall& call, const Tensor& x, int64_t axis, int64_t start,
                         int64_t step, int64_t count) {
  return take(x, iota(count, DType::i64, call.host()) * step + start, axis);
}

}  // namespace opdock::onnx
