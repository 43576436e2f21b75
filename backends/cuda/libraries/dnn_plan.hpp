// Describes a convolution to cuDNN, and builds plans from the engines that are exact enough.
#pragma once

#include "libraries/dnn_library.hpp"
#include "libraries/dnn_mapping.hpp"

namespace opdock::gpu {

class DnnPlan {
 public:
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
  /// Whether a candidate is compiled already, and as exact as the device states.
  static bool is_suitable(const DnnDescriptor& candidate, DType dtype, const Device& device);

  /// Throws if the candidate does not support the problem after all.
  DnnPlan(const DnnDescriptor& candidate, const Device& device);

  uint64_t workspace_bytes() const;
  void execute(const Addresses& addresses, cudaStream_t stream) const;

 private:
  const Device* device_;
  DnnDescriptor plan_;
};

}  // namespace opdock::gpu
