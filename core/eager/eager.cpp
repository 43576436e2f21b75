#include "eager/eager.hpp"

#include "calls/inference.hpp"
#include "eager/deferral.hpp"
#include "graph/recorder.hpp"
#include "lowering/lowering.hpp"
#include "plugins/choice.hpp"
#include "program/frame.hpp"
#include "program/memory_plan.hpp"
#include "tensor/number.hpp"

namespace opdock::core {
namespace {

/// What one pass over a request's arguments finds. Kept between calls, for its capacity.
class Survey {
 public:
  /// A tensor, or else a number.
  struct Input {
    Tensor* tensor;
    const od_value* number;
  };

  Signature signature;
  /// In the order of Call::inputs, which is also that of the program's first buffers.
  InlineVector<Input, 8> inputs;
  Device* device = nullptr;
  Tensor* placeholder = nullptr;
  bool has_weight = false;
  Overlap overlap = Overlap::none;

  void take(const Request& request) {
    signature.clear();
    inputs.clear();
    device = request.device;
    placeholder = nullptr;
    has_weight = false;
    overlap = Overlap::none;
    uint32_t tensor_args = request.op.tensor_args;
    size_t left = request.args.size();
    uint64_t* word = signature.room_for(2 + left * most_tensor_words);
    Input* input = inputs.room_for(left);
    *word++ = reinterpret_cast<uintptr_t>(&request.op);
    // Both are resolved, and so small.
    *word++ = request.threads | request.fallback << 24 | uint64_t{request.args.size()} << 32;
    for (const od_value& value : request.args) {
      --left;
      if (Tensor* tensor = plain_tensor_in(value)) {
        *input++ = {tensor, nullptr};
        word = write_tensor(word, *tensor, input_mark);
      } else if (value.kind == OD_VALUE_INT && (tensor_args & 1) == 0) {
        *word++ = OD_VALUE_INT;
        *word++ = static_cast<uint64_t>(value.as.integer);
      } else {
        signature.end_at(word);
        inputs.end_at(input);
        add_other(value, (tensor_args & 1) != 0);
        word = signature.room_for(left * most_tensor_words);
        input = inputs.room_for(left);
      }
      tensor_args >>= 1;
    }
    signature.end_at(word);
    inputs.end_at(input);
    if (placeholder != nullptr) return;
    // A new output adds nothing, so each given one says which it is.
    for (size_t i = 0; i < request.results.size(); ++i) {
      auto* target = static_cast<Tensor*>(request.results[i]);
      if (target == nullptr) continue;
      if (target->is_placeholder()) {
        placeholder = target;
        return;
      }
      add_target(request, i);
    }
    if (device == nullptr) device = &default_device();
    signature.add(reinterpret_cast<uintptr_t>(device) | static_cast<uint64_t>(overlap));
  }

 private:
  // In the lowest byte of a word, as the kind of any other value is.
  static constexpr uint16_t input_mark = 0x80;
  static constexpr uint16_t placeholder_mark = 0x81;
  static constexpr uint16_t first_target_mark = 0x90;
  static constexpr size_t most_tensor_words = Layout::most_signature_words + 1;

  static Tensor* plain_tensor_in(const od_value& value) {
    if (value.kind != OD_VALUE_TENSOR) return nullptr;
    auto* tensor = static_cast<Tensor*>(value.as.tensor);
    return tensor != nullptr && tensor->has_memory() ? tensor : nullptr;
  }

  void add_other(const od_value& value, bool wants_tensor) {
    if (value.kind == OD_VALUE_TENSOR) {
      add_input(value.as.tensor);
    } else if (value.kind == OD_VALUE_TENSORS) {
      signature.add(value.kind | uint64_t{value.count} << 32);
      for (od_tensor* tensor : listed(value.as.tensors, value.count, "a list of tensors"))
        add_input(tensor);
    } else if (wants_tensor && is_number(value)) {
      signature.add(value.kind | uint64_t{half_holds(DType::f16, value)} << 32 |
                    uint64_t{half_holds(DType::bf16, value)} << 33);
      inputs.push_back({nullptr, &value});
    } else if (value.kind < input_mark) {
      add_to_signature(value, signature);
    } else {
      signature.add(OD_VALUE_OPERAND);  // Which is refused as well.
    }
  }

