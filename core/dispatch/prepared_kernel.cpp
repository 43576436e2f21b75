#include "dispatch/prepared_kernel.hpp"

#include <bit>

namespace opdock::core {
namespace {

struct Cache {
  ForkSafeMutex mutex;
  SignatureCache<PreparedRef> kernels{4096};
};

bool outputs_are_free(const Call& call) {
  return std::ranges::all_of(call.outputs, &Value::is_free);
}

/// What the kernel's entry in the table rules out, without asking the kernel.
std::string refusal_by_table(const od_kernel& kernel, const Call& call) {
  if (!kernel_takes(kernel, call.type))
    return fmt::format("it does not take {}", name_of(call.type));
  for (uint32_t i = 0; i < call.attributes.size(); ++i) {
    const schema::Argument& arg = call.op->args[i];
    const bool is_set = call.attributes[i] != arg.default_value ||
                        std::ranges::count(call.inputs, i, &Call::Input::arg) != 0;
    if (!is_set) continue;
    const uint32_t known = std::max(kernel.schema_version, call.op->since);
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

Signature signature_of(const Device& device, const od_kernel& kernel, const Call& call,
                       uint32_t threads) {
  Signature signature;
  signature.add_address(&device);
  signature.add_address(&kernel);
  signature.add(threads);
  signature.add(static_cast<uint64_t>(outputs_are_free(call)));
  for (const schema::Attribute& attribute : call.attributes)
    add_to_signature(schema::box(attribute), signature);
  signature.add(call.inputs.size());
  for (const Call::Input& input : call.inputs) signature.add(input.arg);
  for (size_t i = 0; i < call.operand_count(); ++i) {
    call.operand(i).layout.add_to(signature);
    signature.add(call.operand(i).alignment());
    signature.add(call.operand(i).flags);
  }
  return signature;
}

class Preparation : public od_preparation {
 public:
  Preparation(PreparedKernel& answer, Call call, uint32_t threads)
      : od_preparation{sizeof(od_preparation),
                       static_cast<uint32_t>(core::outputs_are_free(call)),
                       answer.state,
                       0,
                       on_strides,
                       on_packing},
        answer_(answer),
        call_(std::move(call)),
        boxed_(call_) {
    boxed_.invocation.threads = threads;
    boxed_.invocation.device = answer.device.info().handle;
  }

  void run() {
    try {
      check(answer_.kernel.prepare(&boxed_.invocation, this), "");
    } catch (const Error& error) {
      if (error.code() != OD_DECLINED)
        fail(error.code(), "{} on {}: {}", call_.op->name, answer_.device.name(), error.what());
      answer_.refusal = *error.what() != 0 ? error.what() : "it declined without a reason";
      return;
    }
    answer_.state = state;
    answer_.owns_state = true;
    answer_.workspace_bytes = workspace_bytes;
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

  PreparedKernel& answer_;
  Call call_;
  BoxedCall boxed_;
};

PreparedRef prepare(const Device& device, const od_kernel& kernel, const Call& call,
                    uint32_t threads) {
  auto answer = std::make_shared<PreparedKernel>(device, kernel);
  answer->refusal = refusal_by_table(kernel, call);
  if (!answer->refusal.empty() || kernel.prepare == nullptr) return answer;

  Signature signature = signature_of(device, kernel, call, threads);
  Cache& cache = immortal<Cache>();
  std::unique_lock lock(cache.mutex);
  if (const PreparedRef* known = cache.kernels.find(signature)) return *known;
  // Preparing may compile code, so other threads go on meanwhile, at the risk of doing it twice.
  lock.unlock();
  device.check_usable();
  Preparation(*answer, call, threads).run();
  lock.lock();
  if (const PreparedRef* known = cache.kernels.find(signature)) return *known;
  return cache.kernels.insert(std::move(signature), std::move(answer));
}

}  // namespace

PreparedKernel::~PreparedKernel() {
  if (owns_state && kernel.release != nullptr && device.can_clean_up()) kernel.release(state);
}

bool kernel_takes(const od_kernel& kernel, DType dtype) {
  return std::count(kernel.dtypes, kernel.dtypes + kernel.dtype_count, raw(dtype)) != 0;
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

void add_to_signature(const od_value& value, Signature& signature) {
  signature.add(value.kind);
  switch (value.kind) {
    case OD_VALUE_BOOL:
    case OD_VALUE_INT: return signature.add(static_cast<uint64_t>(value.as.integer));
    case OD_VALUE_FLOAT: return signature.add(std::bit_cast<uint64_t>(value.as.real));
    case OD_VALUE_DTYPE: return signature.add(value.as.dtype);
    case OD_VALUE_STRING:
      return signature.add_bytes(value.as.string,
                                 std::strlen(&required(value.as.string, "a string")));
    case OD_VALUE_INTS:
      return signature.add_list(listed(value.as.ints, value.count, "a list of ints"));
    case OD_VALUE_FLOATS:
      return signature.add_bytes(
          value.as.floats, listed(value.as.floats, value.count, "a list of floats").size_bytes());
    default: return;
  }
}

}  // namespace opdock::core
