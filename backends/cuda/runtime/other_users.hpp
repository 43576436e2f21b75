// Finds other code in the process that uses the GPU.
//
// Note [Captures and other libraries]
// While any stream is being captured, in whichever mode, CUDA and HIP refuse to wait for the whole
// device. So `torch.cuda.synchronize()` on another thread would fail for a capture that its program
// knows nothing of. A graph cannot be built without a capture, since cuBLAS and cuDNN only launch.
// Where there is another user, plans are therefore captured only if the application asks for it.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace opdock::gpu {

/// The file that shows another user, or nothing. Both lists hold the beginnings of names:
/// `libraries` of the driver and the runtime, and `own` of what this plugin may load. Evidence is
/// one of `libraries` that this plugin did not load, or a file that links one and is not our own.
std::string find_other_user(std::span<const std::string_view> libraries,
                            std::span<const std::string_view> own);

}  // namespace opdock::gpu
