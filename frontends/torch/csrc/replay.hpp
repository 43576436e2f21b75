// Note [Replays]
// A lowering in Python takes far longer than the kernels of a small call. So once such a call has
// been made a few times with one signature, its lowering is recorded, and later calls run that plan
// and never enter Python. A result must not depend on how often a call was made, so the plan has
// no rewrites, unless it is elementwise: its steps are then fused, which helps a large call too.
// A lowering that needs a tensor's values or the CPU cannot be recorded, and goes on as before.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace opdock::pytorch {

using BoxedKernel = void (*)(const c10::OperatorHandle& op, c10::Stack* stack);

/// Does what `kernel` does, by a replay if there is one. An operator must always have one kernel.
void call_or_replay(const c10::OperatorHandle& op, c10::Stack* stack, BoxedKernel kernel);

/// Frees the memory of all replays.
void forget_replays();

}  // namespace opdock::pytorch
