#include "decoding/decoder.hpp"

#include <fmt/core.h>

#include <opdock/opdock.hpp>

#include "decoding/decoding_steps.hpp"
#include "error_context.hpp"

using namespace opdock;
using namespace opdock::onnx;

namespace {

std::vector<int64_t> as_integers(const Tensor& ids) {
  return (ids.dtype() == DType::i64 ? ids : cast(ids, DType::i64)).values<int64_t>();
}

}  // namespace

od_decoder::od_decoder(std::shared_ptr<const od_model> model, int64_t max_tokens,
                       std::vector<Tensor> given)
    : model_(std::move(model)),
      ports_(model_->inputs(), model_->outputs(), given),
      max_tokens_(max_tokens),
      fixed_(std::move(given)) {
  if (max_tokens < 1 || max_tokens > INT32_MAX) {
    throw Error(OD_INVALID_ARGUMENT,
                fmt::format("max_tokens is {}, but must be from 1 to 2^31 - 1", max_tokens));
  }
  // The caller may go on to change its own.
  for (Tensor& tensor : fixed_) {
    if (!tensor) continue;
    std::vector<std::byte> bytes(tensor.byte_count());
    tensor.read(bytes);
    tensor = from_bytes(bytes, tensor.shape(), tensor.dtype(), model_->options().device);
  }
}

DType od_decoder::dtype_of_input(size_t input, DType otherwise) const {
  const od_dtype declared = model_->inputs()[input].dtype;
  return declared != 0 ? static_cast<DType>(declared) : otherwise;
}

Tensor od_decoder::checked_ids(const Tensor& ids) const {
  if (ids.rank() != 2 || ids.element_count() == 0 || !is_integer(ids.dtype())) {
    throw Error(OD_INVALID_ARGUMENT,
                fmt::format("the token ids must be integers of [batch, tokens], with a token or "
                            "more, but are {}{}",
                            name_of(ids.dtype()), to_string(ids.shape())));
  }
  const od_model_port& port = model_->inputs()[ports_.token_ids];
  const int64_t batch = ids.shape()[0];
  if (port.rank == 2 && port.shape[0] != OD_DYNAMIC && port.shape[0] != batch)
    throw Error(OD_INVALID_ARGUMENT,
                fmt::format("the batch is {}, but the model takes {}", batch, port.text));
  if (length_ != 0 && batch != batch_) {
    throw Error(
        OD_INVALID_ARGUMENT,
        fmt::format("the batch is {}, but the earlier tokens have one of {}; rewind to 0 to "
                    "change it",
                    batch, batch_));
  }
  if (ids.shape()[1] > max_tokens_ - length_) {
    throw Error(
        OD_OUT_OF_RANGE,
        fmt::format("{} more tokens after {} would pass max_tokens, which is {}; rewind, or "
                    "make a decoder with more",
                    ids.shape()[1], length_.load(), max_tokens_));
  }
  const Tensor on_host = ids.to(model_->procedure().host);
  const DType dtype = dtype_of_input(ports_.token_ids, DType::i64);
  // A lookup would count a negative id from the end of the vocabulary.
  for (const int64_t id : as_integers(on_host)) {
    if (id < 0 || id > INT32_MAX)
      throw Error(OD_OUT_OF_RANGE, fmt::format("the token id {} is not in the vocabulary", id));
  }
  return ids.dtype() == dtype ? on_host : cast(on_host, dtype);
}

std::vector<Tensor> od_decoder::inputs_for(const Tensor& ids, int64_t length,
                                           const std::vector<bool>& wanted) const {
  std::vector<Tensor> inputs = fixed_;
  inputs[ports_.token_ids] = ids;
  const int64_t count = ids.shape()[1];
  // Each row counts up from `first`, by `step`.
  const auto supply = [&](std::optional<size_t> input, Ints shape, int64_t first, int64_t step) {
    if (!input || (!wanted.empty() && !wanted[*input])) return;
    std::vector<int64_t> values(static_cast<size_t>(element_count(shape)));
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = first + step * (static_cast<int64_t>(i) % shape.back());
    inputs[*input] =
        tensor(values, shape, dtype_of_input(*input, DType::i64), model_->procedure().host);
  };
  supply(ports_.attention_mask, {batch_, length + count}, 1, 0);
  supply(ports_.position_ids, {batch_, count}, length, 1);
  supply(ports_.cache_position, {count}, length, 1);
  supply(ports_.use_cache_branch, {1}, has_run_ ? 1 : 0, 0);
  return inputs;
}

