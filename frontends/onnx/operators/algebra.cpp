// Running sums and products, contractions and determinants.
#include "operators/conversion.hpp"
#include "operators/slabs.hpp"

namespace opdock::onnx {
namespace {

template <bool multiplies>
Results running_total(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const int64_t axis = known_number<int64_t>(call, 1);
  const bool exclusive = call.flag("exclusive");
  const bool reverse = call.flag("reverse");
  const auto totals = [&](const Tensor& lanes) {
    return as_dtype(multiplies ? cumprod(lanes, axis, exclusive, reverse)
                               : cumsum(lanes, axis, exclusive, reverse),
                    x.dtype());
  };
  // Narrower integers are scanned as copies in i64.
  if (is_float(x.dtype()) || size_of(x.dtype()) == 8 || x.rank() < 2) return {totals(x)};
  return {in_slabs_of(x, axis_index(axis, x.rank()) == 0 ? 1 : 0, totals)};
}

void check_einsum(const Attributes& attributes) {
  if (!attributes.has("equation")) reject("the attribute 'equation' is missing");
}

Results einsum_node(const NodeCall& call) {
  const std::string equation = call.text("equation", "");
  for (const Tensor& operand : call.inputs()) require_one_dtype(call.input(0), operand);
  return {as_dtype(einsum(call.inputs(), equation.c_str()), call.input(0).dtype())};
}

Results det_node(const NodeCall& call) { return {det(call.input(0))}; }

}  // namespace

Translations algebra_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"CumProd", 26, running_total<true>, {data, known}, "exclusive reverse"},
      {"CumSum", 11, running_total<false>, {data, known}, "exclusive reverse"},
      {"Det", 11, det_node, {data}},
      {"Einsum", 12, einsum_node, {variadic_data}, "equation", check_einsum},
  };
  return table;
}

}  // namespace opdock::onnx
