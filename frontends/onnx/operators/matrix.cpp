// Matrix products.
#include <fmt/core.h>

#include <cmath>

#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

Results matmul_node(const NodeCall& call) { return {matmul(call.input(0), call.input(1))}; }

Tensor gemm_factor(const NodeCall& call, size_t index, std::string_view transposed) {
  const Tensor& x = call.input(index);
  if (x.rank() != 2) {
    reject(fmt::format("input {} must be a matrix, but is {}", index, to_string(x.shape())));
  }
  return call.flag(transposed) ? transpose(x) : x;
}

/// Our gemm is for floats. Integers pass through them only where a coefficient has a fraction.
Tensor integer_gemm(const Tensor& a, const Tensor& b, const Tensor& c, double alpha, double beta) {
  const auto scaled = [](const Tensor& x, double factor) {
    const bool is_whole = std::abs(factor) < 0x1p31 && factor == std::trunc(factor);
    if (!is_whole) return cast(x, DType::f64) * factor;
    return factor == 1 ? x : x * static_cast<int64_t>(factor);
  };
  const Tensor product = scaled(matmul(a, b), alpha);
  return as_dtype(c ? product + scaled(expand(c, product.shape()), beta) : product, a.dtype());
}

Tensor scaled_product(const NodeCall& call, const Tensor& a) {
  const Tensor b = gemm_factor(call, 1, "transB");
  const double alpha = call.real("alpha", 1.0F);
  const double beta = call.real("beta", 1.0F);
  return is_float(a.dtype()) ? gemm(a, b, call.input(2), alpha, beta)
                             : integer_gemm(a, b, call.input(2), alpha, beta);
}

Results gemm_node(const NodeCall& call) {
  return {scaled_product(call, gemm_factor(call, 0, "transA"))};
}

/// The first factor may be a vector, or a batch of matrices.
Results gemm_of_any_rank(const NodeCall& call) {
  const Tensor& a = call.input(0);
  if (a.rank() == 0) reject("input 0 needs an axis, but is a scalar");
  if (a.rank() > 1) return {scaled_product(call, call.flag("transA") ? transpose(a) : a)};
  if (call.input(2) && call.input(2).rank() > 1) {
    reject(fmt::format("input 2 is {}, which does not broadcast to a vector",
                       to_string(call.input(2).shape())));
  }
  return {select(scaled_product(call, flattened(a, 0)), 0, 0)};
}

}  // namespace

Translations matrix_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"Gemm", 6, gemm_node, {data, data, data}, "alpha beta transA transB broadcast"},
      {"Gemm", 7, gemm_node, {data, data, data}, "alpha beta transA transB"},
      {"Gemm", 11, gemm_node, {data, data, optional_data}, "alpha beta transA transB"},
      {"Gemm", 29, gemm_of_any_rank, {data, data, optional_data}, "alpha beta transA transB"},
      {"MatMul", 6, matmul_node, {data, data}},
  };
  return table;
}

}  // namespace opdock::onnx
