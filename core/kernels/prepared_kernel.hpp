// A kernel's answer to one signature. All threads and plans share it, but only the programs that
// run it keep it alive, so its state counts towards the bounds of their caches.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "calls/call.hpp"
#include "device/device.hpp"

namespace opdock::core {

struct PreparedKernel {
  /// Operands are numbered as by Call::operand.
  struct Wish {
    size_t operand;
    Layout layout;
  };
  struct Packing {
    size_t operand;
    std::string format;
    uint64_t bytes;

    bool operator==(const Packing&) const = default;
  };

  PreparedKernel(const Device& for_device, const od_kernel& of_kernel)
      : device(for_device), kernel(of_kernel), state(of_kernel.data) {}
  PreparedKernel(const PreparedKernel&) = delete;
  PreparedKernel& operator=(const PreparedKernel&) = delete;
  ~PreparedKernel();

  const Device& device;
  const od_kernel& kernel;
  const void* state;
  bool owns_state = false;
  /// Empty unless the kernel declined.
  std::string refusal;
  uint64_t workspace_bytes = 0;
  /// What `state` holds, as the plugin says or else by an estimate.
  uint64_t prepared_bytes = 0;
  bool can_unpack = false;
  bool updates_in_place = false;
  std::vector<Wish> wishes;
  std::vector<Packing> packings;
};

using PreparedRef = std::shared_ptr<const PreparedKernel>;

bool kernel_takes(const od_kernel& kernel, DType dtype);
/// What the kernel's entry in the table rules out, without asking the kernel.
std::string refusal_by_table(const od_kernel& kernel, const Call& call);

/// Offers `call` to `kernel`. Free outputs get their final layouts if the kernel accepts.
PreparedRef offer(const Device& device, const od_kernel& kernel, Call& call, uint32_t threads);
/// Empties the cache of the answers that no program uses, refusals among them.
void forget_unused_kernels();

}  // namespace opdock::core
