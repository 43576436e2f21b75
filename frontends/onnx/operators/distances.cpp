// CDist, which skl2onnx writes for nearest neighbours and Gaussian processes if it is asked to.
#include <fmt/core.h>

#include "operators/choice.hpp"
#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

bool distance_takes_root(const Attributes& attributes) {
  return choice_of(attributes, "metric", false, {"sqeuclidean", "euclidean"});
}

void check_cdist(const Attributes& attributes) { distance_takes_root(attributes); }

/// As one GEMM, like ONNX Runtime's, so small distances are only as exact as the squared norms.
Results cdist_node(const NodeCall& call) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  require_one_dtype(a, b);
  if (a.rank() != 2 || b.rank() != 2 || a.shape()[1] != b.shape()[1] || !is_float(a.dtype())) {
    reject(fmt::format("the inputs must be matrices of floats with one width, but are {}{} and {}",
                       name_of(a.dtype()), to_string(a.shape()), to_string(b.shape())));
  }
  const Tensor squares =
      maximum(gemm(a * -2, transpose(b), sum(b * b, {1})) + sum(a * a, {1}, true), 0);
  return {distance_takes_root(call) ? sqrt(squares) : squares};
}

}  // namespace

Translations distance_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      of_microsoft({"CDist", 1, cdist_node, {data, data}, "metric", check_cdist}),
  };
  return table;
}

}  // namespace opdock::onnx
