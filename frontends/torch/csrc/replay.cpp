#include "replay.hpp"

#include <ATen/Parallel.h>
#include <c10/core/DefaultDtype.h>
#include <c10/util/ScopeExit.h>

#include <memory>
#include <mutex>
#include <unordered_map>

#include "allocator.hpp"
#include "errors.hpp"
#include "recorded_storage.hpp"
#include "recording.hpp"
#include "values.hpp"

namespace opdock::pytorch {
namespace {

/// Recording takes about as long as these calls have.
constexpr int calls_before_recording = 4;
/// Beside the kernels of a larger call, Python's time is small.
constexpr size_t most_unfused_bytes = size_t{4} << 20;
constexpr size_t most_signatures = 4096;
constexpr size_t most_replay_bytes = size_t{2} << 20;
constexpr size_t most_table_bytes = size_t{32} << 20;

using TensorArguments = c10::SmallVector<const at::Tensor*, 8>;

/// A strided tensor whose memory holds its values: no subclass, and no lazy negation.
bool is_plain(const at::Tensor& tensor) {
  constexpr c10::DispatchKeySet unusual({c10::DispatchKey::Python, c10::DispatchKey::Negative,
                                         c10::DispatchKey::ZeroTensor,
                                         c10::DispatchKey::Functionalize});
  return tensor.key_set().has(c10::DispatchKey::Dense) && !tensor.key_set().has_any(unusual) &&
         find_dtype(tensor.scalar_type());
}

/// A row-major view, as plans take and give them: of a dense tensor's elements, and else of its
/// whole storage.
at::Tensor memory_of(const at::Tensor& tensor) {
  if (tensor.is_contiguous()) return tensor;
  if (tensor.is_non_overlapping_and_dense()) return tensor.as_strided({tensor.numel()}, {1});
  const auto capacity = static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
  return tensor.as_strided({capacity}, {1}, 0);
}

/// Everything that a lowering may depend on, but the elements of the tensors on the device.
class Signature {
 public:
  Signature(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
    append(&op.schema());
    append(c10::get_default_dtype_as_scalartype());
    append(at::get_num_threads());
    is_replayable_ =
        std::ranges::all_of(arguments, [&](const c10::IValue& each) { return add(each); }) &&
        !tensors_.empty();
  }

  bool is_replayable() const { return is_replayable_; }
  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }
  const TensorArguments& tensors() const { return tensors_; }

 private:
  void append_bytes(const void* data, size_t count) {
    bytes_.append(static_cast<const char*>(data), static_cast<const char*>(data) + count);
  }
  void append(const auto& value) { append_bytes(&value, sizeof(value)); }
  bool append(char kind, const auto& value) {
    bytes_.push_back(kind);
    append(value);
    return true;
  }

  bool add(const c10::IValue& argument) {
    if (argument.isTensor()) return add(argument.toTensor());
    if (argument.isNone()) return append('n', false);
    if (argument.isInt()) return append('i', argument.toInt());
    if (argument.isBool()) return append('b', argument.toBool());
    if (argument.isDouble()) return append('d', argument.toDouble());
    if (argument.isString()) {
      append('s', argument.toStringRef().size());
      append_bytes(argument.toStringRef().data(), argument.toStringRef().size());
      return true;
    }
    return argument.isList() && append('l', argument.toListRef().size()) &&
           std::ranges::all_of(argument.toListRef(),
                               [&](const c10::IValue& each) { return add(each); });
  }

  bool add(const at::Tensor& tensor) {
    if (!tensor.defined()) return append('n', true);
    if (!is_plain(tensor)) return false;
    append('t', tensor.scalar_type());
    append(tensor.device().index());
    append(tensor.dim());
    if (tensor.is_cpu() && tensor.dim() == 0) {
      append(tensor.unsafeGetTensorImpl()->is_wrapped_number());
      append_bytes(tensor.const_data_ptr(), tensor.itemsize());
      return true;
    }
    for (const int64_t size : tensor.sizes()) append(size);
    for (const int64_t stride : tensor.strides()) append(stride);
    if (!tensor.is_non_overlapping_and_dense()) {
      // A plan may copy its inputs.
      if (tensor.storage().nbytes() > most_unfused_bytes) return false;
      append(tensor.storage().nbytes());
      append(tensor.storage_offset());
    }
    tensors_.push_back(&tensor);
    return tensor.is_privateuseone() && tensor.device() == tensors_[0]->device();
  }

