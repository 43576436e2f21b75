#include "plan/plan.hpp"

#include <unordered_map>
#include <unordered_set>

#include "dispatch/eager.hpp"
#include "dispatch/lowering.hpp"
#include "dispatch/move.hpp"

namespace opdock::core {
namespace {

/// One for all plans, because a ForkSafeMutex must be immortal. It is held for a push or a pop.
struct ContextsMutex : ForkSafeMutex {};

bool is_alike(const Layout& a, const Layout& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape();
}

}  // namespace

Plan::Plan(const Recorder& recorder, std::vector<TensorRef> outputs, Device& device,
           uint32_t threads, od_fallback fallback)
    : recording_(recorder.recording()), outputs_(std::move(outputs)), fallback_(fallback) {
  for (const TensorRef& output : outputs_) recorder.check_own(*output);
  drop_dead_calls();
  auto program = std::make_shared<Program>(lower(device, threads));
  program->apply(fallback);
  program->finish();
  program_ = std::move(program);
  describe();
}

void Plan::drop_dead_calls() {
  std::unordered_set<const Tensor*> needed;
  for (const TensorRef& output : outputs_) needed.insert(output.get());
  for (auto call = recording_.calls.rbegin(); call != recording_.calls.rend(); ++call) {
    if (std::ranges::none_of((*call)->results(), [&](const TensorRef& result) {
          return needed.contains(result.get());
        })) {
      *call = nullptr;
      continue;
    }
    for (const TensorRef& input : (*call)->inputs()) needed.insert(input.get());
  }
  std::erase(recording_.calls, nullptr);
}

Program Plan::lower(Device& device, uint32_t threads) const {
  Lowering lowering(device, threads);
  lowering.fold_constants();
  std::unordered_map<const Tensor*, Value> values;
  for (const TensorRef& input : recording_.inputs)
    values[input.get()] = lowering.add_given(input->layout(), device.info().alignment);
  const auto value_of = [&](const Tensor& tensor) {
    const auto [place, is_new] = values.try_emplace(&tensor);
    if (is_new) place->second = lowering.add_constant(tensor);
    return place->second;
  };
  for (const auto& call : recording_.calls) {
    lowering.set_label(call->label());
    const std::vector<Value> results = in_context(call->label(), [&] {
      return lowering.lower(bind_call(call->op(), call->args(), value_of));
    });
    for (size_t i = 0; i < results.size(); ++i) values[call->results()[i].get()] = results[i];
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i]->layout().is_dynamic() &&
        std::ranges::count(outputs_, outputs_[i].get(), &TensorRef::get) > 1)
      refuse("output {} has a size that depends on the data, and is listed twice; list it once", i);
    lowering.set_label(fmt::format("output {}", i));
    lowering.add_fresh_result(value_of(*outputs_[i]), true);
  }
  return std::move(lowering).take();
}

