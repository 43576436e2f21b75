#include "calls/recorder.hpp"

namespace opdock::core {
namespace {

constexpr size_t words_for(size_t bytes) { return (bytes + 7) / 8; }

/// Of the memory that a value borrows.
size_t borrowed_words(const od_value& value) {
  if (value.kind == OD_VALUE_STRING) return words_for(std::strlen(value.as.string) + 1);
  const bool is_list = value.kind == OD_VALUE_INTS || value.kind == OD_VALUE_FLOATS ||
                       value.kind == OD_VALUE_TENSORS;
  return is_list ? value.count : 0;
}

}  // namespace

std::vector<od_tensor*> handles_of(const std::vector<TensorRef>& tensors) {
  std::vector<od_tensor*> handles;
  handles.reserve(tensors.size());
  for (const TensorRef& tensor : tensors) handles.push_back(tensor.get());
  return handles;
}

template <class T>
T* RecordedCall::keep(const T* items, size_t count) {
  void* place = words_.extend(words_for(count * sizeof(T)));
  return static_cast<T*>(count != 0 ? std::memcpy(place, items, count * sizeof(T)) : place);
}

RecordedCall::RecordedCall(const Operator& op, std::string_view label,
                           std::span<const od_value> args, std::span<const TensorRef> results)
    : label_size_(label.size()), tensors_(results) {
  size_t words = words_for(label.size()) + 1 + words_for(args.size_bytes()) + results.size();
  for (const od_value& arg : args) words += borrowed_words(arg);
  words_.reserve(words);

  od_value* kept = keep(args.data(), args.size());
  for (od_value& arg : std::span(kept, args.size())) {
    if (arg.kind == OD_VALUE_TENSOR) {
      tensors_.push_back(share(*static_cast<Tensor*>(arg.as.tensor)));
    } else if (arg.kind == OD_VALUE_TENSORS) {
      arg.as.tensors = keep(arg.as.tensors, arg.count);
      for (od_tensor* tensor : std::span(arg.as.tensors, arg.count))
        tensors_.push_back(share(*static_cast<Tensor*>(tensor)));
    } else if (arg.kind == OD_VALUE_INTS) {
      arg.as.ints = keep(arg.as.ints, arg.count);
    } else if (arg.kind == OD_VALUE_FLOATS) {
      arg.as.floats = keep(arg.as.floats, arg.count);
    } else if (arg.kind == OD_VALUE_STRING) {
      arg.as.string = keep(arg.as.string, std::strlen(arg.as.string) + 1);
    }
  }
  InlineVector<od_tensor*, schema::max_outputs> handles;
  for (const TensorRef& result : results) handles.push_back(result.get());
  view_ = {.struct_size = sizeof(od_recorded_call),
           .arg_count = static_cast<uint32_t>(args.size()),
           .result_count = static_cast<uint32_t>(results.size()),
           .op = &op,
           .args = kept,
           .results = keep(handles.data(), handles.size())};
  char* text = keep(label.data(), label.size());
  words_.extend(1);
  text[label.size()] = 0;
  view_.label = text;
}

TensorRef Recorder::add_input(std::string name, const Layout& layout) {
  TensorRef input = make_ref<Tensor>(layout, weak_from_this());
  // A name left over by a failure in between is dropped.
  recording_.input_names.resize(recording_.inputs.size());
  recording_.input_names.push_back(std::move(name));
  recording_.inputs.push_back(input);
  return input;
}

void Recorder::check_own(const Tensor& tensor) const {
  if (tensor.is_placeholder() && tensor.recorder().lock().get() != this) {
    refuse("a placeholder belongs to another recorder; use one recorder for each plan");
  }
}

Layouts Recorder::layouts_of(const Operator& op, std::span<const od_value> args) {
  Call call = bind_call(op, args, [](const Tensor& tensor) {
    if (tensor.layout().is_dynamic()) {
      fail(OD_UNSUPPORTED,
           "the size of a placeholder depends on the data, so it can only be an output of its "
           "plan; go on in a second plan");
    }
    return Value{tensor.layout()};
  });
  // Strides are settled only when the plan is prepared, and the shapes do not depend on them.
  for (Call::Input& input : call.inputs) {
    Layout& layout = input.value.layout;
    if (layout.dtype() != call.input_dtype(input) || !layout.is_row_major())
      layout = Layout(call.input_dtype(input), layout.shape());
  }
  Layouts layouts;
  infer(call, layouts);
  for (Layout& result : layouts) {
    if (!result.is_dynamic())
      result = Layout(call.narrowed_result.value_or(result.dtype()), result.shape());
  }
  return layouts;
}

void Recorder::record(const Tensor& placeholder, const Operator& op, std::span<const od_value> args,
                      const Layouts& layouts, std::span<od_tensor*> results) {
  const std::shared_ptr<Recorder> self = placeholder.recorder().lock();
  if (!self)
    refuse("{}: the recorder of a placeholder is gone; keep it until recording is done", op.name);
  InlineVector<TensorRef, schema::max_outputs> placeholders;
  for (const Layout& layout : layouts) {
    if (results[placeholders.size()] != nullptr)
      refuse("{}: a recorded call cannot write to a given tensor; use its result instead", op.name);
    placeholders.push_back(make_ref<Tensor>(layout, self));
  }
  auto call = std::make_shared<const RecordedCall>(op, self->label_, args, placeholders);
  for (const TensorRef& input : call->inputs()) {
    if (input.get() != &placeholder) in_context(op.name, [&] { self->check_own(*input); });
  }
  self->recording_.calls.push_back(std::move(call));
  for (size_t i = 0; i < results.size(); ++i) results[i] = placeholders[i].detach();
}

}  // namespace opdock::core
