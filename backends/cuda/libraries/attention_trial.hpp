// Runs a plan of cuDNN's attention on scratch memory, and holds it to the host's results. It
// allocates and waits for the device, which is current.
#pragma once

#include "libraries/attention_plan.hpp"
#include "libraries/scratch.hpp"

namespace opdock::gpu {

class AttentionTrial {
 public:
  /// Throws if the device has no room, which says nothing against the plan. Both must outlive this.
  AttentionTrial(const AttentionMapping& mapping, const DnnAttentionPlan& plan);

  /// Throws if the plan does not run, or gives a wrong value.
  void run() const;

 private:
  const AttentionMapping& mapping_;
  const DnnAttentionPlan& plan_;
  Scratch query_;
  Scratch key_;
  Scratch value_;
  Scratch out_;
  Scratch workspace_;
};

}  // namespace opdock::gpu
