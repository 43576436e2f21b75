// A device of a loaded plugin. See Note [Immortal state].
#pragma once

#include <opdock/abi/graphs.h>
#include <opdock/abi/interop.h>
#include <opdock/abi/peer_copy.h>
#include <opdock/c/device.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/status.hpp"
#include "device/allocator.hpp"
#include "device/dropped_tensors.hpp"

/// A device, or a group of them.
struct od_device {
  std::string full_name;
  /// A device is its own only member.
  std::vector<opdock::core::Device*> members;
};

namespace opdock::core {

class DeviceClock;
class RegionCompiler;

/// Copied from a plugin's list and checked, by the names of their operators.
using KernelTable = std::map<std::string, std::vector<od_kernel>, std::less<>>;
void add_kernels(std::span<const od_kernel* const> kernels, KernelTable& table);

/// What the devices of one plugin share, copied from its tables and checked.
struct Backend {
  od_plugin table{};
  std::optional<od_streams_extension> streams;
  /// All zero where the plugin lacks them.
  od_peer_copy_extension peer_copy{};
  od_graphs_extension graphs{};
  std::shared_ptr<const RegionCompiler> compiler;
  od_interop_extension interop{};
  KernelTable kernels;
  /// The plugin's file, and its stamp from when it was loaded.
  std::string path;
  std::string stamp;
};

/// Copies a plugin's description of a device, and checks it.
od_device_info read_device_info(const od_device_info* given);

class Device : public od_device {
 public:
  Device(const Backend& backend, std::string name, const od_device_info* given);

  const std::string& name() const { return full_name; }
  const Backend& backend() const { return backend_; }
  const od_device_info& info() const { return info_; }
  const od_plugin& table() const { return backend_.table; }
  std::span<const od_kernel> kernels(std::string_view operator_name) const;
  /// True only where that is certain.
  bool has_the_kernels_of(const Device& other) const {
    return &backend_ == &other.backend_ &&
           std::ranges::equal(std::span(info_.kernels, info_.kernel_count),
                              std::span(other.info_.kernels, other.info_.kernel_count));
  }
  Allocator& allocator() { return allocator_; }
  const Allocator& allocator() const { return allocator_; }
  DroppedTensors& dropped_tensors() { return dropped_tensors_; }

  /// See od_device_set_option.
  void set_option(const std::string& option, const std::string& value);
  /// For whoever is about to rely on what they decide.
  void fix_options() const {
    if (!is_in_use_.load(std::memory_order_relaxed)) is_in_use_ = true;
  }
  bool has_option(std::string_view option) const;
  /// Those that have been set.
  const std::map<std::string, std::string>& options() const { return option_values_; }

  /// Empty if the plugin does not say.
  std::optional<uint64_t> free_bytes() const;
  /// The same, with what the allocator would give back.
  std::optional<uint64_t> room() const;

  bool has_addresses() const { return (info_.flags & OD_DEVICE_HOST_MEMORY) != 0; }
  bool has_streams() const { return backend_.streams.has_value(); }
  /// Whether the core may touch its memory directly, at any time.
  bool is_host() const { return has_addresses() && !has_streams(); }
  /// Whether its kernels can work on the other's memory.
  bool shares_memory_with(const Device& other) const {
    return this == &other || (is_host() && other.is_host());
  }

  /// Whether `peer_copy` can be asked to copy between the two.
  bool is_peer_of(const Device& other) const {
    return &backend_ == &other.backend_ && peer_copy().copy != nullptr;
  }
  const od_peer_copy_extension& peer_copy() const { return backend_.peer_copy; }
  bool has_graphs() const { return graphs().launch_graph != nullptr; }
  const od_graphs_extension& graphs() const { return backend_.graphs; }
  /// Null without the subgraphs extension.
  const RegionCompiler* compiler() const { return backend_.compiler.get(); }
  bool has_interop() const { return interop().identify != nullptr; }
  const od_interop_extension& interop() const { return backend_.interop; }

  /// A driver's state does not survive a fork; plain memory does.
  bool lost_in_fork() const { return !is_host() && fork_depth() != fork_depth_; }
  bool can_clean_up() const {
    return !process_is_exiting && !libraries_are_unloading() && !lost_in_fork();
  }
  /// Also fixes its options.
  void check_usable() const;

  /// Calls one of the plugin's functions on this device, and throws its failure.
  template <class Function, class... Args>
  void call(Function function, Args... args) const {
    check_usable();
    check(function(info_.handle, args...), name());
  }

  /// Only where `has_streams`.
  const od_streams_extension& streams() const { return streams_; }
  /// With `native`, which needs `has_interop`, its work goes to another library's stream.
  StreamRef create_stream(std::optional<od_native_stream> native = {});
  StreamRef current_stream() { return has_streams() ? find_current_stream() : nullptr; }
  /// Null restores the default.
  void set_current_stream(StreamRef stream);
  std::vector<StreamRef> live_streams();
  /// Holds the fault of a stream that is gone, until `synchronize` reports it.
  void keep_fault(od_status* fault) noexcept { od_status_free(orphaned_fault_.exchange(fault)); }
  void synchronize();
  /// For the trace that is being recorded. Null unless the plugin can time its work.
  std::shared_ptr<const DeviceClock> clock(const Stream& stream);
  /// Guards the StreamUses of all its memory.
  ForkSafeMutex& order_mutex() { return order_mutex_; }

 private:
  /// Reads what the plugin says of the device now.
  void read_description();
  StreamRef find_current_stream();
  /// Waits for the work in flight when the process exits.
  static void finish_all() noexcept;

  const Backend& backend_;
  const od_device_info* given_;
  od_device_info info_{};
  /// Its own and then the plugin's. Empty if it has none of its own.
  KernelTable kernels_;
  std::vector<od_device_option> options_;
  std::vector<const od_device_option*> option_pointers_;
  std::map<std::string, std::string> option_values_;
  mutable std::atomic<bool> is_in_use_ = false;
  std::shared_ptr<const DeviceClock> clock_;
  od_streams_extension streams_;
  Device* older_ = nullptr;
  uint32_t fork_depth_ = fork_depth();
  Allocator allocator_{*this};
  DroppedTensors dropped_tensors_{*this};
  ForkSafeMutex order_mutex_;
  ForkSafeMutex streams_mutex_;
  std::atomic<od_status*> orphaned_fault_ = nullptr;
  StreamRef default_stream_;
  std::vector<std::weak_ptr<Stream>> live_streams_;
};

}  // namespace opdock::core
