// The arguments of the five 8-bit products, in the one form that their kernels read.
#pragma once

#include "kernels/integer_products.hpp"
#include "matrix/product_layout.hpp"

namespace opdock::cpu {

struct IntegerCall {
  template <class Args>
  explicit IntegerCall(const Args& args) : a(args.operand(0)), b(args.operand(1)), out(args.out()) {
    if constexpr (requires { args.a_zero_point(); }) {
      a_zero = args.a_zero_point();
      b_zero = args.b_zero_point();
      is_b_unsigned = args.unsigned_b();
    } else {
      a_zero = args.x_zero_point();
      b_zero = args.weight_zero_point();
      is_b_unsigned = args.unsigned_weight();
    }
    if constexpr (requires { args.scale(); }) scale = args.scale();
    if constexpr (requires { args.out_zero_point(); }) {
      out_zero = args.out_zero_point();
      integer_bias = args.bias();
      has_relu = args.activation() == decltype(args.activation())::relu;
    }
    if constexpr (requires { args.addend(); })
      epilogue = {args.addend(), args.bias(), activation_of(args.activation())};
  }

  bool is_a_signed() const { return a.dtype() == DType::i8; }
  /// The byte of a's zero point.
  uint8_t a_zero_byte() const { return a_zero ? *a_zero.data<uint8_t>() : 0; }
  /// Turns b's bytes into signed ones.
  uint8_t b_flip() const { return is_b_unsigned ? 0x80 : 0; }
  /// Of b's flipped bytes.
  int32_t b_zero_of(int64_t channel) const {
    const uint8_t byte = b_zero ? b_zero.data<uint8_t>()[channel * byte_stride(b_zero, 0)] : 0;
    return static_cast<int8_t>(byte ^ b_flip());
  }

  sdk::Operand a;
  sdk::Operand b;
  sdk::Operand out;
  // Any of these may be absent.
  sdk::Operand a_zero;
  sdk::Operand b_zero;
  sdk::Operand scale;
  sdk::Operand out_zero;
  sdk::Operand integer_bias;
  EpilogueOperands epilogue;
  bool is_b_unsigned = false;
  bool has_relu = false;
};

/// One way to compute an IntegerCall.
class IntegerProduct {
 public:
  virtual ~IntegerProduct() = default;

  virtual void request(const IntegerCall& call, sdk::Preparation& preparation) const = 0;
  /// A product that asks for b to be packed has both.
  virtual void pack(std::byte* /*packed*/, const std::byte* /*b*/, int /*threads*/) const {}
  virtual void unpack(std::byte* /*b*/, const std::byte* /*packed*/) const {}
  virtual void run(const IntegerCall& call, std::byte* workspace) const = 0;
};

}  // namespace opdock::cpu
