// Keeps PyTorch's own threads away from Python while it exits.
//
// A worker thread tells its caller that a job is done, and only then lets go of the job. The last
// owner frees the job's Python objects, for which it takes the GIL. Python ends a thread that does
// so during its exit, and since this happens in a destructor, the process aborts.
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/engine.h>
#include <torch/library.h>

#include <chrono>
#include <future>
#include <thread>

#include "devices.hpp"

namespace opdock::pytorch {
namespace {

/// Derived only to read a protected member.
struct AutogradEngine : torch::autograd::Engine {
  /// False until the first backward pass, and in a forked process.
  static bool has_device_threads() {
    return !(get_default_engine().*&AutogradEngine::device_ready_queues_).empty();
  }
};

void run_empty_backward_passes() {
  for (c10::DeviceIndex index = 0; is_open(index); ++index) {
    const at::TensorOptions options(c10::Device(device_type, index));
    torch::autograd::backward({at::empty({0}, options).requires_grad_()},
                              {at::empty({0}, options)});
  }
}

/// A device's thread that has taken up a new backward pass has let go of all earlier ones. The new
/// one holds nothing of Python's, since it starts in a fresh thread, which has no modes or hooks.
void drain_autograd_threads() {
  // Another thread's pass may never end. PyTorch gives up on its threads after the same time.
  constexpr std::chrono::seconds patience(10);
  if (!AutogradEngine::has_device_threads()) return;
  std::packaged_task<void()> passes(run_empty_backward_passes);
  const std::future<void> done = passes.get_future();
  std::thread(std::move(passes)).detach();
  done.wait_for(patience);
}

/// Whether anything but this box, such as a thread of gloo, holds the c10d::Work in it.
bool is_work_shared(const c10::IValue& boxed) {
  return boxed.toObjectRef().getSlot(0).use_count() > 1;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(opdock, library) {
  library.def("drain_autograd_threads", &drain_autograd_threads);
  library.def("is_work_shared(Any work) -> bool", &is_work_shared);
}

}  // namespace opdock::pytorch