void Plan::describe() {
  input_handles_ = handles_of(recording_.inputs);
  output_handles_ = handles_of(outputs_);
  for (const std::string& name : recording_.input_names) input_names_.push_back(name.c_str());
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

/// Whether the tensor is as the kernels were told at preparation.
bool Plan::can_bind(const Tensor& tensor) const {
  const Device& device = *program_->device;
  return device.shares_memory_with(tensor.device()) && tensor.layout().is_row_major() &&
         tensor.operand().alignment >= device.info().alignment;
}

TensorRef Plan::copy(Tensor& source, Tensor* target) const {
  const od_value arg = od_box_tensor(&source);
  od_tensor* result = target;
  dispatch({Registry::instance().with_role(schema::Role::copy),
            nullptr,
            {&arg, 1},
            {&result, 1},
            program_->threads,
            fallback_});
  return target != nullptr ? share(*target) : TensorRef(static_cast<Tensor*>(result));
}

TensorRef Plan::bindable_input(Tensor& tensor, size_t index) const {
  const Layout& recorded = recording_.inputs[index]->layout();
  if (!is_alike(tensor.layout(), recorded)) {
    refuse("the plan's input '{}' must be {}, but is {}; prepare another plan for that",
           recording_.input_names[index], recorded.text(), tensor.layout().text());
  }
  if (can_bind(tensor)) return share(tensor);
  return &tensor.device() == program_->device ? copy(tensor, nullptr)
                                              : move_to(tensor, *program_->device);
}

void Plan::check_target(const Tensor& target, size_t index, std::span<od_tensor*> earlier) const {
  for (const od_tensor* other : earlier) {
    if (other != nullptr && target.has_same_elements_as(*static_cast<const Tensor*>(other))) {
      refuse("two outputs of the plan are the same tensor; give each its own");
    }
  }
  const Layout& wanted = program_->results[index].layout;
  if (wanted.is_dynamic())
    refuse("the size of the plan's output {} depends on the data; give no tensor for it", index);
  if (!is_alike(target.layout(), wanted) || &target.device() != program_->device) {
    refuse("the plan's output {} must be {} on {}, but the given tensor is {} on {}", index,
           wanted.text(), program_->device->name(), target.layout().text(), target.device().name());
  }
  target.check_writable("the tensor given for an output of the plan");
}

std::unique_ptr<Plan::Context> Plan::borrow_context() {
  const StreamRef stream = program_->device->current_stream();
  std::unique_lock lock(immortal<ContextsMutex>());
  if (idle_contexts_.empty()) {
    lock.unlock();
    return std::make_unique<Context>(program_);
  }
  // One that last ran on this stream has nothing to wait for, and keeps its graph.
  const auto same = std::find_if(idle_contexts_.rbegin(), idle_contexts_.rend(),
                                 [&](const auto& idle) { return idle->frame.stream() == stream; });
  if (same != idle_contexts_.rend()) same->swap(idle_contexts_.back());
  std::unique_ptr<Context> context = std::move(idle_contexts_.back());
  idle_contexts_.pop_back();
  return context;
}

void Plan::run(std::span<od_tensor* const> inputs, std::span<od_tensor*> outputs) {
  if (inputs.size() != info_.input_count || outputs.size() != info_.output_count) {
    refuse("the plan has {} inputs and {} outputs, but {} and {} were given", info_.input_count,
           info_.output_count, inputs.size(), outputs.size());
  }
  // The inputs, and then the outputs, as the kernels get them.
  std::vector<TensorRef> bound;
  bound.reserve(inputs.size() + outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    bound.push_back(bindable_input(tensor_from(inputs[i], "an input of the plan"), i));

  std::unique_ptr<Context> context = borrow_context();
  Frame& frame = context->frame;
  frame.begin();
  for (uint32_t i = 0; i < inputs.size(); ++i) frame.bind(i, *bound[i], Access::read);
  for (size_t i = 0; i < outputs.size(); ++i) {
    auto* target = static_cast<Tensor*>(outputs[i]);
    if (target != nullptr) check_target(*target, i, outputs.first(i));
    const auto overlaps = [&](const TensorRef& other) {
      return other.get() != nullptr && target->may_overlap(*other);
    };
    if (program_->results[i].layout.is_dynamic()) {
      bound.emplace_back();
    } else if (target != nullptr && can_bind(*target) && std::ranges::none_of(bound, overlaps)) {
      frame.bind(program_->results[i].buffer, *target, Access::write);
      bound.push_back(share(*target));
    } else {
      bound.push_back(frame.bind_new(program_->results[i]));
    }
  }
  context->replay.run();
  const std::span<TensorRef> results = std::span(bound).last(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (results[i].get() == nullptr) results[i] = frame.take_dynamic(program_->results[i].buffer);
  }
  frame.release_dynamic();
  {
    const std::lock_guard lock(immortal<ContextsMutex>());
    idle_contexts_.push_back(std::move(context));
  }

  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != nullptr && outputs[i] != results[i].get())
      copy(*results[i], static_cast<Tensor*>(outputs[i]));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) outputs[i] = results[i].detach();
  }
}

}  // namespace opdock::core
