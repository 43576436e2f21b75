// Recording the calls of one thread as a plan, for torch.compile and for replays. See
// Note [Recorded storages].
#pragma once

#include <ATen/core/Tensor.h>

#include <opdock/cpp/plan.hpp>

namespace opdock::pytorch {

void start_recording(c10::Device device);
void stop_recording();
bool is_recording();

/// A recorded, row-major tensor that stands for `tensor`.
at::Tensor record_input(const at::Tensor& tensor, bool is_constant);
/// For the device of the recording, and PyTorch's thread count.
Plan prepare_recorded(const std::vector<Tensor>& outputs, PlanOptions options);

/// A placeholder that each run of the plan fills with the next key of the default generator.
Tensor recorded_key();

}  // namespace opdock::pytorch