  /// NULL gets a signature of its own, which bind_call then refuses by the argument's name.
  void add_input(od_tensor* handle) {
    auto* tensor = static_cast<Tensor*>(handle);
    if (tensor == nullptr) return signature.add(OD_VALUE_TENSOR);
    inputs.push_back({tensor, nullptr});
    if (!tensor->is_placeholder()) {
      has_weight |= !tensor->has_memory();
      return add_tensor(*tensor, input_mark);
    }
    placeholder = tensor;
    tensor->layout().add_to(signature, placeholder_mark);
  }

  void add_tensor(const Tensor& tensor, uint16_t mark) {
    signature.end_at(write_tensor(signature.room_for(most_tensor_words), tensor, mark));
  }

  [[gnu::always_inline]] uint64_t* write_tensor(uint64_t* word, const Tensor& tensor,
                                                uint16_t mark) {
    Device* home = &tensor.device();
    if (device == nullptr) device = home;
    const int alignment_bits = std::countr_zero(tensor.operand().alignment);
    word = tensor.layout().write_signature(word, static_cast<uint16_t>(mark | alignment_bits << 8));
    *word = reinterpret_cast<uintptr_t>(home);
    return word + 1;
  }

  void add_target(const Request& request, size_t index) {
    const auto& target = *static_cast<const Tensor*>(request.results[index]);
    const bool is_read_only = target.storage()->is_read_only();
    add_tensor(target, static_cast<uint16_t>(first_target_mark + 2 * index + is_read_only));
    for (const Input& input : inputs) {
      if (input.tensor == nullptr || !target.may_overlap(*input.tensor)) continue;
      const bool is_same = &target == input.tensor || target.has_same_elements_as(*input.tensor);
      if (is_same && request.op.rule == schema::Rule::elementwise) continue;
      const bool is_update = is_same && &input == inputs.data() && request.results.size() == 1;
      overlap = std::max(overlap, is_update ? Overlap::first_input : Overlap::other);
    }
    for (const od_tensor* handle : request.results.first(index)) {
      const auto* other = static_cast<const Tensor*>(handle);
      if (other == nullptr || !target.may_overlap(*other)) continue;
      if (target.has_same_elements_as(*other))
        refuse("{}: two outputs are the same tensor; give each its own", request.op.name);
      overlap = Overlap::other;
    }
  }
};

using InputDTypes = InlineVector<DType, 4>;

struct Entry {
  std::unique_ptr<Frame> frame;
  /// For each input; it matters for numbers.
  InputDTypes input_dtypes;
  /// Numbers stay on the caller's stack, unless a result could point at them or the device cannot.
  bool numbers_on_stack;
  /// Set if the result is just a view of the tensor that is the first input.
  const Value* view = nullptr;
  /// It has no numbers, and one result, which is given or of a known size.
  bool is_plain = false;
  bool reads_bools = false;
};

struct ThreadState {
  Survey survey;
  SignatureCache<Entry> entries{1024, uint64_t{32} << 20};
  /// For calls on placeholders.
  SignatureCache<CheckedCall> recorded{512, uint64_t{2} << 20};
};

Program lower_request(const Request& request, const Survey& survey, InputDTypes& input_dtypes) {
  const Operator& op = request.op;
  Lowering lowering(*survey.device, request.threads);
  const auto check_device = [&](const Tensor& tensor) {
    if (&tensor.device() == survey.device) return;
    refuse("tensors are on two devices, {} and {}; move them to one with `to`",
           survey.device->name(), tensor.device().name());
  };
  Call call = bind_call(op, request.args, [&](const Tensor& tensor) {
    check_device(tensor);
    return Value{tensor.layout(), no_buffer, 0, tensor.operand().alignment};
  });
  for (Call::Input& input : call.inputs) {
    const Layout& layout = input.value.layout;
    input_dtypes.push_back(layout.dtype());
    input.value = lowering.add_given(
        layout, input.number ? size_of(layout.dtype()) : input.value.buffer_alignment);
    input.number.reset();
  }
  Values targets(request.results.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    const auto* target = static_cast<const Tensor*>(request.results[i]);
    if (target == nullptr) continue;
    in_context(op.name, [&] {
      check_device(*target);
      target->check_writable(fmt::format("'{}'", op.outputs[i].name));
    });
    targets[i] = lowering.add_given(target->layout(), target->operand().alignment);
  }
  for (const Value& result : lowering.add_call(std::move(call), targets, survey.overlap)) {
    if (lowering.is_given(result)) {
      lowering.add_result(result);
    } else {
      lowering.add_fresh_result(result, false);
    }
  }
  return std::move(lowering).take();
}

Entry make_entry(const Request& request, const Survey& survey) {
  Entry entry{.numbers_on_stack =
                  survey.device->is_host() && request.op.kind != schema::Kind::view};
  auto program = std::make_shared<Program>(lower_request(request, survey, entry.input_dtypes));
  program->apply(request.fallback);
  plan_memory(*program);
  program->finish();
  if (request.op.kind == schema::Kind::view && program->steps.empty() &&
      program->results[0].buffer == 0 && survey.inputs[0].tensor != nullptr)
    entry.view = program->results.data();
  const Buffer::Kind kind = program->buffers[program->results[0].buffer].kind;
  entry.is_plain = request.results.size() == 1 &&
                   (request.results[0] != nullptr || kind == Buffer::Kind::result) &&
                   std::ranges::count(survey.inputs, nullptr, &Survey::Input::tensor) == 0;
  entry.reads_bools = std::ranges::count(entry.input_dtypes, DType::boolean) != 0;
  entry.frame = std::make_unique<Frame>(std::move(program));
  return entry;
}

[[gnu::flatten]] TensorRef view_of(const Tensor& base, const Value& view) {
  return make_ref<Tensor>(view.layout, base.storage(), base.offset() + view.offset);
}

struct ReleaseMemory {
  void operator()(Frame* frame) const { frame->release_memory(); }
};

/// What `run` does, for an entry that `is_plain`.
void run_plain(od_tensor*& result, const Survey& survey, Frame& frame) {
  const std::unique_ptr<Frame, ReleaseMemory> cleanup(&frame);
  frame.begin();
  uint32_t buffer = 0;
  for (const Survey::Input& input : survey.inputs)
    frame.bind(buffer++, *input.tensor, Access::read);
  if (result != nullptr) {
    frame.bind(buffer, *static_cast<Tensor*>(result), Access::write);
    return frame.run();
  }
  TensorRef made = frame.bind_new(frame.program().results[0]);
  frame.run();
  result = made.detach();
}

void run(const Request& request, Survey& survey, Entry& entry) {
  Frame& frame = *entry.frame;
  const Program& program = frame.program();
  const std::unique_ptr<Frame, ReleaseMemory> cleanup(&frame);
  frame.begin();

  std::array<uint64_t, schema::max_args> numbers;
  uint64_t* next_number = numbers.data();
  std::vector<TensorRef> uploaded;
  uint32_t buffer = 0;
  for (Survey::Input& input : survey.inputs) {
    if (input.number != nullptr) {
      const DType dtype = entry.input_dtypes[buffer];
      if (entry.numbers_on_stack) {
        in_context(request.op.name, [&] {
          store_number(*input.number, dtype, reinterpret_cast<std::byte*>(next_number));
        });
        frame.bind(buffer++, next_number++, 0);
        continue;
      }
      uploaded.push_back(in_context(request.op.name, [&] {
        return tensor_of_values(*program.device, Layout(dtype, {}), *input.number);
      }));
      input.tensor = uploaded.back().get();
    }
    frame.bind(buffer++, *input.tensor, Access::read);
  }

  InlineVector<TensorRef, schema::max_outputs> made(request.results.size());
  for (size_t i = 0; i < request.results.size(); ++i) {
    const Value& result = program.results[i];
    const Buffer::Kind kind = program.buffers[result.buffer].kind;
    if (request.results[i] != nullptr) {
      frame.bind(buffer++, *static_cast<Tensor*>(request.results[i]), Access::write);
    } else if (kind == Buffer::Kind::result) {
      made[i] = frame.bind_new(result);
    } else if (kind == Buffer::Kind::given) {
      made[i] = view_of(*survey.inputs[result.buffer].tensor, result);
    }
  }
  frame.run();
  for (size_t i = 0; i < request.results.size(); ++i) {
    if (request.results[i] == nullptr && made[i].get() == nullptr)
      made[i] = frame.take_dynamic(program.results[i].buffer);
  }
  for (size_t i = 0; i < request.results.size(); ++i) {
    if (request.results[i] == nullptr) request.results[i] = made[i].detach();
  }
}

void charge(const Entry& entry) {
  if (entry.view != nullptr) afford(entry.view->layout.byte_count());
  spend(entry.frame->program().work_bytes);
}

void record(const Request& request, ThreadState& state) {
  spend(bytes_to_keep_a_call);
  const Signature& signature = state.survey.signature;
  const CheckedCall* checked = state.recorded.find(signature);
  if (checked == nullptr) {
    CheckedCall made(request.op, request.args);
    const uint64_t bytes = sizeof(Call) + made.call->inputs.size() * sizeof(Call::Input);
    checked = &state.recorded.insert(signature, std::move(made), bytes);
  }
  Recorder::record(*state.survey.placeholder, request, *checked);
}

[[gnu::noinline]] Entry& add_entry(const Request& request, ThreadState& state) {
  Entry entry = make_entry(request, state.survey);
  const uint64_t bytes = entry.frame->program().held_bytes;
  return state.entries.insert(state.survey.signature, std::move(entry), bytes);
}

void dispatch_with(const Request& request, ThreadState& state, Interceptor* on_bools) {
  Survey& survey = state.survey;
  survey.take(request);
  if (survey.placeholder != nullptr || survey.has_weight) {
    if (on_bools != nullptr && on_bools(request)) return;
    return survey.placeholder != nullptr ? record(request, state) : call_on_weights(request);
  }
  Entry* entry = state.entries.find(survey.signature);
  if (entry == nullptr) entry = &add_entry(request, state);
  if (entry->reads_bools && on_bools != nullptr && on_bools(request)) return;
  if (has_limits()) charge(*entry);
  if (entry->is_plain) return run_plain(request.results[0], survey, *entry->frame);
  if (entry->view == nullptr) return run(request, survey, *entry);
  request.results[0] = view_of(*survey.inputs[0].tensor, *entry->view).detach();
}

}  // namespace

void dispatch(const Request& request) { dispatch_intercepted(request, nullptr); }

void dispatch_intercepted(const Request& request, Interceptor* on_bools) {
  ThreadState* state = per_thread<ThreadState>();
  const auto of_exiting_thread = state == nullptr ? std::make_unique<ThreadState>() : nullptr;
  dispatch_with(request, state != nullptr ? *state : *of_exiting_thread, on_bools);
}

void forget_calls(const Device& device) {
  ThreadState* state = per_thread<ThreadState>();
  if (state == nullptr) return;
  state->entries.erase_if(
      [&](const Entry& entry) { return entry.frame->program().device == &device; });
  state->recorded.clear();
  forget_answers();
  forget_unused_kernels();
}

std::vector<Decision> explain(const Request& request) {
  Survey survey;
  survey.take(request);
  if (survey.placeholder != nullptr)
    refuse("{}: a call on placeholders has no route yet; explain its plan", request.op.name);
  InputDTypes input_dtypes;
  return lower_request(request, survey, input_dtypes).decisions;
}

}  // namespace opdock::core
