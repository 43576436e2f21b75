// Recording the calls of one thread as a plan, for torch.compile. See Note [Recorded storages].
#pragma once

#include <opdock/cpp/tensor.hpp>

namespace opdock::pytorch {

bool is_recording();

/// A placeholder that each run of the plan fills with the next key of the default generator.
Tensor recorded_key();

}  // namespace opdock::pytorch
