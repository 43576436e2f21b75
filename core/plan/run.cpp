// Running a plan on one device. Once a context exists, this allocates nothing but the outputs.
#include <tuple>

#include "eager/eager.hpp"
#include "eager/move.hpp"
#include "plan/device_plan.hpp"

namespace opdock::core {
namespace {

/// One for all plans, because a ForkSafeMutex must be immortal. It is held for a push or a pop.
struct ContextsMutex : ForkSafeMutex {};

bool has_tiny_arenas(const Program& program) {
  return std::ranges::all_of(program.arenas, [](const auto& arena) { return arena.bytes <= 4096; });
}

}  // namespace

void DevicePlan::check_constants() const {
  for (const auto& [storage, version] : program_->watched) {
    if (storage->version() == version) continue;
    refuse(
        "a constant of the plan, of {} bytes on {}, has been written to or shared with another "
        "library since the plan was prepared; prepare it anew, or make that tensor an input",
        storage->bytes(), storage->device().name());
  }
}

/// Whether the tensor is as the kernels were told at preparation.
bool DevicePlan::can_bind(const Tensor& tensor, uint64_t alignment) const {
  return tensor.has_memory() && program_->device->shares_memory_with(tensor.device()) &&
         tensor.layout().is_row_major() && tensor.operand().alignment >= alignment;
}

bool DevicePlan::is_watched(const Tensor& tensor) const {
  return std::ranges::count(program_->watched, tensor.storage(), &WatchedConstant::storage) != 0;
}

TensorRef DevicePlan::copy(Tensor& source, Tensor* target) const {
  const od_value arg = od_box_tensor(&source);
  od_tensor* result = target;
  dispatch({Registry::instance().with_role(schema::Role::copy),
            nullptr,
            {&arg, 1},
            {&result, 1},
            program_->threads,
            settings_.fallback});
  return target != nullptr ? share(*target) : TensorRef(static_cast<Tensor*>(result));
}

TensorRef DevicePlan::bindable(Tensor& input) const {
  if (can_bind(input, std::max<uint64_t>(input_alignment_, size_of(input.layout().dtype()))))
    return share(input);
  if (!input.has_memory()) return bindable(*with_memory(input));
  return &input.device() == program_->device ? copy(input, nullptr)
                                             : move_to(input, *program_->device);
}

std::unique_ptr<DevicePlan::Context> DevicePlan::borrow_context() {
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

void DevicePlan::Context::find_overlaps(std::span<od_tensor*> outputs) {
  const size_t input_count = bound.size();
  extents.clear();
  overlaps.assign(input_count + outputs.size(), false);
  for (const InPlaceUpdate& update : updates) overlaps[input_count + update.output] = true;
  for (size_t i = 0; i < overlaps.size(); ++i) {
    if (overlaps[i]) continue;
    const Tensor* tensor =
        i < input_count ? bound[i].get() : static_cast<Tensor*>(outputs[i - input_count]);
    if (tensor == nullptr || tensor->layout().span_bytes() == 0) continue;
    const uintptr_t space = tensor->device().has_addresses()
                                ? 0
                                : reinterpret_cast<uintptr_t>(tensor->operand().memory);
    const uint64_t start = tensor->position();
    extents.push_back({space, start, start + tensor->layout().span_bytes(), i, tensor});
  }
  // Imported memory may have several handles, so only the driver's addresses show what meets.
  if (std::ranges::any_of(extents, [](const Extent& each) { return each.tensor->is_imported(); })) {
    for (Extent& extent : extents) {
      const Device& device = extent.tensor->device();
      if (device.has_addresses() || !device.has_interop()) continue;
      extent.space = reinterpret_cast<uintptr_t>(&device);
      extent.start = extent.tensor->native_address();
      extent.stop = extent.start + extent.tensor->layout().span_bytes();
    }
  }
  std::sort(extents.begin(), extents.end(), [](const Extent& a, const Extent& b) {
    return std::tie(a.space, a.start, a.index) < std::tie(b.space, b.start, b.index);
  });
  for (size_t i = 1, furthest = 0; i < extents.size(); ++i) {
    const Extent& extent = extents[i];
    const bool meets =
        extent.space == extents[furthest].space && extent.start < extents[furthest].stop;
    if (meets) overlaps[extent.index] = overlaps[extents[furthest].index] = true;
    if (!meets || extent.stop > extents[furthest].stop) furthest = i;
    for (size_t j = i; meets && j-- > 0;) {
      if (extents[j].start != extent.start || extents[j].index < input_count) break;
      if (extent.tensor->has_same_elements_as(*extents[j].tensor))
        refuse("two outputs of the plan are the same tensor; give each its own");
    }
  }
}

void DevicePlan::bind_inputs(Context& context, std::span<od_tensor* const> inputs,
                             std::span<od_tensor*> outputs) const {
  std::vector<TensorRef>& bound = context.bound;
  bound.reserve(inputs.size() + outputs.size());
  bound.resize(inputs.size());
  context.updates.clear();
  for (const InPlaceUpdate& update : updates_) {
    auto& input = *static_cast<Tensor*>(inputs[update.input]);
    const auto* target = static_cast<const Tensor*>(outputs[update.output]);
    if (target == nullptr || !can_bind(input, update.alignment) ||
        !target->has_same_elements_as(input) || is_watched(*target))
      continue;
    bound[update.input] = share(input);
    context.updates.push_back(update);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_used_[i] && bound[i].get() == nullptr)
      bound[i] = bindable(*static_cast<Tensor*>(inputs[i]));
  }
  if (std::ranges::count(outputs, nullptr) != std::ssize(outputs)) context.find_overlaps(outputs);
  // A third tensor in the same memory must not see an update, so then all are computed aside.
  if (std::ranges::any_of(context.updates,
                          [&](const auto& update) { return context.overlaps[update.input]; })) {
    context.updates.clear();
    context.find_overlaps(outputs);
  }
  context.frame.begin();
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    if (bound[i].get() != nullptr) context.frame.bind(i, *bound[i], Access::read);
  }