  c10::SmallVector<char, 512> bytes_;
  TensorArguments tensors_;
  bool is_replayable_;
};

struct Replay {
  struct Result {
    enum class Kind : uint8_t { absent, new_tensor, argument };

    Kind kind;
    /// Among the plan's outputs, or the tensor arguments.
    size_t place = 0;
    /// Of a new tensor.
    at::DimVector sizes, strides;
  };

  /// Its outputs are the new tensors, and then the new elements of `written`.
  Plan plan;
  std::vector<Result> results;
  /// Places among the tensor arguments. A schema may not tell: batch norms update their statistics.
  std::vector<size_t> written;

  size_t bytes() const { return plan.info().arena_bytes + plan.info().held_bytes; }

  /// The plan reads all its inputs before any is written, which the lowering may not do.
  bool fits(const TensorArguments& tensors) const {
    return std::ranges::all_of(written, [&](size_t place) {
      return std::ranges::count_if(tensors, [&](const at::Tensor* each) {
               return each->is_alias_of(*tensors[place]);
             }) == 1;
    });
  }

  void run(const TensorArguments& tensors, size_t argument_count, c10::Stack& stack) const {
    const c10::DeviceIndex index = tensors[0]->device().index();
    // Plan::run would take its lists from the heap, which shows in the time of a small call.
    c10::SmallVector<Tensor, 8> inputs, outputs;
    c10::SmallVector<od_tensor*, 8> given, slots(plan.info().output_count);
    for (const at::Tensor* tensor : tensors)
      given.push_back(inputs.emplace_back(value_of(memory_of(*tensor))).raw());
    check(od_plan_run(plan.raw(), given.data(), static_cast<uint32_t>(given.size()), slots.data(),
                      static_cast<uint32_t>(slots.size())));
    for (od_tensor* slot : slots) outputs.push_back(Tensor::adopt(slot));
    const Tensor* output = outputs.end() - std::ssize(written);
    for (const size_t place : written) {
      note_write(*tensors[place]);
      store(memory_of(*tensors[place]), *output++);
    }
    c10::SmallVector<at::Tensor, 4> returned;
    for (const Result& result : results) {
      at::Tensor& tensor = returned.emplace_back();
      if (result.kind == Result::Kind::argument) tensor = *tensors[result.place];
      if (result.kind != Result::Kind::new_tensor) continue;
      tensor = tensor_of(outputs[result.place], index, Layouts::row_major);
      if (!tensor.sizes().equals(result.sizes) || !tensor.strides().equals(result.strides))
        tensor.unsafeGetTensorImpl()->set_sizes_and_strides(result.sizes, result.strides);
    }
    torch::jit::drop(stack, argument_count);
    for (at::Tensor& tensor : returned) stack.emplace_back(std::move(tensor));
  }
};

/// The argument with a recorded input in place of each tensor on the device.
c10::IValue with_stand_ins(const c10::IValue& argument, std::vector<at::Tensor>& stand_ins) {
  if (argument.isList()) {
    const c10::impl::GenericList list = argument.toList().copy();
    for (size_t i = 0; i < list.size(); ++i) list.set(i, with_stand_ins(list.get(i), stand_ins));
    return list;
  }
  if (!argument.isTensor()) return argument;
  const at::Tensor& tensor = argument.toTensor();
  if (!tensor.defined() || tensor.is_cpu()) return argument;
  const int64_t offset = tensor.is_non_overlapping_and_dense() ? 0 : tensor.storage_offset();
  const at::Tensor stand_in = record_input(memory_of(tensor), /*is_constant=*/false)
                                  .as_strided(tensor.sizes(), tensor.strides(), offset);
  // A kernel may add in another order if its operand has other strides.
  decline_unless(is_read_in_place(stand_in), "a plan would gather its elements first");
  return stand_ins.emplace_back(stand_in);
}

/// Whether the plan has nothing but elementwise calls and views, whose fusion changes no result.
bool is_elementwise(const Plan& plan) {
  const std::span calls(plan.info().calls, plan.info().call_count);
  return std::ranges::all_of(calls, [](const od_recorded_call* call) {
    // An entry is JSON without spaces, whose strings escape their quotes.
    const std::string_view entry = od_operator_schema(call->op);
    return entry.find(R"("rule":"elementwise")") != entry.npos ||
           entry.find(R"("kind":"view")") != entry.npos;
  });
}

Plan prepare_replay(const TensorArguments& inputs, const std::vector<Tensor>& outputs,
                    size_t written_count) {
  // A plan computes all that it writes aside. For an optimizer, that would be all of its state.
  if (written_count <= 1) {
    const Plan fused = prepare_recorded(outputs, {.fallback = Fallback::error});
    if (is_elementwise(fused)) return fused;
  }
  size_t bytes = 0;
  for (const at::Tensor* input : inputs) bytes += input->nbytes();
  for (const Tensor& output : outputs) bytes += output.byte_count();
  decline_unless(bytes <= most_unfused_bytes, "it is too large to gain");
  return prepare_recorded(outputs, {.fallback = Fallback::error, .rewrites = false});
}

/// `results` are those that the call has just given, which the plan's must be like.
Replay record(const c10::OperatorHandle& op, BoxedKernel kernel, const c10::Stack& arguments,
              const TensorArguments& tensors, c10::ArrayRef<c10::IValue> results) {
  using Kind = Replay::Result::Kind;
  const c10::Device device = tensors[0]->device();
  start_recording(device);
  const auto stop = c10::make_scope_exit(stop_recording);
  std::vector<at::Tensor> stand_ins;
  c10::Stack stack;
  for (const c10::IValue& each : arguments) stack.push_back(with_stand_ins(each, stand_ins));
  const auto contents = [](const at::Tensor& tensor) {
    return tensor.numel() == 0 ? Tensor() : block_of(tensor.storage()).elements;
  };
  std::vector<Tensor> before;
  std::ranges::transform(stand_ins, std::back_inserter(before), contents);
  kernel(op, &stack);

  std::vector<Tensor> outputs;
  std::vector<Replay::Result> kinds;
  for (size_t i = 0; i < results.size(); ++i) {
    decline_unless(op.schema().returns()[i].type()->kind() == c10::TypeKind::TensorType,
                   "a result is no tensor");
    if (results[i].isNone() || !results[i].toTensor().defined()) {
      kinds.push_back({Kind::absent});
      continue;
    }
    const at::Tensor& real = results[i].toTensor();
    const auto is_real = [&](const at::Tensor* each) { return each->is_same(real); };
    const auto same = std::ranges::find_if(tensors, is_real);
    if (same != tensors.end()) {
      // Else a later call could have other tensors in the places that this one has repeated.
      decline_unless(std::none_of(same + 1, tensors.end(), is_real), "a result is ambiguous");
      kinds.push_back({Kind::argument, static_cast<size_t>(same - tensors.begin())});
      continue;
    }
    kinds.push_back({Kind::new_tensor, outputs.size(), at::DimVector(real.sizes()),
                     at::DimVector(real.strides())});
    const at::Tensor& recorded = stack.at(i).toTensor();
    decline_unless(is_plain(real) && real.is_non_overlapping_and_dense() &&
                       real.storage().nbytes() == real.nbytes() && real.device() == device &&
                       real.sizes() == recorded.sizes() && real.dtype() == recorded.dtype(),
                   "a plan cannot give this result");
    const at::Tensor laid_out = recorded.new_empty_strided(real.sizes(), real.strides());
    store(laid_out, value_of(recorded));
    outputs.push_back(value_of(memory_of(laid_out)));
  }
  std::vector<size_t> written;
  for (size_t i = 0; i < stand_ins.size(); ++i) {
    if (contents(stand_ins[i]).raw() == before[i].raw()) continue;
    decline_unless(stand_ins[i].is_non_overlapping_and_dense(), "it would write to the gaps too");
    written.push_back(i);
    outputs.push_back(value_of(memory_of(stand_ins[i])));
  }
  decline_unless(!outputs.empty(), "it computes nothing");
  Replay replay{prepare_replay(tensors, outputs, written.size()), std::move(kinds),
                std::move(written)};
  decline_unless(replay.plan.info().input_count == stand_ins.size(), "it draws random numbers");
  decline_unless(replay.bytes() <= most_replay_bytes, "it holds too much memory");
  return replay;
}

/// Whether all that it does is to compute elements from those of its arguments.
bool only_computes(const c10::OperatorHandle& op) {
  const auto is_viewed = [](const c10::Argument& each) {
    return each.alias_info() != nullptr && !each.alias_info()->isWrite();
  };
  return op.operator_name().getNamespace() == "aten" &&
         std::ranges::none_of(op.schema().arguments(), is_viewed) &&
         !op.hasTag(at::Tag::nondeterministic_seeded) && !op.hasTag(at::Tag::inplace_view);
}

/// Python's KeyboardInterrupt and SystemExit reach this library only as their text.
bool is_interruption(const std::exception& error) {
  const std::string_view text = error.what();
  return text.starts_with("KeyboardInterrupt") || text.starts_with("SystemExit");
}

class ReplayTable {
 public:
  struct Entry {
    int64_t calls = 0;
    // By the count of all calls.
    int64_t first_time = 0;
    int64_t last_time = 0;
    std::shared_ptr<const Replay> replay;
  };

