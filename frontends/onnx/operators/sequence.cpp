// Operators on sequences. Each works on placeholders and on real tensors; see Note [Containers].
#include <fmt/core.h>

#include "operators/conversion.hpp"
#include "operators/loop_body.hpp"
#include "reading/element_type.hpp"

namespace opdock::onnx {
namespace {

const TensorSequence& sequence_in(const NodeCall& call) {
  return call.value(0).as<TensorSequence>();
}

/// Whether only a run can tell the input's elements.
bool follows_the_data(const NodeCall& call, size_t input) {
  return call.value(input).tensor().is_placeholder();
}

/// The index that an input names, which may count from the end, and is below `stop`. An absent one
/// means the last such index.
size_t position_in(const NodeCall& call, size_t input, size_t stop) {
  const auto length = static_cast<int64_t>(sequence_in(call).size());
  int64_t position = static_cast<int64_t>(stop) - 1;
  if (call.value(input)) {
    const std::vector<int64_t> given = call.known_integers(input);
    if (given.size() != 1)
      reject(fmt::format("the position must be one integer, but has {}", given.size()));
    position = given[0];
  }
  if (position < -length || position >= static_cast<int64_t>(stop)) {
    throw Error(OD_OUT_OF_RANGE,
                fmt::format("position {} is out of range for a sequence of {}", position, length));
  }
  return static_cast<size_t>(position < 0 ? position + length : position);
}

void check_sequence_empty(const Attributes& attributes) {
  if (attributes.has("dtype")) storage_dtype_of(attributes.integer("dtype"));
}

NodeValue sequence_empty(const NodeCall& /*call*/) { return NodeValue(TensorSequence()); }

NodeValue sequence_construct(const NodeCall& call) {
  for (const Tensor& item : call.inputs()) require_one_dtype(call.input(0), item);
  return NodeValue(TensorSequence(call.inputs()));
}

NodeValue sequence_length(const NodeCall& call) {
  return NodeValue(HostInts{.elements = {static_cast<int64_t>(sequence_in(call).size())}});
}

NodeValue sequence_at(const NodeCall& call) {
  if (follows_the_data(call, 1)) return {};
  const TensorSequence& items = sequence_in(call);
  return items[position_in(call, 1, items.size())];
}

NodeValue sequence_insert(const NodeCall& call) {
  if (follows_the_data(call, 2)) return {};
  const TensorSequence& items = sequence_in(call);
  if (items.size() != 0) require_one_dtype(items[0], call.input(1));
  return NodeValue(items.with(position_in(call, 2, items.size() + 1), call.input(1)));
}

NodeValue sequence_erase(const NodeCall& call) {
  if (follows_the_data(call, 1)) return {};
  const TensorSequence& items = sequence_in(call);
  return NodeValue(items.without(position_in(call, 1, items.size())));
}

/// The extents of the parts of a SplitToSequence.
std::vector<int64_t> part_lengths(const NodeCall& call, int64_t extent) {
  std::vector<int64_t> lengths = call.known_integers(1);
  if (call.value(1) && !call.value(1).shape().empty()) {
    int64_t rest = extent;
    for (const int64_t length : lengths) rest = length < 0 || rest < 0 ? -1 : rest - length;
    if (rest != 0)
      reject(fmt::format("the sizes {} do not split an extent of {}", to_string(lengths), extent));
    return lengths;
  }
  const int64_t chunk = lengths.empty() ? 1 : lengths[0];
  if (chunk <= 0) reject(fmt::format("split must be positive, but is {}", chunk));
  TensorSequence::check_length(static_cast<uint64_t>(extent / chunk));
  lengths.assign(static_cast<size_t>(extent / chunk), chunk);
  if (extent % chunk != 0) lengths.push_back(extent % chunk);
  return lengths;
}

NodeValue split_to_sequence(const NodeCall& call) {
  // A plan would copy each part that outlives it, where the executor makes views.
  constexpr size_t most_traced_parts = 1024;
  const Tensor& x = call.input(0);
  const auto axis = static_cast<int64_t>(axis_index(call.integer("axis", 0), x.rank()));
  const std::vector<int64_t> lengths = part_lengths(call, x.shape()[axis]);
  if (x.is_placeholder() && lengths.size() > most_traced_parts) return {};
  // The standard ignores keepdims beside a split, but PyTorch writes unbind with a split of 1.
  const bool splits_singly =
      !call.value(1) || (call.value(1).shape().empty() && call.known_integers(1)[0] == 1);
  const bool keeps_axis = !splits_singly || call.flag("keepdims", true);
  std::vector<Tensor> parts;
  parts.reserve(lengths.size());
  int64_t start = 0;
  for (const int64_t length : lengths) {
    parts.push_back(keeps_axis ? slice(x, axis, start, start + length) : select(x, axis, start));
    start += length;
  }
  return NodeValue(TensorSequence(parts));
}

/// Constants and counters are on the host, and what plans have made is on the model's device.
void bring_together(std::vector<Tensor>& parts, Device host) {
  const auto away = std::ranges::find_if(
      parts, [&](const Tensor& part) { return part.is_placeholder() || part.device() != host; });
  if (away == parts.end() || away->is_placeholder()) return;
  const Device device = away->device();
  for (Tensor& part : parts) part = part.to(device);
}

NodeValue concat_from_sequence(const NodeCall& call) {
  std::vector<Tensor> parts = sequence_in(call).items();
  if (parts.empty()) reject("the sequence is empty, so the result would have no shape");
  bring_together(parts, call.host());
  const bool stacks = call.flag("new_axis");
  const auto axis =
      static_cast<int64_t>(axis_index(call.integer("axis"), parts[0].rank() + (stacks ? 1 : 0)));
  if (stacks) {
    const std::vector<int64_t> shape = parts[0].shape().to_vector();
    std::vector<int64_t> longer = shape;
    longer.insert(longer.begin() + axis, 1);
    for (Tensor& part : parts) {
      if (part.shape() != Ints(shape)) {
        reject(fmt::format("the tensors must have one shape, but have {} and {}", to_string(shape),
                           to_string(part.shape())));
      }
      part = reshape(part, longer);
    }
  }
  return concat(parts, axis);
}

void check_sequence_map(const Attributes& attributes) {
  const NodeProto& node = attributes.node();
  check_nested_graph(attributes, "body", node.inputs.size(), node.outputs.size());
}

std::vector<NodeValue> run_sequence_map(const NodeCall& call, LoopBody& body) {
  const size_t length = sequence_in(call).size();
  std::vector<NodeValue> inputs;
  inputs.reserve(call.node().inputs.size());
  for (size_t i = 0; i < call.node().inputs.size(); ++i) {
    const NodeValue& input = inputs.emplace_back(as_loop_input(call.value(i), body.options()));
    if (input.container() == nullptr || input.as<TensorSequence>().size() == length) continue;
    reject(fmt::format("the sequences must have one length, but have {} and {}", length,
                       input.as<TensorSequence>().size()));
  }
  std::vector<std::vector<Tensor>> outputs(call.node().outputs.size());
  for (size_t round = 0; round < length; ++round) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto* sequence = std::get_if<TensorSequence>(inputs[i].container());
      body.input(i) = sequence != nullptr ? NodeValue((*sequence)[round]) : inputs[i];
    }
    body.run({});
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i].push_back(body.output(i).as_tensor(call.host()));
  }
  std::vector<NodeValue> results;
  results.reserve(outputs.size());
  for (const std::vector<Tensor>& items : outputs) results.emplace_back(TensorSequence(items));
  return results;
}

}  // namespace

