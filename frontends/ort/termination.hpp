// Lets RunOptions.terminate stop a partition between two of its kernels. ONNX Runtime itself looks
// only between nodes, and a whole model may be one.
#pragma once

#include <opdock/cpp/limits.hpp>
#include <optional>

#include "api.hpp"

namespace opdock::ort {

/// Notes the options of the run that this thread begins. Null ends it.
void set_current_run(const OrtRunOptions* options) noexcept;

/// While it lives, the thread's work fails with OD_CANCELLED once its run is terminated.
class TerminationScope {
 public:
  TerminationScope();

 private:
  std::optional<InterruptScope> watch_;
};

}  // namespace opdock::ort
