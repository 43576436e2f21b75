// Note [Derived constants]
// In a plan, a call whose inputs are all constants adds no step. Its result is a storage without
// memory, which holds the call instead, and whose name spells out the call and its sources. So each
// plan arrives at the same name, finds the copy that an earlier one filed under it, and computes
// nothing. Otherwise the call is made when the program is finished, and what only serves as the
// source of another constant, of a packed copy or of an upload is freed at once.
#pragma once

#include <vector>

#include "calls/call.hpp"
#include "dispatch/constant_record.hpp"

namespace opdock::core {

struct Derivation {
  struct Input {
    uint32_t arg = 0;
    Layout layout;
    /// Without a storage for a number.
    ConstantPart part;
    od_value number{};
  };

  /// Null for an aligned copy of the bytes of the one input.
  const Operator* op = nullptr;
  decltype(Call::attributes) attributes;
  std::vector<Input> inputs;
  /// Dense, if there is an operator.
  Layout layout;
  /// Set by `derive`.
  ConstantName name;
};

/// Stands for the result, to be computed on `device`. Null if the name grows too long.
StorageRef derive(Derivation derivation, Device& device);

/// Large sizes bypass the allocator's rounding and cache.
StorageRef allocate_constant(Device& device, uint64_t bytes);

/// Gives constants memory. It reuses its temporary blocks, so give it the largest constants first.
class ConstantMaker {
 public:
  explicit ConstantMaker(uint32_t threads) : threads_(threads) {}

  /// Fills `target` from its start.
  void write(const ConstantPart& part, const StorageRef& target);
  /// The part itself, if its memory is of `device`; else a temporary copy there.
  ConstantPart fetch(const ConstantPart& part, Device& device);
  /// For what `fetch` gave, once it has been read.
  void put_away(const ConstantPart& part);
  /// Call last. Reading a mapped file brings the pages nearby back, also those that were put away.
  void put_all_away_again() const;

 private:
  void compute(const Derivation& derivation, const StorageRef& target);
  StorageRef temporary(Device& device, uint64_t bytes);

  uint32_t threads_;
  std::vector<StorageRef> temporaries_;
  std::vector<ConstantPart> mapped_parts_;
};

}  // namespace opdock::core
