#include "conform/operators/precision.hpp"

#include <cmath>
#include <cstring>

#include "conform/operators/draws.hpp"
#include "entries/example_call.hpp"

namespace opdock::conform {
namespace {

constexpr std::string_view products_of_inputs =
    "matmul gemm fused_matmul conv conv_transpose fused_conv fused_conv_affine "
    "conv_weight_gradient";
constexpr std::string_view inner_products =
    "einsum attention fused_attention lstm gru rnn dft block_matmul block_matmul_int8 "
    "fused_block_matmul widening_matmul";
constexpr std::string_view functions =
    "exp log sqrt erf tanh sin cos atan2 pow sigmoid gelu silu elu softplus log1p expm1 sinh cosh "
    "asinh acosh atanh tan asin acos softmax log_softmax log_sum_exp layer_norm rms_norm "
    "group_norm "
    "batch_norm attention fused_attention lstm gru rnn dft cosine_window random_normal "
    "fused_matmul "
    "fused_conv fused_conv_affine scaled_matmul block_matmul block_matmul_int8 widening_matmul "
    "fused_block_matmul";
constexpr std::string_view movements = "copy where gather take concat pad tile extend triangle";

/// Replaces each element by `change(element, position)`.
template <class Change>
void change_floats(Array& array, const Change& change) {
  visit_dtype(array.dtype, [&]<class T>(T) {
    if constexpr (Half<T> || std::is_floating_point_v<T>) {
      using Wide = std::conditional_t<Half<T>, float, T>;
      Bytes elements = array.elements();
      for (size_t i = 0; i < elements.size() / sizeof(T); ++i) {
        T element{};
        std::memcpy(static_cast<void*>(&element), &elements[i * sizeof(T)], sizeof(T));
        const auto value = static_cast<double>(static_cast<Wide>(element));
        if (!std::isfinite(value)) continue;
        element = T(static_cast<Wide>(change(value, i)));
        std::memcpy(&elements[i * sizeof(T)], &element, sizeof(T));
      }
      array.set_elements(elements);
    }
  });
}

}  // namespace

Arithmetic::Arithmetic(const schema::Operator& op, Device reference) {
  only_moves = op.kind == schema::Kind::view || is_among(op.name, movements);
  has_functions = is_among(op.name, functions);
  if (is_among(op.name, products_of_inputs)) products = Products::of_inputs;
  if (is_among(op.name, inner_products)) products = Products::inner;
  if (op.domain().empty() || op.kind != schema::Kind::composite) return;
  try {
    const Explanation parts = Operator(op.name).explain(
        tools::example_call(op, op.takes(DType::f32) ? DType::f32 : op.dtypes[0], reference), {},
        reference);
    for (size_t i = 1; i < parts.size(); ++i) {
      const std::string_view name = parts[i].operator_name;
      has_functions |= is_among(name, functions);
      if (is_among(name, products_of_inputs) || is_among(name, inner_products))
        products = Products::inner;
    }
  } catch (const Error&) {
    // The case abi/examples reports it.
    products = Products::none;
  }
}

bool flushes(const od_device_info& device, DType dtype) {
  if (dtype == DType::f16) return (device.flush_denormals & OD_FLUSH_DENORMALS_F16) != 0;
  return (dtype == DType::f32 || dtype == DType::bf16) &&
         (device.flush_denormals & OD_FLUSH_DENORMALS_F32) != 0;
}

double factor_error(const od_device_info& device, DType dtype) {
  const bool is_rounded = device.product_bits != 0 && is_float(dtype) && dtype != DType::f64;
  return is_rounded ? std::exp2(-1.0 * device.product_bits) : 0;
}

Leeway leeway_of(const od_device_info& device, const schema::Operator& op,
                 const Arithmetic& arithmetic, DType dtype) {
  // What the schema allows most of the primitive functions. Other operators' tolerances build on
  // it.
  constexpr double usual_ulps = 4;
  constexpr double f32_epsilon = 0x1p-23;
  Leeway leeway{.flushes = !arithmetic.only_moves && flushes(device, dtype)};
  // Partial results are flushed too.
  if (op.tolerance && dtype != DType::f64 && flushes(device, DType::f32))
    leeway.absolute = 4 * precision_of(DType::f32).smallest_normal;
  if (!arithmetic.has_functions || !op.tolerance || dtype == DType::f64) return leeway;
  const auto listed = op.tolerance->epsilons.find(DType::f32);
  const double own = listed != op.tolerance->epsilons.end() ? listed->second : usual_ulps;
  const double stated = op.kind == schema::Kind::primitive
                            ? device.function_ulps
                            : own * device.function_ulps / usual_ulps;
  leeway.share = std::max(stated - own, 0.0) * f32_epsilon;
  return leeway;
}

void round_to_bits(Array& array, uint32_t bits) {
  // Veltkamp's splitting.
  const double spread = std::exp2(53.0 - std::min(bits, 52U)) + 1;
  change_floats(array, [&](double value, size_t /*position*/) {
    // Volatile, so that no multiply-add keeps the digits that this must lose.
    const volatile double large = value * spread;
    return value == 0 || !std::isfinite(large) ? value : large - (large - value);
  });
}

bool flush_denormals(Array& array, double factor) {
  const double smallest = factor * precision_of(array.dtype).smallest_normal;
  bool has_any = false;
  change_floats(array, [&](double value, size_t /*position*/) {
    if (value == 0 || std::abs(value) >= smallest) return value;
    has_any = true;
    return std::copysign(0.0, value);
  });
  return has_any;
}

void perturb(Array& array, double share, uint64_t seed) {
  change_floats(array, [&, base = scramble(seed)](double value, size_t position) {
    return value * (scramble(base + position) % 2 == 0 ? 1 + share : 1 - share);
  });
}

}  // namespace opdock::conform