  static ReplayTable& instance() {
    // Never destroyed, since a plan must not outlive its plugin's state.
    static auto& table = *new ReplayTable;
    return table;
  }

  /// Counts a call.
  Entry visit(std::string_view signature) {
    Entries dropped;
    const std::lock_guard lock(mutex_);
    auto found = entries_.find(signature);
    if (found == entries_.end()) {
      if (entries_.size() >= most_signatures) dropped = take_all();
      found = entries_.emplace(signature, Entry{.first_time = time_}).first;
    }
    ++found->second.calls;
    found->second.last_time = ++time_;
    return found->second;
  }
  /// A full table drops only what has been idle since this signature's first call. Dropping what
  /// is in use would record the same calls over and over.
  void add(std::string_view signature, Replay replay) {
    std::vector<Entries::node_type> dropped;
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(signature);
    if (found == entries_.end() || found->second.replay) return;
    const auto fits = [&] { return bytes_ + replay.bytes() <= most_table_bytes; };
    for (auto next = entries_.begin(); next != entries_.end() && !fits();) {
      const auto other = next++;
      if (!other->second.replay || other->second.last_time > found->second.first_time) continue;
      bytes_ -= other->second.replay->bytes();
      dropped.push_back(entries_.extract(other));
    }
    if (!fits()) return;
    bytes_ += replay.bytes();
    found->second.replay = std::make_shared<Replay>(std::move(replay));
  }
  void clear() {
    Entries dropped;
    const std::lock_guard lock(mutex_);
    dropped = take_all();
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Entries = std::unordered_map<std::string, Entry, Hash, std::equal_to<>>;

  /// Plans must end after the lock is given up, since their constants may need Python's own lock.
  Entries take_all() {
    bytes_ = 0;
    return std::exchange(entries_, {});
  }

  std::mutex mutex_;
  Entries entries_;
  size_t bytes_ = 0;
  int64_t time_ = 0;
};

}  // namespace

void call_or_replay(const c10::OperatorHandle& op, c10::Stack* stack, BoxedKernel kernel) {
  if (is_recording()) return kernel(op, stack);
  const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
  const Signature signature(op, arguments);
  if (!signature.is_replayable()) return kernel(op, stack);
  const ReplayTable::Entry entry = ReplayTable::instance().visit(signature.bytes());
  if (entry.replay && entry.replay->fits(signature.tensors())) {
    return with_torch_errors(
        [&] { entry.replay->run(signature.tensors(), arguments.size(), *stack); });
  }
  if (entry.calls != calls_before_recording || !only_computes(op)) return kernel(op, stack);

  const c10::Stack kept = arguments.vec();
  kernel(op, stack);
  // An `out=` form may have resized its target.
  const Signature afterwards(op, kept);
  if (afterwards.bytes() != signature.bytes()) return;
  try {
    const auto results = torch::jit::last(*stack, op.schema().returns().size());
    ReplayTable::instance().add(signature.bytes(),
                                record(op, kernel, kept, afterwards.tensors(), results));
  } catch (const std::exception& error) {
    // The call itself has succeeded, and later ones take the same way.
    if (is_interruption(error)) throw;
  }
}

void forget_replays() { ReplayTable::instance().clear(); }

}  // namespace opdock::pytorch
