#include <dlfcn.h>

#include <deque>
#include <memory>
#include <opdock/sdk/invocation.hpp>

#include "mock.hpp"

namespace mock {
namespace {

/// A copy of a call that outlives the host's, as a GPU's launch does.
class Launch {
 public:
  Launch(const od_kernel& kernel, const od_invocation& call)
      : kernel_(kernel), call_(call), args_(call.args, call.args + call.arg_count) {
    for (od_value& arg : args_) {
      if (arg.kind == OD_VALUE_INTS) arg.as.ints = keep(arg.as.ints, arg.count);
      if (arg.kind == OD_VALUE_FLOATS)
        arg.as.floats = floats_.emplace_back(arg.as.floats, arg.as.floats + arg.count).data();
      if (arg.kind == OD_VALUE_STRING) arg.as.string = strings_.emplace_back(arg.as.string).c_str();
      if (arg.kind == OD_VALUE_OPERAND) arg.as.operand = *keep(&arg.as.operand, 1);
      if (arg.kind == OD_VALUE_OPERANDS) arg.as.operands = keep(arg.as.operands, arg.count);
    }
    call_.args = args_.data();
    call_.outputs = keep(call.outputs, call.output_count);
  }

  void run() {
    // A graph runs it again, and its memory must then still be there.
    if (untranslated_.empty()) untranslated_ = operands_;
    std::ranges::copy(untranslated_, operands_.begin());
    for (od_operand& operand : operands_) {
      if (opdock::sdk::Operand(&operand).element_count() == 0) continue;
      if (operand.offset % operand.alignment != 0)
        throw opdock::Error(OD_DEVICE_ERROR, "misaligned");
      const bool is_strided = (kernel_.flags & OD_KERNEL_STRIDED) != 0;
      if (!is_strided && !opdock::sdk::Operand(&operand).is_row_major())
        throw opdock::Error(OD_DEVICE_ERROR, "not row-major");
      operand.memory = opaque_memory::address(operand.memory, operand.offset, 1);
      operand.offset = 0;
    }
    opdock::sdk::check(static_cast<const od_kernel*>(kernel_.data)->run(nullptr, &call_));
  }

 private:
  const int64_t* keep(const int64_t* first, size_t count) {
    return ints_.emplace_back(first, first + count).data();
  }

  const od_operand* const* keep(const od_operand* const* first, size_t count) {
    std::vector<const od_operand*>& list = lists_.emplace_back();
    for (const od_operand* original : std::span(first, count)) {
      od_operand& operand = operands_.emplace_back(*original);
      operand.shape = keep(operand.shape, operand.rank);
      operand.strides = keep(operand.strides, operand.rank);
      list.push_back(&operand);
    }
    return list.data();
  }

  const od_kernel& kernel_;
  od_invocation call_;
  std::vector<od_value> args_;
  std::deque<od_operand> operands_;
  std::deque<od_operand> untranslated_;
  std::deque<std::vector<int64_t>> ints_;
  std::deque<std::vector<double>> floats_;
  std::deque<std::string> strings_;
  std::deque<std::vector<const od_operand*>> lists_;
};

od_status* run_translated(const void* state, const od_invocation* call) {
  return opdock::sdk::guard([&] {
    disturb_capture();
    const auto launch = std::make_shared<Launch>(*static_cast<const od_kernel*>(state), *call);
    deferred_streams::enqueue(call->stream, [launch] { launch->run(); });
  });
}

/// An output would have to be allocated before the work has run.
od_status* decline_open_sizes(const od_invocation* signature, od_preparation* /*preparation*/) {
  return opdock::sdk::guard([&] {
    for (const od_operand* output : std::span(signature->outputs, signature->output_count)) {
      if (std::count(output->shape, output->shape + output->rank, OD_DYNAMIC) != 0)
        throw opdock::Error(OD_DECLINED, "the size of an output depends on the data");
    }
  });
}

}  // namespace

std::vector<od_kernel> borrowed_kernels(bool translate) {
  auto* entry = reinterpret_cast<od_plugin_entry*>(
      dlsym(dlopen(REFERENCE_PLUGIN, RTLD_NOW), OD_PLUGIN_ENTRY_NAME));
  const od_plugin* reference = entry(opdock::sdk::host);
  std::vector<od_kernel> kernels;
  for (const od_kernel* original : std::span(reference->kernels, reference->kernel_count)) {
    od_kernel& kernel = kernels.emplace_back(*original);
    if (!translate) continue;
    kernel.data = original;
    kernel.run = run_translated;
    kernel.prepare = decline_open_sizes;
  }
  return kernels;
}

void install(std::vector<od_kernel> kernels, od_plugin& plugin) {
  static const std::vector<od_kernel> as_given = kernels;
  static std::vector<od_kernel> listed = std::move(kernels);
  static std::vector<const od_kernel*> pointers;
  for (size_t i = 0; i < listed.size(); ++i) {
    // A translated kernel checks its operands against its own flags.
    if (listed[i].run == run_translated) listed[i].data = &as_given[i];
    pointers.push_back(&listed[i]);
  }
  plugin.kernels = pointers.data();
  plugin.kernel_count = static_cast<uint32_t>(pointers.size());
}

}  // namespace mock