std::vector<int64_t> od_decoder::cache_shape(const CachePort& cache, size_t index,
                                             int64_t positions) const {
  const od_model_port& port = model_->inputs()[cache.past];
  std::vector<int64_t> shape = index < caches_.size()
                                   ? caches_[index].shape().to_vector()
                                   : std::vector<int64_t>(port.shape, port.shape + port.rank);
  std::ranges::replace(shape, OD_DYNAMIC, 0);
  shape[cache.batch_axis()] = batch_;
  shape[cache.position_axis] = positions;
  return shape;
}

std::vector<Tensor> od_decoder::example_inputs(int64_t length, int64_t count) const {
  const Device host = model_->procedure().host;
  std::vector<Tensor> inputs = inputs_for(
      zeros({batch_, count}, dtype_of_input(ports_.token_ids, DType::i64), host), length);
  const auto supply = [&](const CachePort& cache, size_t index, int64_t positions) {
    inputs[cache.past] = expand(zeros({}, dtype_of_input(cache.past, DType::f32), host),
                                cache_shape(cache, index, positions));
  };
  for (size_t i = 0; i < ports_.caches.size(); ++i) supply(ports_.caches[i], i, length);
  for (const CachePort& cache : ports_.cross_caches) {
    if (!has_run_) supply(cache, SIZE_MAX, 0);
  }
  return inputs;
}

namespace {

/// Of the members of a group.
Tensor on_first_with_room(Ints shape, DType dtype, Device group) {
  const std::vector<Device> members = group.members();
  for (size_t i = 0;; ++i) {
    try {
      return empty(shape, dtype, members[i]);
    } catch (const Error& error) {
      if (error.code() != OD_OUT_OF_MEMORY || i + 1 == members.size()) throw;
    }
  }
}

}  // namespace

void od_decoder::allocate_caches(int64_t batch) {
  caches_.clear();
  batch_ = batch;
  has_run_ = false;
  std::vector<std::vector<int64_t>> shapes;
  shapes.reserve(ports_.caches.size());
  for (const CachePort& cache : ports_.caches) shapes.push_back(cache_shape(cache, SIZE_MAX, 1));
  if (std::ranges::any_of(shapes, [](Ints shape) { return element_count(shape) == 0; })) {
    const ExampleInputs examples = std::bind_front(&od_decoder::example_inputs, this);
    shapes = in_context(
        "cannot decode with this model: it does not declare the heads and size of its KV cache",
        [&] {
          return Probes(ProcedureEditor(model_->procedure()), ports_, examples).cache_shapes();
        });
  }
  const Device device = model_->options().device;
  std::vector<Tensor> caches;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const CachePort& cache = ports_.caches[i];
    if (shapes[i].size() != cache.position_axis + 2)
      throw Error(OD_INVALID_FILE, fmt::format("the output {} has another rank than its past",
                                               model_->outputs()[cache.present].text));
    shapes[i][cache.position_axis] = max_tokens_;
    // The host computes attention in f32, and would else convert the whole cache in each step.
    const DType declared = dtype_of_input(cache.past, DType::f32);
    caches.push_back(on_first_with_room(
        shapes[i], is_half(declared) && device.raw() == device.host().raw() ? DType::f32 : declared,
        device));
  }
  caches_ = std::move(caches);
}

Tensor od_decoder::step(const Tensor& ids) {
  const std::lock_guard lock(mutex_);
  const Tensor checked = checked_ids(ids);
  if (caches_.empty() || checked.shape()[0] != batch_) allocate_caches(checked.shape()[0]);
  Tensor logits = advance(checked, length_);
  const int64_t total = length_ + checked.shape()[1];
  // A device with streams reports a bad index only when it is waited for, which must be before the
  // tokens count.
  if (logits.device().raw() != model_->procedure().host.raw() && !is_in_range(checked, total)) {
    logits.device().synchronize();
    if (!range_ && checked.shape()[1] == 1) find_range(checked, total, logits.shape().back());
  }
  length_ = total;
  return logits;
}

bool od_decoder::is_in_range(const Tensor& ids, int64_t total) const {
  if (!range_ || total > range_->positions || (ports_.use_cache_branch && !has_run_)) return false;
  return std::ranges::max(as_integers(ids)) < range_->ids;
}

