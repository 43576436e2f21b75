// Branches and loops. A plan has neither, so these run between plans, on real tensors.
#include <fmt/core.h>

#include "operators/conversion.hpp"
#include "operators/scan_output.hpp"

namespace opdock::onnx {
namespace {

void require_inputs_from(const NodeProto& node, size_t first) {
  for (size_t i = first; i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty()) reject(fmt::format("input {} is missing", i));
  }
}

/// Of an i64 or a bool.
int64_t only_element(const NodeValue& value, DType dtype, std::string_view what) {
  if (value.dtype() != dtype || element_count(value.shape()) != 1) {
    reject(fmt::format("{} must be one {}, but is {}{}", what, name_of(dtype),
                       name_of(value.dtype()), to_string(value.shape())));
  }
  if (const HostInts* integers = value.integers()) return integers->elements[0];
  const Tensor& tensor = value.tensor();
  return HostInts::of(tensor.rank() <= 1 ? tensor : reshape(tensor, {})).elements[0];
}

bool is_true(const NodeValue& condition, std::string_view what) {
  return only_element(condition, DType::boolean, what) != 0;
}

void check_if(const Attributes& attributes) {
  for (const char* name : {"then_branch", "else_branch"})
    check_nested_graph(attributes, name, 0, attributes.node().outputs.size());
}

std::string_view select_branch(const NodeCall& call) {
  return is_true(call.value(0), "the condition") ? "then_branch" : "else_branch";
}

/// The last outputs of a body, which are stacked over the rounds.
class ScanOutputs {
 public:
  /// `first` counts among the body's outputs.
  ScanOutputs(const NodeCall& call, LoopBody& body, size_t first)
      : graph_(call.graph("body")), body_(body), first_(first) {
    destinations_.resize(graph_.outputs.size());
    outputs_.resize(graph_.outputs.size() - first);
  }

  size_t size() const { return outputs_.size(); }
  /// An output that is never kept takes no memory, and gives an absent result.
  void keep(size_t index, int64_t most_rows, ScanOutput::Order order) {
    outputs_[index].emplace(graph_.outputs[first_ + index], body_.options(), most_rows, order);
  }

  /// Runs the body once, and adds its rows.
  void run_round() {
    for (size_t i = 0; i < size(); ++i) {
      if (auto& output = outputs_[i]) destinations_[first_ + i] = output->destination();
    }
    body_.run(destinations_);
    for (size_t i = 0; i < size(); ++i) {
      if (auto& output = outputs_[i]) output->add(body_.output(first_ + i));
    }
  }

  void pad() {
    for (std::optional<ScanOutput>& output : outputs_) {
      if (output) output->pad();
    }
  }
  Tensor stacked(size_t index, int64_t axis = 0) const {
    const std::optional<ScanOutput>& output = outputs_[index];
    return output ? output->stacked(axis) : Tensor();
  }

