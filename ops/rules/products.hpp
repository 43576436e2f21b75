// What the rules of matrix products and convolutions share.
#pragma once

#include "rules/shapes.hpp"

namespace opdock::rules {

/// Sets the output of a product of two stacks of matrices, and gives its shape.
Shape product_of_matrices(Operand a, Operand b, Inference& inference);

template <class Args>
void broadcast_epilogue(const Args& args, Ints shape, Inference& inference) {
  if (args.bias()) broadcast_input(inference, "bias", args.bias(), shape);
  if (args.addend()) broadcast_input(inference, "addend", args.addend(), shape);
}

/// Checks an input that holds one number, and shows it to kernels with rank 0. It may be absent.
inline void show_as_number(Inference& inference, std::string_view name, Operand input) {
  if (!input) return;
  if (input.element_count() != 1)
    refuse("'{}' must be one number, but is {}", name, to_string(input.shape()));
  inference.view_input(input, {}, {});
}

/// Shows an input to kernels with a value for each column or filter. It may be absent.
inline void show_per_channel(Inference& inference, std::string_view name, Operand input,
                             int64_t channels) {
  if (input) broadcast_input(inference, name, input, {channels});
}

/// The arguments that quantized_matmul and quantized_conv add to their products.
template <class Args>
void infer_requantization(const Args& args, int64_t channels, Inference& inference) {
  show_per_channel(inference, "scale", args.scale(), channels);
  show_per_channel(inference, "bias", args.bias(), channels);
  show_as_number(inference, "out_zero_point", args.out_zero_point());
}

}  // namespace opdock::rules