  context.resident.clear();
  for (auto i = static_cast<uint32_t>(graph().inputs.size()); i < inputs.size(); ++i) {
    if (bound[i].get() == inputs[i]) context.resident.push_back(i);
  }
  for (const InPlaceUpdate& update : context.updates) {
    context.resident.push_back(update.input);
    context.resident.push_back(program_->results[update.output].buffer);
  }
}

void DevicePlan::bind_outputs(Context& context, std::span<od_tensor*> outputs) const {
  const uint64_t alignment = program_->device->info().alignment;
  auto next_update = context.updates.begin();
  for (size_t i = 0; i < outputs.size(); ++i) {
    auto* target = static_cast<Tensor*>(outputs[i]);
    const Value& result = program_->results[i];
    const bool is_update = next_update != context.updates.end() && next_update->output == i;
    if (is_update) ++next_update;
    if (result.layout.is_dynamic()) {
      context.bound.emplace_back();
    } else if (is_update || (target != nullptr && can_bind(*target, alignment) &&
                             !context.overlaps[context.bound.size()] && !is_watched(*target))) {
      context.frame.bind(result.buffer, *target, Access::write);
      context.bound.push_back(share(*target));
    } else {
      context.bound.push_back(context.frame.bind_new(result));
    }
  }
}

void DevicePlan::execute(std::span<od_tensor* const> inputs, std::span<od_tensor*> outputs) {
  check_constants();
  spend(program_->work_bytes);
  std::unique_ptr<Context> context = borrow_context();
  Frame& frame = context->frame;
  std::vector<TensorRef>& bound = context->bound;
  bind_inputs(*context, inputs, outputs);
  bind_outputs(*context, outputs);
  context->replay.run(context->resident);

  const std::span<TensorRef> results = std::span(bound).last(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (results[i].get() == nullptr) results[i] = frame.take_dynamic(program_->results[i].buffer);
  }
  // Plans take turns with one arena, so those that wait in a cache hold none. But on a device with
  // streams, a plan that runs again keeps its own, which a graph relies on.
  // A tiny one is kept too: it would trade places with the outputs, and be bound anew in each run.
  if ((program_->device->has_streams() || has_tiny_arenas(*program_)) &&
      std::exchange(context->has_run, true)) {
    frame.release_dynamic();
  } else {
    frame.release_memory();
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != nullptr && outputs[i] != results[i].get())
      copy(*results[i], static_cast<Tensor*>(outputs[i]));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) outputs[i] = results[i].detach();
  }
  bound.clear();
  // The caller has the outputs, so the run must not fail now. The next can make its own context.
  od_status_free(guard([&] {
    const std::lock_guard lock(immortal<ContextsMutex>());
    idle_contexts_.push_back(std::move(context));
  }));
}

}  // namespace opdock::core
