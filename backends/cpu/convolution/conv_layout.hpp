// A convolution as a product. Rows are the places of the output, terms the taps and channels, and
// batches the groups; in a depthwise one the groups are the columns.
#pragma once

#include "matrix/panel_product.hpp"
#include "window/window.hpp"

namespace opdock::cpu {

/// The signature of conv, one of its fused forms or conv_transpose, for the length of `prepare`.
struct Convolution {
  sdk::Operand x;
  sdk::Operand weight;
  int64_t bias_stride;  ///< In bytes; also that of each part of a FilterAffine.
  sdk::Operand addend;  ///< May be absent.
  sdk::Operand out;
  std::vector<int64_t> out_strides;  ///< Those that it will have.
  Window window;
  int64_t groups;
  Activation activation;
  int thread_budget;
  bool is_transposed = false;

  /// In one group.
  int64_t channels() const { return x.extent(1) / groups; }
  int64_t filters() const { return out.extent(1) / groups; }
  bool is_depthwise() const { return groups > 1 && channels() == 1 && filters() == 1; }
};

/// Over an input with these strides that includes the padding. For a transposed convolution, only
/// the parts say how a moves.
ProductLayout conv_layout(const Convolution& conv, Ints x_strides);

/// Boxes of outputs whose windows have the same taps within an input that does not include the
/// padding; none if there would be more than `most`.
std::vector<ProductPart> conv_parts(const Convolution& conv, Ints x_strides, int64_t most);

}  // namespace opdock::cpu
