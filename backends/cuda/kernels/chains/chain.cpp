// Turns a chain into the program of its kernel. See Note [Chains].
#include "kernels/chains/chain.hpp"

#include <bit>
#include <opdock/functors/binding.hpp>
#include <opdock/generated/args/normalization.hpp>

#include "kernels/chains/norms.hpp"

namespace opdock::gpu {
namespace {

class ChainAssembler {
 public:
  ChainAssembler(sdk::Subgraph region, const sdk::experimental::Chain& chain, ChainPlan& plan)
      : chain_(chain), plan_(plan), makers_(chain.nodes.size() + chain.inputs.size(), none) {
    for (uint32_t node = 0; node < region.node_count(); ++node) add_node(region.node(node), node);
  }

  /// Until this is called, a source that is a slot has the index of the instruction that makes it.
  /// Returns the number of slots.
  int assign_slots() {
    const auto program = std::span(plan_.instructions).first(plan_.instruction_count);
    std::vector<int> reads_left(program.size());
    for (const Instruction& instruction : program) {
      for (const Source& source : instruction.sources) {
        if (source.kind == Source::Kind::slot) ++reads_left[source.index];
      }
    }
    uint8_t count = 0;
    std::vector<uint8_t> idle;
    for (size_t i = 0; i < program.size(); ++i) {
      for (Source& source : program[i].sources) {
        if (source.kind != Source::Kind::slot) continue;
        const uint8_t maker = std::exchange(source.index, program[source.index].slot);
        if (--reads_left[maker] == 0) idle.push_back(source.index);
      }
      if (reads_left[i] == 0) continue;
      if (idle.empty()) idle.push_back(count++);
      program[i].slot = idle.back();
      idle.pop_back();
    }
    return count;
  }

 private:
  using Instruction = ChainInstruction;
  using Source = Instruction::Source;
  static constexpr uint8_t none = Instruction::none;

  uint8_t append(const Instruction& instruction) {
    plan_.instructions[plan_.instruction_count] = instruction;
    return static_cast<uint8_t>(plan_.instruction_count++);
  }

  uint8_t add_attributes(const ChainPlan::Attributes& attributes) {
    if (attribute_count_ == ChainPlan::max_attributes)
      sdk::decline("too many of its calls have attributes");
    plan_.attributes[attribute_count_] = attributes;
    return attribute_count_++;
  }

  /// Of a value that is an input of the chain.
  uint8_t operand_of(uint32_t value) const {
    return static_cast<uint8_t>(plan_.output_count + value - chain_.nodes.size());
  }

  /// An input is loaded just before its first reader, so that it takes a slot for the least time.
  void load_if_new(uint32_t value) {
    if (makers_[value] != none) return;
    const sdk::experimental::ChainOperand& input = chain_.inputs[value - chain_.nodes.size()];
    if (input.stays_put() && is_float(input.dtype)) return;
    makers_[value] = append({.operand = operand_of(value)});
  }

  Source source_of(uint32_t value) const {
    if (makers_[value] == none) return {Source::Kind::number, operand_of(value)};
    if (makers_[value] + 1 == plan_.instruction_count) return {Source::Kind::last_result};
    return {Source::Kind::slot, makers_[value]};
  }

  void add_node(const od_node& node, uint32_t number) {
    const sdk::experimental::ChainNode& flow = chain_.nodes[number];
    if (flow.input_count > Instruction::max_sources) sdk::decline("a call has too many inputs");
    for (const uint32_t value : flow.sources()) load_if_new(value);

    const sdk::Invocation call(node.call);
    Instruction instruction{.dtype = call.output().dtype(), .kind = Instruction::Kind::cast};
    if (flow.output != flow.no_output) instruction.operand = static_cast<uint8_t>(flow.output);
    for (const uint32_t value : flow.sources())
      instruction.sources[instruction.source_count++] = source_of(value);
    if (const auto* functor = static_cast<const ChainFunctor*>(node.data)) {
      const bool is_on_bools = functors::operator_dtype(call, flow.input_count) == DType::boolean;
      instruction.kind = is_on_bools ? Instruction::Kind::on_bools : Instruction::Kind::on_floats;
      instruction.functor = static_cast<uint8_t>(functor->id);
      if (functor->attributes_of != nullptr)
        instruction.attributes = add_attributes(functor->attributes_of(node.call));
    } else if (is_norm(node)) {
      instruction.kind = Instruction::Kind::rms_norm;
      instruction.attributes =
          add_attributes({{std::bit_cast<uint64_t>(sdk::RmsNormArgs(node.call).epsilon())}});
    }
    makers_[number] = append(instruction);
  }

