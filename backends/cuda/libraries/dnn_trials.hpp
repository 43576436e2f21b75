// Runs cuDNN's engines on scratch memory, to learn what their descriptions do not say. All of it
// allocates and waits for the device, which is current.
#pragma once

#include "libraries/dnn_plan.hpp"
#include "libraries/scratch.hpp"

namespace opdock::gpu {

class DnnTrials {
 public:
  explicit DnnTrials(const DnnMapping& mapping);

  /// Most engines do not promise to pass a NaN on, and one whose epilogue clamps does not. So this
  /// runs it once on inputs of NaN, which also shows that it can run at all. Throws if not.
  void check_nan(const DnnPlan& plan) const;
  /// Of one run, for a plan that has run before.
  float milliseconds(const DnnPlan& plan) const;

 private:
  void run(const DnnPlan& plan, const Scratch& workspace) const;

  DType dtype_;
  bool has_bias_;
  Scratch inputs_;
  Scratch out_;
};

}  // namespace opdock::gpu
