#include "kernels/prepared_kernel.hpp"

#include "calls/subgraph.hpp"
#include "kernels/compile_cache.hpp"

namespace opdock::core {
namespace {

struct Cache {
  struct Entry {
    std::weak_ptr<const PreparedKernel> answer;
    /// A refusal has no state and no program, so the cache keeps it.
    PreparedRef refusal;
  };

  ForkSafeMutex mutex;
  SignatureCache<Entry> kernels{4096, uint64_t{4} << 20};
};

/// For a plugin that does not say. Tables grow with the operands, and compiled code is large
/// whatever they are. The upper bound lets a cache hold the calls of a network's layer, and it is
/// their number that then bounds the states.
uint64_t estimate_prepared_bytes(const Call& call) {
  constexpr uint64_t least = uint64_t{128} << 10;
  constexpr uint64_t most = uint64_t{1} << 20;
  uint64_t bytes = least;
  for (size_t i = 0; i < call.operand_count(); ++i)
    bytes = std::max(bytes, call.operand(i).layout.known_byte_count());
  return std::min(bytes, most);
}

bool outputs_are_free(const Call& call) {
  return std::ranges::all_of(call.outputs, &Value::is_free);
}

void add_call(const Call& call, uint32_t threads, Signature& signature) {
  signature.add(threads | static_cast<uint64_t>(outputs_are_free(call)) << 32);
  add_arguments(call, signature);
  if (call.region != nullptr) call.region->add_to(signature);
  for (size_t i = 0; i < call.operand_count(); ++i) {
    const Value& operand = call.operand(i);
    operand.layout.add_to(signature);
    signature.add(static_cast<uint64_t>(std::countr_zero(operand.alignment())) |
                  uint64_t{operand.flags} << 32);
  }
}

class Preparation : public od_preparation {
 public:
  Preparation(PreparedKernel& answer, const Call& call, uint32_t threads)
      : od_preparation{sizeof(od_preparation),
                       static_cast<uint32_t>(core::outputs_are_free(call)),
                       answer.state,
                       0,
                       on_strides,
                       on_packing,
                       answer.device.table().prepared_bytes,
                       0,
                       0,
                       on_find,
                       on_store},
        answer_(answer),
        asked_(call),
        call_(call),
        boxed_(call_) {
    boxed_.invocation.threads = threads;
    boxed_.invocation.device = answer.device.info().handle;
  }

  void run() {
    if (od_status* status = call_.region != nullptr
                                ? call_.region->compile(boxed_.invocation, *this)
                                : answer_.kernel.prepare(&boxed_.invocation, this)) {
      if (od_status_code(status) != OD_DECLINED)
        throw_status(status, fmt::format("{} on {}", call_.op->name, answer_.device.name()));
      answer_.refusal = reason_of(status);
      return;
    }
    answer_.state = state;
    answer_.owns_state = true;
    answer_.workspace_bytes = workspace_bytes;
    answer_.can_unpack = can_unpack != 0;
    answer_.updates_in_place = updates_in_place != 0 && call_.outputs.size() == 1;
    if (answer_.kernel.release != nullptr) {
      answer_.prepared_bytes = prepared_bytes != 0 ? std::min(prepared_bytes, max_bytes)
                                                   : estimate_prepared_bytes(call_);
    }
    // Having accepted the call as it is, the kernel can only have its way with free outputs.
    std::erase_if(answer_.wishes, [&](const auto& wish) { return !is_granted(wish.operand); });
    if (workspace_bytes > max_bytes) {
      fail(OD_OUT_OF_MEMORY, "{} on {}: it wants {} bytes of workspace", call_.op->name,
           answer_.device.name(), workspace_bytes);
    }
  }

 private:
  bool is_granted(size_t operand) const {
    return outputs_are_free != 0 && operand >= call_.inputs.size();
  }

  size_t index_of(const od_operand* operand) const {
    const std::optional<size_t> index = boxed_.index_of(operand);
    if (!index) fail(OD_INTERNAL, "the kernel named an operand that is not of this call");
    return *index;
  }

  static od_status* on_strides(od_preparation* base, const od_operand* operand,
                               const int64_t* strides) {
    return guard([&] {
      auto& self = *static_cast<Preparation*>(base);
      const size_t index = self.index_of(operand);
      Layout& current = self.call_.operand(index).layout;
      const Layout wanted(current.dtype(), current.shape(), strides);
      if (!wanted.is_dense())
        fail(OD_INTERNAL, "the kernel asked for strides {} that are not dense",
             to_string(wanted.strides()));
      self.answer_.wishes.push_back({index, wanted});
      if (self.is_granted(index)) current = wanted;
    });
  }

  static od_status* on_packing(od_preparation* base, const od_operand* operand, const char* format,
                               uint64_t bytes) {
    return guard([&] {
      auto& self = *static_cast<Preparation*>(base);
      const size_t index = self.index_of(operand);
      if ((operand->flags & OD_OPERAND_CONSTANT) == 0)
        fail(OD_INTERNAL, "the kernel asked to pack what is no constant");
      if (self.answer_.kernel.pack == nullptr)
        fail(OD_INTERNAL, "the kernel asked for packing, but its pack is NULL");
      if (bytes > max_bytes)
        fail(OD_OUT_OF_MEMORY, "the kernel asked to pack into {} bytes", bytes);
      std::erase_if(self.answer_.packings,
                    [&](const auto& earlier) { return earlier.operand == index; });
      self.answer_.packings.push_back({index, &required(format, "the format"), bytes});
    });
  }

