#include "kernels/integer_products.hpp"

#include "activation.hpp"
#include "taps.hpp"

namespace opdock::reference::kernels {
namespace {

int64_t as_stated(int64_t value, bool is_unsigned) { return is_unsigned ? value & 0xff : value; }

/// 0 for an absent operand.
int64_t integer_at(Operand operand, const Index& index, bool is_unsigned = false) {
  return operand ? as_stated(load<int64_t>(operand, index), is_unsigned) : 0;
}

template <class Args>
int32_t matmul_sum(const Args& args, const Index& index) {
  const int64_t a_zero = integer_at(args.a_zero_point(), {});
  const int64_t b_zero = integer_at(args.b_zero_point(), {index.back()}, args.unsigned_b());
  const Line<int64_t> row = row_of<int64_t>(args.a(), index);
  const Line<int64_t> column = column_of<int64_t>(args.b(), index);
  Sum<int64_t> sum;
  for (int64_t k = 0, terms = args.a().extent(-1); k < terms; ++k)
    sum.add(row[k] - a_zero, as_stated(column[k], args.unsigned_b()) - b_zero);
  return static_cast<int32_t>(sum.value());
}

template <class Args>
int32_t conv_sum(const Args& args, const Index& index) {
  const int64_t x_zero = integer_at(args.x_zero_point(), {});
  const int64_t weight_zero =
      integer_at(args.weight_zero_point(), {index[1]}, args.unsigned_weight());
  Sum<int64_t> sum;
  for_each_term<int64_t>(args, index, [&](int64_t x, int64_t weight) {
    sum.add(x - x_zero, as_stated(weight, args.unsigned_weight()) - weight_zero);
  });
  return static_cast<int32_t>(sum.value());
}

template <class Args>
float scaled(const Args& args, float sum, int64_t channel) {
  return static_cast<float>(sum * load<double>(args.scale(), {channel}));
}

// Storing a float saturates, and turns NaN into 0.
template <class Args>
void store_requantized(const Args& args, const Index& index, int32_t sum, int64_t channel) {
  const auto bias = static_cast<float>(integer_at(args.bias(), {channel}));
  const float steps = scaled(args, static_cast<float>(sum) + bias, channel);
  const bool has_relu = args.activation() == decltype(args.activation())::relu;
  store(
      args.out(), index,
      std::nearbyint(has_relu && steps < 0 ? 0 : steps) + load<double>(args.out_zero_point(), {}));
}

}  // namespace

void int_matmul(const sdk::IntMatmulArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    store(args.out(), index, int64_t{matmul_sum(args, index)});
  });
}

void scaled_matmul(const sdk::ScaledMatmulArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    double sum = scaled(args, static_cast<float>(matmul_sum(args, index)), index.back());
    if (args.bias()) sum += load<double>(args.bias(), index);
    store(args.out(), index, finish_fused(args, index, sum));
  });
}

void quantized_matmul(const sdk::QuantizedMatmulArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    store_requantized(args, index, matmul_sum(args, index), index.back());
  });
}

void int_conv(const sdk::IntConvArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    store(args.out(), index, int64_t{conv_sum(args, index)});
  });
}

void quantized_conv(const sdk::QuantizedConvArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    store_requantized(args, index, conv_sum(args, index), index[1]);
  });
}

}  // namespace opdock::reference::kernels