 private:
  const GraphProto& graph_;
  LoopBody& body_;
  size_t first_;
  std::vector<std::optional<ScanOutput>> outputs_;
  std::vector<Tensor> destinations_;
};

void check_loop(const Attributes& attributes) {
  const NodeProto& node = attributes.node();
  const size_t carried = std::max<size_t>(node.inputs.size(), 2) - 2;
  require_inputs_from(node, 2);
  const size_t given = std::max(attributes.graph("body").outputs.size(), size_t{1}) - 1;
  check_nested_graph(attributes, "body", 2 + carried,
                     1 + std::max({carried, node.outputs.size(), given}));
}

/// Sets the number of the round or the condition, in the rank that the body declares for it.
void set_control_input(NodeValue& input, const Declaration& declared, DType dtype, int64_t value,
                       Device host) {
  const size_t rank = declared.shape ? declared.shape->size() : 0;
  if (rank <= 1) return input.set(HostInts{dtype, static_cast<uint32_t>(rank), 1, {value}});
  input.set(full(std::vector<int64_t>(rank, 1), value, dtype, host));
}

std::vector<NodeValue> run_loop(const NodeCall& call, LoopBody& body) {
  const std::vector<Declaration>& declared = call.graph("body").inputs;
  const int64_t limit = call.value(0) ? only_element(call.value(0), DType::i64, "the trip count")
                                      : std::numeric_limits<int64_t>::max();
  bool goes_on = !call.value(1) || is_true(call.value(1), "the condition");

  std::vector<NodeValue> carried;
  for (size_t i = 2; i < call.node().inputs.size(); ++i)
    carried.push_back(as_loop_input(call.value(i), body.options()));
  ScanOutputs scanned(call, body, 1 + carried.size());
  for (size_t i = 0; i < scanned.size(); ++i) {
    if (call.node().needs_output(carried.size() + i))
      scanned.keep(i, limit, ScanOutput::Order::open_ended);
  }
  for (int64_t round = 0; round < limit && goes_on; ++round) {
    set_control_input(body.input(0), declared[0], DType::i64, round, call.host());
    set_control_input(body.input(1), declared[1], DType::boolean, 1, call.host());
    for (size_t i = 0; i < carried.size(); ++i) body.input(2 + i) = carried[i];
    scanned.run_round();
    goes_on = is_true(body.output(0), "the body's condition");
    for (size_t i = 0; i < carried.size(); ++i) carried[i] = body.output(1 + i);
  }
  for (size_t i = 0; i < scanned.size(); ++i) carried.emplace_back(scanned.stacked(i));
  return carried;
}

/// Up to opset 8, the first input holds the lengths of a batch of sequences.
size_t first_scan_input(const Attributes& attributes) { return attributes.opset() < 9 ? 1 : 0; }

size_t scan_state_count(const Attributes& attributes) {
  const int64_t count =
      std::ssize(attributes.node().inputs) - static_cast<int64_t>(first_scan_input(attributes));
  const int64_t scanned = attributes.integer("num_scan_inputs");
  if (scanned < 1 || scanned > count)
    reject(fmt::format("num_scan_inputs is {}, but must be from 1 to {}", scanned, count));
  return static_cast<size_t>(count - scanned);
}

void check_scan(const Attributes& attributes) {
  const NodeProto& node = attributes.node();
  const size_t states = scan_state_count(attributes);
  require_inputs_from(node, first_scan_input(attributes));
  check_nested_graph(
      attributes, "body", node.inputs.size() - first_scan_input(attributes),
      std::max({states, node.outputs.size(), attributes.graph("body").outputs.size()}));
}

std::vector<int64_t> scan_setting(const NodeCall& call, std::string_view name, size_t count) {
  if (!call.has(name)) return std::vector<int64_t>(count);
  std::vector<int64_t> values = call.integers(name);
  if (values.size() != count)
    reject(fmt::format("{} must have {} entries, but is {}", name, count, to_string(values)));
  return values;
}

/// A scan input, which gives the body one slice in each round.
class Sequence {
 public:
  Sequence(const Tensor& tensor, int64_t axis, bool is_backwards, const PlanOptions& options)
      : is_backwards_(is_backwards) {
    const auto index = static_cast<ptrdiff_t>(axis_index(axis, tensor.rank()));
    // A weight is made plain once, where each of its slices might otherwise restore all of it.
    const bool is_weight = tensor.layout().memory == nullptr;
    tensor_ = (is_weight ? as_loop_input(tensor, options).tensor() : tensor).to(options.device);
    shape_ = tensor_.shape().to_vector();
    strides_ = tensor_.strides().to_vector();
    length_ = shape_[index];
    stride_ = tensor_.element_count() != 0 ? strides_[index] : 0;
    shape_.erase(shape_.begin() + index);
    strides_.erase(strides_.begin() + index);
  }

  int64_t length() const { return length_; }
  Tensor at(int64_t round, int64_t rounds) const {
    return tensor_.view(shape_, strides_, (is_backwards_ ? rounds - 1 - round : round) * stride_);
  }

 private:
  Tensor tensor_;
  bool is_backwards_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
  int64_t length_;
  int64_t stride_;
};

int64_t common_length(const std::vector<Sequence>& sequences) {
  for (const Sequence& sequence : sequences) {
    if (sequence.length() == sequences[0].length()) continue;
    reject(fmt::format("the scanned inputs must have one length, but have {} and {}",
                       sequences[0].length(), sequence.length()));
  }
  return sequences[0].length();
}

/// Leaves the last states in `states`.
void scan_rounds(int64_t rounds, std::vector<NodeValue>& states,
                 const std::vector<Sequence>& sequences, LoopBody& body, ScanOutputs& outputs) {
  for (int64_t round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < states.size(); ++i) body.input(i) = states[i];
    for (size_t i = 0; i < sequences.size(); ++i)
      body.input(states.size() + i).set(sequences[i].at(round, rounds));
    outputs.run_round();
    for (size_t i = 0; i < states.size(); ++i) states[i] = body.output(i);
  }
}

