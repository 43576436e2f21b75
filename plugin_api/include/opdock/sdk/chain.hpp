// Chains: regions of elementwise nodes of one shape, which a backend runs in one pass over memory.
// This header claims them, and works out which values each node reads and where those lie.
// It is experimental: any release may change it.
#pragma once

#include <opdock/sdk/loop_nest.hpp>
#include <opdock/sdk/subgraph.hpp>
#include <string>

namespace opdock::sdk::experimental {

/// On entry `regions` is not 0 for the nodes that are wanted, as for `claim_connected`. Only nodes
/// of one shape join, so a small operand is computed once, before it is broadcast. A node that
/// joins no other is left to its kernel.
inline void claim_chains(Subgraph plan, std::span<uint32_t> regions, uint32_t most_nodes) {
  const auto shape_of = [](const od_node& node) { return Invocation(node.call).output().shape(); };
  for (uint32_t i = 0; i < plan.node_count(); ++i) {
    const od_node& node = plan.node(i);
    if (node.call == nullptr || shape_of(node) != plan.shape(node.outputs[0])) regions[i] = 0;
  }
  claim_connected(plan, regions, most_nodes,
                  [&](const od_node& a, const od_node& b) { return shape_of(a) == shape_of(b); });
  std::vector<uint32_t> sizes(regions.size() + 1);
  for (const uint32_t region : regions) ++sizes[region];
  for (uint32_t& region : regions) {
    if (sizes[region] == 1) region = 0;
  }
}

/// An operand of the region, as the nodes see it.
struct ChainOperand {
  /// Its place among the region's inputs, or its outputs.
  uint32_t operand;
  DType dtype;
  /// In elements, along the axes of the chain's shape.
  std::vector<int64_t> strides;

  bool stays_put() const {
    return std::ranges::all_of(strides, [](int64_t stride) { return stride == 0; });
  }
};

struct ChainNode {
  static constexpr size_t max_inputs = max_operands - 1;
  static constexpr uint32_t no_output = UINT32_MAX;

  std::span<const uint32_t> sources() const { return std::span(inputs).first(input_count); }

  uint32_t input_count = 0;
  /// The number of a node, or that of an input of the chain plus the number of nodes.
  std::array<uint32_t, max_inputs> inputs{};
  uint32_t output = no_output;
};

/// The data flow of a region that `claim_chains` made.
class Chain {
 public:
  /// Gives free outputs the memory order of their nodes' largest inputs, so that channels-last data
  /// stays so.
  Chain(Subgraph region, const Invocation& signature, Preparation& preparation) {
    const std::vector<Operand> real_inputs = signature.operands(0);
    nodes.reserve(region.node_count());
    for (uint32_t i = 0; i < region.node_count(); ++i)
      add_node(region, region.node(i), real_inputs);
    outputs.reserve(region.outputs().size());
    for (uint32_t i = 0; i < region.outputs().size(); ++i) {
      const uint32_t producer = region.tensor(region.outputs()[i]).producer;
      const Operand window = Invocation(region.node(producer).call).output();
      outputs.push_back({i, window.dtype(), strides_through(window, signature.output(i))});
      nodes[producer].output = i;
    }
    if (preparation.outputs_are_free()) choose_layouts(signature, preparation);
  }

  std::vector<ChainNode> nodes;
  /// An input of the region is here once for each way in which it is broadcast.
  std::vector<ChainOperand> inputs;
  std::vector<ChainOperand> outputs;

 private:
  void add_node(Subgraph region, const od_node& node, List<Operand> real_inputs) {
    const Invocation call(node.call);
    ChainNode added{node.input_count};
    for (uint32_t i = 0; i < node.input_count; ++i) {
      added.inputs.at(i) = region.tensor(node.inputs[i]).producer;
      if (added.inputs[i] != OD_NO_NODE) continue;
      const auto operand = static_cast<uint32_t>(
          std::ranges::find(region.inputs(), node.inputs[i]) - region.inputs().begin());
      added.inputs[i] =
          region.node_count() + find_or_add_input(operand, call.operand(i), real_inputs[operand]);
    }
    nodes.push_back(added);
  }