  CompileCache& compile_cache() {
    if (!compile_cache_) {
      Signature signature;
      add_call(asked_, boxed_.invocation.threads, signature);
      compile_cache_.emplace(answer_.device, answer_.kernel, signature);
    }
    return *compile_cache_;
  }

  static od_status* on_find(od_preparation* base, const void** data, uint64_t* bytes) {
    return guard([&] {
      const std::string_view found = static_cast<Preparation*>(base)->compile_cache().find();
      required(data, "the data") = found.data();
      required(bytes, "the size") = found.size();
    });
  }

  static od_status* on_store(od_preparation* base, const void* data, uint64_t bytes) {
    return guard([&] {
      const std::span compiled = listed(static_cast<const char*>(data), bytes, "the data");
      static_cast<Preparation*>(base)->compile_cache().store({compiled.data(), compiled.size()});
    });
  }

  PreparedKernel& answer_;
  const Call& asked_;
  /// The same, with the layouts that have been granted.
  Call call_;
  BoxedCall boxed_;
  std::optional<CompileCache> compile_cache_;
};

PreparedRef prepare(const Device& device, const od_kernel& kernel, const Call& call,
                    uint32_t threads) {
  if (std::string refusal = refusal_by_table(kernel, call);
      !refusal.empty() || (kernel.prepare == nullptr && call.region == nullptr)) {
    auto answer = std::make_shared<PreparedKernel>(device, kernel);
    answer->refusal = std::move(refusal);
    return answer;
  }

  Signature signature;
  signature.add_address(&device);
  signature.add_address(&kernel);
  add_call(call, threads, signature);
  Cache& cache = immortal<Cache>();
  std::unique_lock lock(cache.mutex);
  const Cache::Entry* known = cache.kernels.find(signature);
  if (PreparedRef alive = known != nullptr ? known->answer.lock() : nullptr) return alive;
  // Preparing may compile code, so other threads go on meanwhile, at the risk of doing it twice.
  lock.unlock();
  device.check_usable();
  auto answer = std::make_shared<PreparedKernel>(device, kernel);
  Preparation(*answer, call, threads).run();
  const std::lock_guard relock(cache.mutex);
  Cache::Entry* entry = cache.kernels.find(signature);
  if (entry == nullptr) entry = &cache.kernels.insert(signature, {}, sizeof(PreparedKernel));
  if (PreparedRef alive = entry->answer.lock()) return alive;
  *entry = {answer, answer->refusal.empty() ? nullptr : answer};
  return answer;
}

}  // namespace

PreparedKernel::~PreparedKernel() {
  if (owns_state && kernel.release != nullptr && device.can_clean_up()) kernel.release(state);
}

bool kernel_takes(const od_kernel& kernel, DType dtype) {
  return std::count(kernel.dtypes, kernel.dtypes + kernel.dtype_count, raw(dtype)) != 0;
}

std::string refusal_by_table(const od_kernel& kernel, const Call& call) {
  if (!kernel_takes(kernel, call.type))
    return fmt::format("it does not take {}", name_of(call.type));
  for (uint32_t i = 0; i < call.attributes.size(); ++i) {
    const schema::Argument& arg = call.op->args[i];
    const uint32_t known = std::max(kernel.schema_version, call.op->since);
    if (arg.since <= known && arg.type != schema::Type::choice) continue;
    const bool is_set = call.attributes[i] != arg.default_value ||
                        std::ranges::count(call.inputs, i, &Call::Input::arg) != 0;
    if (!is_set) continue;
    if (arg.since > known) return fmt::format("it is older than the argument '{}'", arg.name);
    if (arg.type != schema::Type::choice) continue;
    const auto choice = static_cast<size_t>(std::get<int64_t>(call.attributes[i]));
    if (arg.choices_since[choice] > known)
      return fmt::format("it is older than the choice '{}'", arg.choices[choice]);
  }
  for (size_t i = 0; i < call.operand_count() && (kernel.flags & OD_KERNEL_STRIDED) == 0; ++i) {
    const Value& value = call.operand(i);
    if (!value.is_free() && !value.layout.is_row_major()) return "it takes only row-major operands";
  }
  return "";
}

PreparedRef offer(const Device& device, const od_kernel& kernel, Call& call, uint32_t threads) {
  for (Value& output : call.outputs) {
    if (!output.is_free()) continue;
    output.buffer_alignment = device.info().alignment;
    if ((kernel.flags & OD_KERNEL_STRIDED) == 0) output.layout = output.layout.row_major();
  }
  PreparedRef prepared = prepare(device, kernel, call, threads);
  if (!prepared->refusal.empty()) return prepared;
  for (const PreparedKernel::Wish& wish : prepared->wishes)
    call.operand(wish.operand).layout = wish.layout;
  return prepared;
}

void forget_unused_kernels() {
  Cache& cache = immortal<Cache>();
  const std::lock_guard lock(cache.mutex);
  cache.kernels.erase_if(
      [](const Cache::Entry& entry) { return entry.refusal || entry.answer.expired(); });
}

}  // namespace opdock::core
