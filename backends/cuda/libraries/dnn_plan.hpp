// Describes a convolution to cuDNN, and builds plans, of any graph, from the engines that are exact
// enough.
#pragma once

#include "libraries/dnn_library.hpp"
#include "libraries/dnn_mapping.hpp"

namespace opdock::gpu {

cudnnDataType_t dnn_element_type(DType dtype);

class DnnPlan {
 public:
  /// Of a convolution.
  struct Addresses {
    void* x;
    void* weight;
    void* out;
    void* bias;  ///< Null if there is none.
    void* workspace;
  };

  /// The engines that cuDNN proposes, with what it expects to be the best first. The device is
  /// current.
  static std::vector<DnnDescriptor> candidates(const DnnMapping& mapping, const Device& device);
  /// The same for a graph that has its operations. This finalises it.
  static std::vector<DnnDescriptor> candidates(DnnDescriptor& graph, const Device& device);
  /// Whether a candidate is as exact as the device states.
  static bool is_exact(const DnnDescriptor& candidate, DType dtype, const Device& device);
  /// Whether it is that, and compiled already.
  static bool is_suitable(const DnnDescriptor& candidate, DType dtype, const Device& device);

  /// Throws if the candidate does not support the problem after all. `plan` may have settings.
  DnnPlan(const DnnDescriptor& candidate, const Device& device,
          DnnDescriptor plan = DnnDescriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR));

  uint64_t workspace_bytes() const;
  void execute(const Addresses& addresses, cudaStream_t stream) const;
  /// `tensors` has the addresses of those with the ids 1, 2 and so on.
  void execute(std::span<void* const> tensors, void* workspace, cudaStream_t stream) const;

 private:
  const Device* device_;
  DnnDescriptor plan_;
};

}  // namespace opdock::gpu