std::vector<NodeValue> run_scan(const NodeCall& call, LoopBody& body) {
  const size_t state_count = scan_state_count(call);
  const size_t scanned = call.node().inputs.size() - state_count;
  const std::vector<int64_t> input_axes = scan_setting(call, "scan_input_axes", scanned);
  const std::vector<int64_t> input_back = scan_setting(call, "scan_input_directions", scanned);
  std::vector<NodeValue> states;
  states.reserve(call.node().outputs.size());
  for (size_t i = 0; i < state_count; ++i)
    states.push_back(as_loop_input(call.value(i), body.options()));
  std::vector<Sequence> sequences;
  sequences.reserve(scanned);
  for (size_t i = 0; i < scanned; ++i) {
    sequences.emplace_back(call.input(state_count + i), input_axes[i], input_back[i] != 0,
                           body.options());
  }
  const int64_t length = common_length(sequences);

  ScanOutputs outputs(call, body, state_count);
  const std::vector<int64_t> axes = scan_setting(call, "scan_output_axes", outputs.size());
  const std::vector<int64_t> back = scan_setting(call, "scan_output_directions", outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    using enum ScanOutput::Order;
    if (call.node().needs_output(state_count + i))
      outputs.keep(i, length, back[i] != 0 ? backwards : forwards);
  }
  scan_rounds(length, states, sequences, body, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) states.emplace_back(outputs.stacked(i, axes[i]));
  return states;
}

/// Opset 8 scans each sample of a batch by itself, for that sample's length.
std::vector<NodeValue> run_scan_of_batch(const NodeCall& call, LoopBody& body) {
  constexpr auto forwards = ScanOutput::Order::forwards;
  const PlanOptions& options = body.options();
  const size_t state_count = scan_state_count(call);
  std::vector<Sequence> batches;
  for (size_t i = 1; i < call.node().inputs.size(); ++i)
    batches.emplace_back(call.input(i), 0, false, options);
  const int64_t batch = common_length(batches);
  const std::vector<int64_t> lengths = call.known_integers(0);
  if (call.input(0) && std::ssize(lengths) != batch)
    reject(fmt::format("sequence_lens is {}, but the batch has {}", to_string(lengths), batch));
  const std::vector<int64_t> back = scan_setting(call, "directions", batches.size() - state_count);

  std::vector<ScanOutput> by_sample;
  for (const Declaration& declared : call.graph("body").outputs)
    by_sample.emplace_back(declared, options, batch, forwards);
  for (int64_t sample = 0; sample < batch; ++sample) {
    std::vector<NodeValue> states;
    std::vector<Sequence> sequences;
    for (size_t i = 0; i < batches.size(); ++i) {
      const Tensor own = batches[i].at(sample, batch);
      if (i < state_count) {
        states.push_back(as_loop_input(own, options));
      } else {
        sequences.emplace_back(own, 0, back[i - state_count] != 0, options);
      }
    }
    const int64_t longest = common_length(sequences);
    const int64_t length = lengths.empty() ? longest : lengths[sample];
    if (length < 0 || length > longest)
      reject(fmt::format("a sequence's length is {}, but must be from 0 to {}", length, longest));
    ScanOutputs outputs(call, body, state_count);
    for (size_t i = 0; i < outputs.size(); ++i) outputs.keep(i, longest, forwards);
    scan_rounds(length, states, sequences, body, outputs);
    outputs.pad();
    for (size_t i = 0; i < by_sample.size(); ++i)
      by_sample[i].add(i < state_count ? states[i] : outputs.stacked(i - state_count));
  }
  std::vector<NodeValue> results;
  results.reserve(by_sample.size());
  for (const ScanOutput& output : by_sample) results.emplace_back(output.stacked());
  return results;
}

}  // namespace

Translations control_flow_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {.type = "If",
       .since = 6,
       .inputs = {known},
       .attributes = "then_branch else_branch",
       .check = check_if,
       .outputs = any_count,
       .select_branch = select_branch},
      {.type = "Loop",
       .since = 6,
       .inputs = {any_data},
       .attributes = "body",
       .check = check_loop,
       .outputs = any_count,
       .run_loop = run_loop},
      {.type = "Scan",
       .since = 8,
       .inputs = {any_data},
       .attributes = "body num_scan_inputs directions",
       .check = check_scan,
       .outputs = any_count,
       .run_loop = run_scan_of_batch},
      {.type = "Scan",
       .since = 9,
       .inputs = {any_data},
       .attributes = "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
                     "scan_output_directions",
       .check = check_scan,
       .outputs = any_count,
       .run_loop = run_scan},
  };
  return table;
}

}  // namespace opdock::onnx
