#include "plan/plan.hpp"

#include "base/pointer_map.hpp"
#include "dispatch/lowering.hpp"
#include "plan/call_graph.hpp"
#include "plan/joining.hpp"
#include "regions/region_lowering.hpp"

namespace opdock::core {

Plan::Plan(const Recorder& recorder, std::vector<TensorRef> outputs, Device& device,
           uint32_t threads, od_fallback fallback, bool rewrites)
    : recording_(recorder.recording()), outputs_(std::move(outputs)), fallback_(fallback) {
  for (const TensorRef& output : outputs_) recorder.check_own(*output);
  drop_dead_calls();
  if (rewrites) recording_.calls = rewritten(recording_.calls, outputs_, device);
  auto program = std::make_shared<Program>(lower(device, threads, rewrites));
  program->apply(fallback);
  join_in_place(*program);
  program->finish();
  program_ = std::move(program);
  describe();
}

void Plan::drop_dead_calls() {
  PointerMap<bool> needed(2 * recording_.calls.size());
  for (const TensorRef& output : outputs_) needed[output.get()] = true;
  for (auto call = recording_.calls.rbegin(); call != recording_.calls.rend(); ++call) {
    if (std::ranges::none_of((*call)->results(), [&](const TensorRef& result) {
          return needed.contains(result.get());
        })) {
      *call = nullptr;
      continue;
    }
    for (const TensorRef& input : (*call)->inputs()) needed[input.get()] = true;
  }
  std::erase(recording_.calls, nullptr);
}

Program Plan::lower(Device& device, uint32_t threads, bool with_regions) {
  Lowering lowering(device, threads);
  lowering.fold_constants();
  lowering.reserve(recording_.calls.size());
  PointerMap<Value> values(2 * recording_.calls.size());
  for (const TensorRef& input : recording_.inputs)
    values[input.get()] = lowering.add_given(input->layout(), device.info().alignment);
  const auto value_of = [&](const Tensor& tensor) {
    Value& value = values[&tensor];
    if (value.is_free()) value = lowering.add_constant(tensor);
    return value;
  };
  const auto lower_call = [&](const RecordedCall& call) {
    lowering.set_label(call.label());
    const Values results = in_context(
        call.label(), [&] { return lowering.lower(bind_call(call.op(), call.args(), value_of)); });
    for (size_t i = 0; i < results.size(); ++i) values[call.results()[i].get()] = results[i];
  };
  // Named, since g++ 12 destroys a half-built temporary after the end of its scope.
  const PlanInProgress plan{recording_.calls, outputs_, lowering, values, value_of, lower_call};
  if (!with_regions || !lower_with_regions(plan, device, threads)) {
    for (const auto& call : recording_.calls) lower_call(*call);
  }
  PointerMap<bool> is_listed;
  output_labels_.reserve(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i]->layout().is_dynamic() && std::exchange(is_listed[outputs_[i].get()], true))
      refuse("output {} has a size that depends on the data, and is listed twice; list it once", i);
    lowering.set_label(output_labels_.emplace_back("output " + std::to_string(i)));
    lowering.add_fresh_result(value_of(*outputs_[i]), true);
  }
  return std::move(lowering).take();
}

void Plan::describe() {
  input_handles_ = handles_of(recording_.inputs);
  output_handles_ = handles_of(outputs_);
  for (const std::string& name : recording_.input_names) input_names_.push_back(name.c_str());
  call_views_.reserve(recording_.calls.size());
  for (const auto& call : recording_.calls) call_views_.push_back(&call->view());
  info_ = {.struct_size = sizeof(od_plan_info),
           .input_count = static_cast<uint32_t>(input_handles_.size()),
           .output_count = static_cast<uint32_t>(output_handles_.size()),
           .call_count = static_cast<uint32_t>(call_views_.size()),
           .inputs = input_handles_.data(),
           .input_names = input_names_.data(),
           .outputs = output_handles_.data(),
           .calls = call_views_.data(),
           .device = program_->device,
           .step_count = program_->steps.size()};
  for (const Arena& arena : program_->arenas) info_.arena_bytes += arena.bytes;
}

}  // namespace opdock::core
