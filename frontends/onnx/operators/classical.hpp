// What the operators of classical machine learning share: their domain, inputs and stored arrays.
#pragma once

#include <fmt/core.h>

#include "operators/class_labels.hpp"
#include "operators/conversion.hpp"
#include "reading/tensor_loader.hpp"

namespace opdock::onnx {

constexpr Translation of_onnx_ml(Translation row) {
  row.domain = classical_domain;
  return row;
}

/// The first input as [rows, features] of this dtype. A vector is one row.
inline Tensor feature_rows(const NodeCall& call, DType dtype) {
  const Tensor& x = call.input(0);
  if (x.rank() != 1 && x.rank() != 2) {
    reject(fmt::format("the input must be [rows, features] or [features], but is {}",
                       to_string(x.shape())));
  }
  return as_dtype(x.rank() == 1 ? flattened(x, 0) : x, dtype);
}

/// The same in f32, for a model that reads every feature.
inline Tensor rows_of_width(const NodeCall& call, int64_t features) {
  const Tensor x = feature_rows(call, DType::f32);
  if (x.shape()[1] == features) return x;
  reject(fmt::format("the model was fitted to {} features, but the input has {}", features,
                     x.shape()[1]));
}

/// [rows, columns]: each row of x times each of `weights` [columns, features]. Kernels spread a
/// product's columns over their vector lanes, so with few of those it is computed transposed.
inline Tensor weighted_sums(const Tensor& x, const Tensor& weights) {
  const bool is_thin = weights.shape()[0] < 8 && x.shape()[0] >= 64;
  return is_thin ? transpose(matmul(weights, transpose(x))) : matmul(x, transpose(weights));
}

/// A constant that all plans of the model share.
template <class T>
Tensor stored_array(const std::vector<T>& values, Ints shape, Device host) {
  return as_weight_if_large(from_bytes(std::as_bytes(std::span(values)), shape, dtype_of<T>, host));
}

inline void require_length(std::string_view attribute, size_t found, int64_t wanted) {
  if (static_cast<int64_t>(found) == wanted) return;
  reject(fmt::format("'{}' must have {} elements, but has {}", attribute, wanted, found));
}

/// The length of each of `rows` rows that an attribute holds one after another.
inline int64_t row_length(std::string_view attribute, size_t elements, int64_t rows) {
  const auto count = static_cast<int64_t>(elements);
  if (rows > 0 && count > 0 && count % rows == 0) return count / rows;
  reject(fmt::format("'{}' must hold {} rows of one length, but has {} elements", attribute, rows,
                     count));
}

}  // namespace opdock::onnx