  uint32_t find_or_add_input(uint32_t operand, Operand window, Operand real) {
    std::vector<int64_t> strides = strides_through(window, real);
    for (uint32_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].operand == operand && inputs[i].strides == strides) return i;
    }
    inputs.push_back({operand, real.dtype(), std::move(strides)});
    return static_cast<uint32_t>(inputs.size() - 1);
  }

  void choose_layouts(const Invocation& signature, Preparation& preparation) {
    struct Model {
      const ChainOperand* operand;
      int64_t distinct_count;
    };
    const Ints shape = signature.output().shape();
    std::vector<Model> models(nodes.size());
    models.reserve(models.size() + inputs.size());
    for (const ChainOperand& operand : inputs) {
      Model& model = models.emplace_back(Model{&operand, 1});
      for (size_t axis = 0; axis < shape.size(); ++axis)
        model.distinct_count *= operand.strides[axis] != 0 ? shape[axis] : 1;
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      const ChainNode& node = nodes[i];
      const uint32_t largest = std::ranges::max(
          node.sources(), {}, [&](uint32_t input) { return models[input].distinct_count; });
      models[i] = {models[largest].operand, element_count(shape)};
      if (node.output == ChainNode::no_output) continue;
      const Operand output = signature.output(node.output);
      od_operand model = *output.raw();
      model.strides = models[i].operand->strides.data();
      std::vector<int64_t>& strides = outputs[node.output].strides;
      strides = strides_like(shape, Operand(&model));
      preparation.request_strides(output, strides);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1) strides[axis] = 0;
      }
    }
  }
};

/// The different strides among a chain's operands. Each pattern is one operand of a loop nest,
/// which so counts in elements. The first output has pattern 0.
class StridePatterns {
 public:
  /// Declines if there are more than a loop nest has operands.
  explicit StridePatterns(const Chain& chain) {
    for (const ChainOperand& operand : chain.outputs) add(operand);
    for (const ChainOperand& operand : chain.inputs) {
      if (!operand.stays_put()) add(operand);
    }
  }

  /// An input that stays put needs none, and gets 0.
  size_t number_of(const ChainOperand& operand) const {
    const auto found = std::ranges::find(patterns_, operand.strides);
    return found != patterns_.end() ? static_cast<size_t>(found - patterns_.begin()) : 0;
  }

  /// The bytes that an operand moves for each element of its pattern.
  static int64_t step_of(const ChainOperand& operand) {
    return operand.stays_put() ? 0 : static_cast<int64_t>(size_of(operand.dtype));
  }

  Axes axes(Ints shape) const {
    Axes axes(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      axes[axis].extent = shape[axis];
      for (size_t i = 0; i < patterns_.size(); ++i) axes[axis].strides[i] = patterns_[i][axis];
    }
    return axes;
  }

 private:
  void add(const ChainOperand& operand) {
    if (std::ranges::find(patterns_, operand.strides) != patterns_.end()) return;
    if (patterns_.size() == max_operands)
      decline("its operands have over " + std::to_string(max_operands) + " layouts");
    patterns_.push_back(operand.strides);
  }

  std::vector<std::vector<int64_t>> patterns_;
};

/// The subgraphs extension of a backend whose regions take any strides.
template <void (*claim)(Subgraph, std::span<uint32_t>),
          std::unique_ptr<Prepared> (*compile)(Subgraph, const Invocation&, Preparation&)>
class ChainsExtension {
 public:
  explicit ChainsExtension(std::vector<od_claimable> claimables)
      : claimables_(std::move(claimables)) {
    pointers_.reserve(claimables_.size());
    for (const od_claimable& claimable : claimables_) pointers_.push_back(&claimable);
    table_.struct_size = sizeof(od_subgraphs_extension);
    table_.flags = OD_KERNEL_STRIDED;
    table_.claimable_count = static_cast<uint32_t>(pointers_.size());
    table_.claimables = pointers_.data();
    table_.claim = adapters::claim<claim>;
    table_.compile = adapters::compile<compile>;
    table_.run = adapters::run_prepared;
    table_.release = adapters::release;
  }
  ChainsExtension(const ChainsExtension&) = delete;
  ChainsExtension& operator=(const ChainsExtension&) = delete;

  const od_subgraphs_extension& table() const { return table_; }

 private:
  std::vector<od_claimable> claimables_;
  std::vector<const od_claimable*> pointers_;
  od_subgraphs_extension table_{};
};

}  // namespace opdock::sdk::experimental