void od_decoder::find_range(const Tensor& ids, int64_t total, int64_t vocabulary) {
  if (!in_place_ || in_place_->procedure == nullptr) return;
  const int64_t positions = std::min(max_tokens_, in_place_->length);
  if (total >= positions) return;
  const Tensor last_ids = tensor(std::vector<int64_t>(static_cast<size_t>(batch_), vocabulary - 1),
                                 ids.shape(), ids.dtype(), ids.device());
  try {
    run_in_place(*in_place_->procedure, last_ids, positions - 1).device().synchronize();
    range_ = {vocabulary, positions};
  } catch (const Error& error) {
    if (error.code() != OD_OUT_OF_RANGE) throw;
    range_ = {0, 0};
  }
}

Tensor od_decoder::advance(const Tensor& ids, int64_t length) {
  const int64_t count = ids.shape()[1];
  // The first step of a merged file takes another branch, which computes the cross caches.
  const bool is_other_branch = ports_.use_cache_branch && !has_run_;
  if (!is_other_branch && !in_place_) {
    in_place_ = model_->in_place_decoding().find(model_->procedure(), ports_,
                                                 std::bind_front(&od_decoder::example_inputs, this),
                                                 max_tokens_);
  }
  const InPlaceProcedure* procedure =
      in_place_ && !is_other_branch ? in_place_->procedure : nullptr;
  const int64_t checked_length = in_place_ ? in_place_->length : 0;
  if (count > 1 &&
      (ports_.has_fixed_length || (procedure != nullptr && procedure->takes_one_token))) {
    Tensor logits;
    for (int64_t i = 0; i < count; ++i) logits = advance(slice(ids, 1, i, i + 1), length + i);
    return logits;
  }
  return procedure != nullptr && length + count <= checked_length
             ? run_in_place(*procedure, ids, length)
             : run_as_it_is(ids, length);
}

Tensor od_decoder::run_in_place(const InPlaceProcedure& derived, const Tensor& ids,
                                int64_t length) {
  const std::vector<Tensor> tensors = inputs_for(ids, length, derived.reads);
  std::vector<NodeValue> inputs;
  inputs.reserve(tensors.size() + 1);
  inputs.assign(tensors.begin(), tensors.end());
  for (size_t i = 0; i < caches_.size(); ++i) inputs[ports_.caches[i].past] = caches_[i];
  inputs.emplace_back(HostInts{.elements = {length}});
  return run_model(derived.procedure, {model_->options(), derived.stages, {}}, std::move(inputs),
                   caches_)
      .back();
}

Tensor od_decoder::run_as_it_is(const Tensor& ids, int64_t length) {
  const int64_t total = length + ids.shape()[1];
  const SettingsScope settings({model_->options().threads, model_->options().fallback});
  std::vector<Tensor> inputs =
      has_run_ ? inputs_for(ids, length) : example_inputs(length, ids.shape()[1]);
  inputs[ports_.token_ids] = ids;
  for (size_t i = 0; i < caches_.size(); ++i) {
    const CachePort& cache = ports_.caches[i];
    const Tensor past = slice(caches_[i], static_cast<int64_t>(cache.position_axis), 0, length);
    const DType declared = dtype_of_input(cache.past, DType::f32);
    inputs[cache.past] = past.dtype() == declared ? past : cast(past, declared);
  }
  const std::vector<Tensor> outputs = model_->run(inputs);

  for (size_t i = 0; i < caches_.size(); ++i) {
    const CachePort& cache = ports_.caches[i];
    const Tensor& present = outputs[cache.present];
    if (const std::vector<int64_t> wanted = cache_shape(cache, i, total);
        present.shape() != wanted) {
      throw Error(OD_UNSUPPORTED, fmt::format("cannot decode with this model: after {} tokens its "
                                              "output '{}' should be {}, but is {}",
                                              total, model_->outputs()[cache.present].name,
                                              to_string(wanted), to_string(present.shape())));
    }
    const auto axis = static_cast<int64_t>(cache.position_axis);
    cast_into(slice(caches_[i], axis, length, total), slice(present, axis, length, total),
              caches_[i].dtype());
  }
  Tensor logits = copy(decoding_steps::logits_of_last_position(outputs[ports_.logits], batch_));
  for (const CachePort& cache : ports_.cross_caches) {
    if (!has_run_) fixed_[cache.past] = outputs[cache.present];
  }
  has_run_ = true;
  return logits;
}

void od_decoder::rewind(int64_t length) {
  const std::lock_guard lock(mutex_);
  if (length < 0 || length > length_) {
    throw Error(OD_OUT_OF_RANGE, fmt::format("cannot keep {} tokens, since the decoder has {}",
                                             length, length_.load()));
  }
  length_ = length;
}
