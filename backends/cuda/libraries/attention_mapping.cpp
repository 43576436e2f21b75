#include "libraries/attention_mapping.hpp"

#include <limits>
#include <opdock/sdk/loop_nest.hpp>

namespace opdock::gpu {
namespace {

/// The elements of a half in HeadTensor::alignment.
constexpr int64_t head_pack = 8;

HeadTensor head_tensor(sdk::Operand operand, Ints strides, const std::string& name) {
  HeadTensor tensor{operand.shape().to_vector(), strides.to_vector(), operand.extent(3)};
  if (tensor.span == 0 || tensor.span % head_pack != 0 || tensor.span > 256)
    sdk::decline("the size of a head is not a multiple of 8 up to 256");
  bool is_aligned = operand.raw()->alignment >= HeadTensor::alignment && strides[3] == 1;
  std::vector<size_t> axes{0, 1, 2};
  sdk::sort_descending(axes, [&](size_t axis) { return -strides[axis]; });
  for (const size_t axis : axes) {
    if (tensor.shape[axis] == 1) continue;
    is_aligned = is_aligned && strides[axis] % head_pack == 0;
    if (strides[axis] < tensor.span) sdk::decline("the rows of " + name + " repeat or interleave");
    tensor.span += (tensor.shape[axis] - 1) * strides[axis];
  }
  if (!is_aligned) sdk::decline("the rows of " + name + " are not dense and aligned to 16 bytes");
  if (tensor.span > std::numeric_limits<int32_t>::max())
    sdk::decline(name + " spans more elements than its 32-bit limit");
  for (const size_t axis : axes) {
    if (tensor.shape[axis] == 1) tensor.strides[axis] = tensor.span;
  }
  return tensor;
}

/// As in the portable kernel, a free output has its heads and positions in the queries' order.
std::vector<int64_t> free_head_strides(sdk::Operand out, sdk::Operand query) {
  const int64_t size = out.extent(3);
  const int64_t sample = out.extent(1) * out.extent(2) * size;
  if (query.stride(1) < query.stride(2)) return {sample, size, out.extent(1) * size, 1};
  return {sample, out.extent(2) * size, size, 1};
}

}  // namespace

double AttentionMapping::work() const {
  return static_cast<double>(element_count(query.shape) + element_count(out.shape)) *
         static_cast<double>(key.shape[2]);
}

AttentionMapping map_attention(const sdk::AttentionArgs& args, bool output_is_free) {
  const sdk::Operand query = args.query();
  const sdk::Operand out = args.out();
  const int64_t keys = args.key().extent(2);
  // Each of these could hide all keys from a query, for which cuDNN does not promise zeros.
  if (args.mask() || args.bias() || args.key_counts())
    sdk::decline("it gets no mask, bias or key_counts");
  if (args.causal() && args.offset() < 0) sdk::decline("the first query sees no key");
  if (args.softcap() != 0) sdk::decline("it gets no softcap");
  // A fused kernel may find the largest score before it scales, which needs a positive scale. The
  // trial's queries grow with the inverse of the scale, and must fit f16.
  if (args.scale() < 0x1p-8 || args.scale() > 0x1p8)
    sdk::decline("the scale is not between 1/256 and 256");
  if (query.extent(2) < 16 || keys < 16) sdk::decline("there are under 16 queries or keys");
  // The second product takes the weights in the dtype. In f16 each small one may be off by 2^-25,
  // so more of them could add up to over half an epsilon.
  if (out.dtype() == DType::f16 && keys > 1 << 14)
    sdk::decline("in f16, the small weights of over 16,384 keys would be lost");
  if (query.extent(0) > 65535 || query.extent(1) > 65535)
    sdk::decline("there are more than 65,535 samples or heads");

  AttentionMapping mapping{
      .dtype = out.dtype(),
      .query = head_tensor(query, query.strides(), "query"),
      .key = head_tensor(args.key(), args.key().strides(), "key"),
      .value = head_tensor(args.value(), args.value().strides(), "value"),
      .out = head_tensor(out,
                         output_is_free ? free_head_strides(out, query) : out.strides().to_vector(),
                         "the output"),
      .scale = static_cast<float>(args.scale())};
  if (args.causal() && args.offset() < keys - 1)
    mapping.causal_offset = static_cast<int32_t>(args.offset());
  return mapping;
}

}  // namespace opdock::gpu
