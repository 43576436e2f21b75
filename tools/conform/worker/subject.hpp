// The plugin under test, as a worker has loaded it through the core.
#pragma once

#include <opdock/abi/subgraphs.h>

#include <deque>
#include <opdock/runtime.hpp>
#include <optional>

#include "entries/entries.hpp"

namespace opdock::conform {

struct Entry {
  Operator op;
  const schema::Operator& schema;
};

struct Subject {
  /// Throws a Failure if the plugin does not load.
  Subject(const std::string& name, uint32_t device_index, uint32_t workers = 1);

  /// Whether each worker could take this much of the device, and leave it half.
  bool can_spare(uint64_t bytes) const;

  /// Null if the plugin lacks it.
  const void* extension(const char* name) const {
    return table.extension != nullptr ? table.extension(name) : nullptr;
  }
  const Entry* find(std::string_view operator_name) const;
  /// Whether the subgraphs extension lists the operator for this dtype.
  bool can_claim(std::string_view operator_name, DType dtype) const;

  od_plugin table{};
  std::optional<od_streams_extension> streams;
  std::vector<od_kernel> kernels;
  std::vector<od_claimable> claimables;
  /// False for a plugin that brings operators only. They are then tried on the host.
  bool has_device = false;
  Device device;
  /// The plugin's other devices.
  std::vector<Device> siblings;
  Device reference;
  /// Every operator, the plugin's own included.
  std::deque<Entry> entries;

 private:
  uint64_t workers_;
};

}  // namespace opdock::conform
