#include "plan/device_plan.hpp"

#include <boost/unordered/unordered_flat_set.hpp>

#include "constants/weight.hpp"
#include "eager/eager.hpp"
#include "lowering/graph_lowering.hpp"
#include "passes/passes.hpp"
#include "plan/concat_in_place.hpp"
#include "program/memory_plan.hpp"

namespace opdock::core {
namespace {

/// Of the nodes, and of their constants but for weights that were there before the recording.
uint64_t bytes_of(const Graph& graph, uint64_t first_own_weight) {
  // The first blocks of the graph's and the program's containers, the description and a frame.
  constexpr uint64_t of_any_plan = 8192;
  uint64_t bytes = of_any_plan + uint64_t{graph.size()} * (sizeof(Node) + sizeof(Tensor));
  boost::unordered_flat_set<const void*> counted;
  for (uint32_t id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (node.kind() == Node::Kind::call && counted.insert(&node.call()).second)
      bytes = work_sum(bytes, sizeof(Call));
    if (node.stored() == nullptr) continue;
    const Storage& storage = *node.stored()->storage();
    const Weight* weight = as_weight(storage);
    const bool is_own =
        weight != nullptr ? weight->serial() >= first_own_weight : !storage.is_mapped();
    if (is_own && counted.insert(&storage).second) bytes = work_sum(bytes, storage.bytes());
  }
  return bytes;
}

}  // namespace

DevicePlan::DevicePlan(std::shared_ptr<Graph> its_graph, Device& its_device,
                       const PlanSettings& settings, Dump& dump)
    : Plan(std::move(its_graph), its_device),
      settings_(settings),
      // Another library's array is seldom as aligned as ours, and that should not cost a copy.
      input_alignment_(its_device.is_host() ? 1 : its_device.info().alignment) {
  const std::unique_ptr<Partition> regions =
      find_regions(graph(), {device(), settings.threads, settings.rewrites}, dump);
  program_ = std::make_shared<Program>(lower(regions.get()));
  concat_in_place(*program_);
  updates_ = plan_in_place_updates(*program_);
  plan_memory(*program_);
  is_used_ = program_->used_buffers();
  if (dump.is_on()) dump.write("lower", od_explanation(decisions()).text);
  // Only the plugin had a use for these.
  for (uint32_t id = 0; id < graph().size(); ++id) graph().node(id).claimable.reset();
}

bool DevicePlan::uses_the_host() const {
  return std::ranges::count(decisions(), od_route{OD_ROUTE_HOST}, &Decision::route) != 0;
}

void DevicePlan::finish() {
  program_->apply(settings_.fallback);
  program_->finish();
  describe();
}

Program DevicePlan::lower(const Partition* regions) {
  Lowering lowering(device(), settings_.threads);
  lowering.fold_constants(dispatch, settings_.constancy);
  if (settings_.has_partial_fallback) lowering.allow_partial_fallback();
  GraphLowering values(graph(), lowering, input_alignment_);
  values.lower_calls(regions);

  output_labels_.reserve(graph().states.size() + graph().outputs.size());
  const auto add_result = [&](const Node& node, std::string label) {
    lowering.set_label(output_labels_.emplace_back(std::move(label)));
    lowering.add_fresh_result(values.value_of(node), true);
  };
  // The states first, so that one which is an output too is still updated in place.
  for (const Graph::State& state : graph().states) {
    if (state.after != state.before) add_result(*state.after, "state " + state.name);
  }
  const auto written_states = std::ssize(output_labels_);
  boost::unordered_flat_set<const Node*> open_sizes;
  for (size_t i = 0; i < graph().outputs.size(); ++i) {
    const Node* output = graph().outputs[i];
    if (output->layout().is_dynamic() && !open_sizes.insert(output).second)
      refuse("output {} has a size that depends on the data, and is listed twice; list it once", i);
    add_result(*output, "output " + std::to_string(i));
  }
  if (lowering.may_need_aligned_inputs() && input_alignment_ < device().info().alignment) {
    input_alignment_ = device().info().alignment;
    output_labels_.clear();
    return lower(regions);
  }
  Program program = std::move(lowering).take();
  std::ranges::rotate(program.results, program.results.begin() + written_states);
  return program;
}

void DevicePlan::describe() {
  description_ = std::make_unique<Description>(graph());
  od_plan_info& info = description_->info;
  info.device = program_->device;
  info.step_count = program_->launch_count;
  for (const Arena& arena : program_->arenas) info.arena_bytes += arena.bytes;
  info.held_bytes = work_sum(program_->held_bytes, bytes_of(graph(), settings_.first_own_weight));
  // There a plan that runs again keeps its arenas.
  if (program_->device->has_streams()) info.held_bytes += info.arena_bytes;
}

}  // namespace opdock::core
