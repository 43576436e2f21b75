#include "libraries/dnn_mapping.hpp"

#include <limits>

#include "kernels/planning/formats.hpp"

namespace opdock::gpu {
namespace {

using Numbers = std::vector<int64_t>;

/// No engine gains from more.
constexpr uint64_t most_alignment = 32;

/// One spatial axis becomes the second of two, since cuDNN has no convolution over one.
Numbers with_two_axes(Ints values, size_t first_spatial, int64_t neutral) {
  Numbers padded = values.to_vector();
  if (values.size() == first_spatial + 1)
    padded.insert(padded.begin() + static_cast<ptrdiff_t>(first_spatial), neutral);
  return padded;
}

DnnTensor tensor_of(sdk::Operand operand, Ints shape, bool channels_last) {
  if (operand.element_count() == 0) sdk::decline("an operand is empty");
  if (operand.element_count() > std::numeric_limits<int32_t>::max())
    sdk::decline("an operand has more elements than its 32-bit limit");
  const Numbers padded = with_two_axes(shape, 2, 1);
  return {padded, dense_strides(padded, channels_last),
          static_cast<int64_t>(std::min(operand.raw()->alignment, most_alignment))};
}

}  // namespace

double DnnMapping::work() const {
  const int64_t terms = element_count(weight.shape) / weight.shape[0];
  return static_cast<double>(element_count(out.shape)) * static_cast<double>(terms);
}

DnnMapping map_to_dnn(const sdk::ConvArgs& args, bool output_is_free) {
  const auto all_have = [&](bool channels_last) {
    return has_format(args.x(), channels_last) && has_format(args.weight(), channels_last) &&
           (output_is_free || has_format(args.out(), channels_last));
  };
  const bool channels_last = !all_have(false);
  if (channels_last && !all_have(true))
    sdk::decline("x, the weight and the output are not all dense with channels first, or all last");
  const auto whole = [&](sdk::Operand operand) {
    return tensor_of(operand, operand.shape(), channels_last);
  };
  const size_t axes = args.strides().size();
  DnnMapping mapping{.dtype = args.x().dtype(),
                     .x = whole(args.x()),
                     .weight = whole(args.weight()),
                     .out = whole(args.out()),
                     .strides = with_two_axes(args.strides(), 0, 1),
                     .dilations = with_two_axes(args.dilations(), 0, 1),
                     .pads_before = with_two_axes(args.pads().first(axes), 0, 0),
                     .pads_after = with_two_axes(args.pads().last(axes), 0, 0),
                     .output_strides = dense_strides(args.out().shape(), channels_last)};
  if (const sdk::Operand bias = args.bias()) {
    if (!bias.is_row_major()) sdk::decline("the bias is not dense");
    Numbers shape(axes + 2, 1);
    shape[1] = bias.element_count();
    mapping.bias = tensor_of(bias, shape, channels_last);
  }
  return mapping;
}

}  // namespace opdock::gpu