Translations sequence_translations() {
  using enum Use;
  constexpr auto row = [](std::string_view type, NodeValue (*function)(const NodeCall&),
                          ValueKind gives, Uses inputs, std::string_view attributes = "",
                          void (*check)(const Attributes&) = nullptr) {
    return Translation{.type = type,
                       .since = 11,
                       .inputs = inputs,
                       .attributes = attributes,
                       .check = check,
                       .on_containers = function,
                       .gives = gives};
  };
  constexpr ValueKind one = ValueKind::tensor;
  constexpr ValueKind many = ValueKind::sequence;
  static constexpr Translation table[] = {
      row("ConcatFromSequence", concat_from_sequence, one, {sequence}, "axis new_axis"),
      row("SequenceAt", sequence_at, one, {sequence, data}),
      row("SequenceConstruct", sequence_construct, many, {variadic_data}),
      row("SequenceEmpty", sequence_empty, many, {}, "dtype", check_sequence_empty),
      row("SequenceErase", sequence_erase, many, {sequence, optional_data}),
      row("SequenceInsert", sequence_insert, many, {sequence, data, optional_data}),
      row("SequenceLength", sequence_length, one, {sequence}),
      {.type = "SequenceMap",
       .since = 17,
       .inputs = {variadic_data},
       .attributes = "body",
       .check = check_sequence_map,
       .outputs = any_count,
       .run_loop = run_sequence_map},
      row("SplitToSequence", split_to_sequence, many, {data, optional_known}, "axis keepdims"),
  };
  return table;
}

}  // namespace opdock::onnx
