#include "chains/chain_steps.hpp"

#include <cstring>
#include <optional>

#include "elementwise/cast.hpp"
#include "elementwise/functor.hpp"
#include "layout/stage.hpp"
#include "simd/fused_loops.hpp"
#include "simd/half_loops.hpp"
#include "simd/quantize_loops.hpp"

namespace opdock::cpu {
namespace {

void pass_floats_on(void* out, const void* const* inputs, int64_t count,
                    const od_invocation* /*call*/) {
  if (out != inputs[0]) std::memcpy(out, inputs[0], static_cast<size_t>(count) * sizeof(float));
}

Loop loop_of(const od_node& node) {
  const sdk::Invocation call(node.call);
  if (source_of(node).is_reduction()) return nullptr;
  const auto [kind, functor] = source_of(node);
  if (kind == LoopSource::Kind::functor)
    return find_functor_loop(functor, functors::operator_dtype(call, node.input_count));
  const DType from = call.operand(0).dtype();
  const DType to = call.output().dtype();
  if (kind == LoopSource::Kind::quantize) return find_quantize_loop(call);
  if (kind == LoopSource::Kind::dequantize) return find_dequantize_loop(call);
  // Between f32 and the halves, staging and rounding do all the work.
  if (computed_dtype(from) == DType::f32 && computed_dtype(to) == DType::f32) return pass_floats_on;
  return find_cast_loop(from, to);
}

DType result_dtype(sdk::Subgraph region, uint32_t node) {
  return sdk::Invocation(region.node(node).call).output().dtype();
}

/// For a step whose work a later one has taken over.
void do_nothing(void* /*out*/, const void* const* /*inputs*/, int64_t /*count*/,
                const od_invocation* /*call*/) {}

/// The inputs of `fused`, if it can stand for the steps from `first` on. Only the last of those may
/// have a result that is needed outside them.
std::optional<std::vector<uint32_t>> inputs_for(const FusedLoop& fused, sdk::Subgraph region,
                                                std::span<const ChainStep> steps, uint32_t first,
                                                std::span<const uint32_t> reads) {
  if (first + fused.steps.size() > steps.size()) return std::nullopt;
  std::vector<uint32_t> inputs;
  for (uint32_t i = first; i < first + fused.steps.size(); ++i) {
    const FusedStep& wanted = fused.steps[i - first];
    const od_node& node = region.node(i);
    const auto [kind, functor] = source_of(node);
    if (kind != LoopSource::Kind::functor || functor != wanted.functor ||
        functors::operator_dtype(sdk::Invocation(node.call), node.input_count) != fused.dtype)
      return std::nullopt;
    if (i > first && (reads[i - 1] != 1 || steps[i - 1].output != ChainStep::no_output))
      return std::nullopt;
    for (size_t place = 0; place < wanted.operands.size(); ++place) {
      const int operand = wanted.operands[place];
      const uint32_t source = steps[i].inputs[place];
      if (operand == std::ssize(inputs)) inputs.push_back(source);
      if (source != (operand == FusedStep::previous ? i - 1 : inputs[operand])) return std::nullopt;
    }
  }
  return inputs;
}

}  // namespace

ChainProgram::ChainProgram(sdk::Subgraph region, const sdk::experimental::Chain& chain) {
  steps.reserve(region.node_count());
  for (uint32_t i = 0; i < region.node_count(); ++i) {
    const od_node& node = region.node(i);
    const uint32_t arg_count = node.call->arg_count;
    steps.push_back({chain.nodes[i], loop_of(node), static_cast<uint32_t>(args.size()), arg_count});
    args.resize(args.size() + node.input_count, od_box_none());
    args.insert(args.end(), node.call->args + node.input_count, node.call->args + arg_count);
  }
  for (uint32_t i = 0; i < region.tensor_count(); ++i) {
    const auto dtype = static_cast<DType>(region.tensor(i).dtype);
    if (is_half(dtype) || size_of(dtype) > sizeof(float)) element_bytes = staged_element_bytes;
  }
  fuse_loops(region);
  assign_buffers(region);
}

std::vector<uint32_t> ChainProgram::read_counts() const {
  std::vector<uint32_t> reads(steps.size());
  for (const ChainStep& step : steps) {
    for (const uint32_t input : step.sources()) {
      if (input < steps.size()) ++reads[input];
    }
  }
  return reads;
}

void ChainProgram::fuse_loops(sdk::Subgraph region) {
  const std::vector<uint32_t> reads = read_counts();
  for (uint32_t i = 0; i < steps.size(); ++i) {
    for (const FusedLoop& fused : fused_loops()) {
      const auto inputs = inputs_for(fused, region, steps, i, reads);
      if (!inputs) continue;
      for (size_t left = fused.steps.size(); left > 1; --left, ++i) {
        steps[i].loop = do_nothing;
        steps[i].input_count = 0;
      }
      steps[i].loop = fused.loop;
      steps[i].input_count = static_cast<uint32_t>(inputs->size());
      std::ranges::copy(*inputs, steps[i].inputs.begin());
      break;
    }
  }
}

void ChainProgram::assign_buffers(sdk::Subgraph region) {
  std::vector<uint32_t> reads_left = read_counts();
  std::vector<uint32_t> idle;
  for (uint32_t i = 0; i < steps.size(); ++i) {
    ChainStep& step = steps[i];
    const DType dtype = result_dtype(region, i);
    if (is_half(dtype) && reads_left[i] != 0) {
      step.narrow = find_narrowing_loop(dtype);
      step.widen = find_widening_loop(dtype);
    }
    // A loop may write over an input only if that has the result's type.
    std::vector<uint32_t> idle_afterwards;
    for (const uint32_t input : step.sources()) {
      if (input >= steps.size() || --reads_left[input] != 0) continue;
      const bool is_alike = computed_dtype(result_dtype(region, input)) == computed_dtype(dtype);
      (is_alike ? idle : idle_afterwards).push_back(steps[input].buffer);
    }
    if (idle.empty()) idle.push_back(buffer_count++);
    step.buffer = idle.back();
    if (reads_left[i] != 0) idle.pop_back();
    idle.insert(idle.end(), idle_afterwards.begin(), idle_afterwards.end());
  }
}

}  // namespace opdock::cpu