  const sdk::experimental::Chain& chain_;
  ChainPlan& plan_;
  /// For each node and then each input, the instruction whose result it is.
  std::vector<uint8_t> makers_;
  uint8_t attribute_count_ = 0;
};

void list_operands(const sdk::experimental::Chain& chain,
                   const sdk::experimental::StridePatterns& patterns, ChainPlan& plan) {
  if (chain.outputs.size() + chain.inputs.size() > ChainPlan::max_operands)
    sdk::decline("it has over " + std::to_string(ChainPlan::max_operands) + " operands");
  const auto add = [&](const sdk::experimental::ChainOperand& operand) {
    plan.operands[plan.operand_count++] = {
        operand.dtype, static_cast<uint8_t>(operand.operand),
        static_cast<uint8_t>(patterns.number_of(operand)),
        static_cast<uint8_t>(sdk::experimental::StridePatterns::step_of(operand))};
  };
  std::ranges::for_each(chain.outputs, add);
  plan.output_count = plan.operand_count;
  std::ranges::for_each(chain.inputs, add);
}

/// What a block may have on every device without asking for more, less what its teams add up in.
constexpr unsigned most_slot_bytes = (48 << 10) - block_threads * sizeof(double);

Teams thread_for_each_pack(int64_t packs, unsigned bytes_per_thread) {
  unsigned threads = block_threads;
  while (threads * bytes_per_thread > most_slot_bytes) threads /= 2;
  Teams teams;
  teams.units = packs;
  teams.grid = {one_block_each(sdk::ceil_div(packs, threads)).blocks,
                static_cast<unsigned>(std::min<int64_t>(packs, threads))};
  return teams;
}

/// Teams stop growing at a short share for each member, and here that must be one pack.
Teams team_for_each_row(int64_t rows, int64_t packs_per_row, const Device& device) {
  return {{.units = rows, .steps = packs_per_row * short_share, .wants_short_shares = true},
          device};
}

}  // namespace

std::unique_ptr<sdk::Prepared> compile_chain(sdk::Subgraph region, const sdk::Invocation& signature,
                                             sdk::Preparation& preparation) {
  const sdk::experimental::Chain chain(BroadcastRegion(region).view(), signature, preparation);
  const sdk::experimental::StridePatterns patterns(chain);
  sdk::Axes axes = patterns.axes(signature.output().shape());
  bool has_norm = false;
  for (uint32_t i = 0; i < region.node_count(); ++i) has_norm = has_norm || is_norm(region.node(i));
  // A norm's axis has to stay the innermost.
  if (!has_norm) sdk::sort_by_stride(axes, 0);

  ChainPlan plan;
  plan.packs = {axes, ChainPlan::width};
  list_operands(chain, patterns, plan);
  const unsigned bytes_per_thread =
      ChainAssembler(region, chain, plan).assign_slots() * sizeof(float[ChainPlan::width]);
  if (has_norm) {
    plan.packs_per_unit = static_cast<int>(axes.back().extent / ChainPlan::width);
    plan.teams = team_for_each_row(plan.packs.size() / plan.packs_per_unit, plan.packs_per_unit,
                                   device_of(signature));
  } else {
    plan.teams = thread_for_each_pack(plan.packs.size(), bytes_per_thread);
  }
  plan.shared_bytes = plan.teams.grid.threads * bytes_per_thread;
  if (plan.shared_bytes > most_slot_bytes) sdk::decline("too many values wait for later calls");
  return planned(plan, launch_chain);
}

}  // namespace opdock::gpu
