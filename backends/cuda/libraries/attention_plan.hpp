// Describes attention to cuDNN, and has it compile a fused kernel.
#pragma once

#include "libraries/attention_mapping.hpp"
#include "libraries/dnn_plan.hpp"

namespace opdock::gpu {

class DnnAttentionPlan {
 public:
  struct Addresses {
    void* query;
    void* key;
    void* value;
    void* out;
    void* workspace;
  };

  /// Throws if cuDNN is too old, or has no exact engine. The device is current.
  DnnAttentionPlan(const AttentionMapping& mapping, const Device& device);

  uint64_t workspace_bytes() const { return plan_.workspace_bytes(); }
  void execute(const Addresses& addresses, cudaStream_t stream) const;

 private:
  DnnPlan plan_;
  float scale_;
  std::optional<int32_t> causal_offset_;
};

}  // namespace opdock::gpu
