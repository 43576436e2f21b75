// int_matmul, scaled_matmul and quantized_matmul.
#pragma once

#include <opdock/generated/args/integer_products.hpp>

#include "kernels/product/product.hpp"

namespace opdock::gpu {

struct IntegerProductPlan {
  enum { out, a, bias, b, addend, operands };
  /// Which of the three operators it is.
  enum class Result : uint8_t { sums, scaled, requantized };

  Walk<operands> batches;  ///< b moves along these.
  Walk<operands> rows;
  int64_t columns = 0;
  int64_t terms = 0;
  Offsets<operands> to_next_column;
  Offsets<operands> to_next_term;
  int64_t scale_stride = 0;
  int64_t b_zero_stride = 0;
  bool is_a_unsigned = false;
  bool is_b_unsigned = false;

  Result result = Result::sums;
  Activation activation = Activation::none;

  bool is_tiled = false;
  /// Gives a batch, a row and a column: those of a tile's corner, or of a team's one output.
  Walk<3, 3> units;
  Teams teams;
};

/// All of a plan but its units and its teams.
IntegerProductPlan plan_integer_product(const sdk::IntMatmulArgs& args);
IntegerProductPlan plan_integer_product(const sdk::ScaledMatmulArgs& args);
IntegerProductPlan plan_integer_product(const sdk::QuantizedMatmulArgs& args);

void launch_integer_tiles(const IntegerProductPlan& plan, const sdk::Invocation& call);
void launch_integer_teams(const IntegerProductPlan& plan, const sdk::Invocation& call);

}  // namespace opdock::gpu
