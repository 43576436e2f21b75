#include <atomic>

#include "libraries/attention_trial.hpp"
#include "libraries/dnn.hpp"
#include "libraries/fast_path.hpp"

namespace opdock::gpu {
namespace {

struct FusedAttention : sdk::Prepared {
  FusedAttention(const AttentionMapping& mapping, const Device& device) : plan(mapping, device) {}

  void run(const sdk::Invocation& call) const override {
    const sdk::AttentionArgs args(call.raw());
    plan.execute({args.query().data(), args.key().data(), args.value().data(), args.out().data(),
                  call.workspace()},
                 stream_of(call));
  }

  DnnAttentionPlan plan;
};

std::unique_ptr<sdk::Prepared> prepare_attention(const sdk::Invocation& call,
                                                 sdk::Preparation& preparation) {
  // A trial sees only some values. A library that was wrong in one is not trusted for passing
  // another.
  static std::atomic<bool> has_failed = false;
  const Device& device = device_of(call);
  const AttentionMapping mapping =
      map_attention(sdk::AttentionArgs(call.raw()), preparation.outputs_are_free());
  // The portable kernel has tensor cores too, and needs no compiler and no trial.
  need_enough_work(mapping.work(), 0x1p32);
  if (!device.autotunes) sdk::decline("it compiles and tries a kernel, and autotune is off");
  if (has_failed) sdk::decline("its attention failed an earlier trial");

  auto attention = std::make_unique<FusedAttention>(mapping, device);
  const AttentionTrial trial(mapping, attention->plan);
  try {
    trial.run();
  } catch (const Error& error) {
    has_failed = true;
    const std::string failure = "attention failed its trial: " + std::string(error.what());
    sdk::host->log(OD_LOG_WARNING, ("slower kernels run: cuDNN's " + failure).c_str());
    sdk::decline(failure);
  }
  if (preparation.outputs_are_free())
    preparation.request_strides(call.output(), mapping.out.strides);
  preparation.request_workspace(attention->plan.workspace_bytes());
  // cuDNN does not tell what a plan holds.
  preparation.add_prepared_bytes(uint64_t{256} * 1024);
  return attention;
}

}  // namespace

const od_kernel* dnn_attention_kernel() {
  static const od_kernel attention =
      with_dtypes(fast_path<prepare_attention>("attention", "cuDNN"), half_dtypes);
  return &attention;
}

}  // namespace opdock::gpu
