// A library convolves only if x and the weight have one format, but a model's weights have their
// channels first however its images lie. So the library is shown a copy in the format of x.
#pragma once

#include <opdock/generated/args/window.hpp>
#include <opdock/sdk/kernel.hpp>
#include <optional>
#include <string>

namespace opdock::gpu {

/// The copy of a constant weight is packed once. Any other is made in the workspace, in each run.
class ReformattedWeight {
 public:
  /// Nothing if the weight has the format of x, or if x has none.
  static std::optional<ReformattedWeight> if_needed(const sdk::ConvArgs& args);

  /// What the library is to see in its `prepare`.
  od_operand described(sdk::Operand weight) const;
  /// Asks for the copy's memory, once the library has accepted and has asked for its own.
  void reserve(sdk::Operand weight, od_preparation& answer);
  /// What the library is to see in a run. Queues the copy, unless that was packed.
  od_operand made_for(const sdk::ConvArgs& args) const;

  void pack(const sdk::Invocation& call) const;
  void unpack(const sdk::Invocation& call) const;

 private:
  ReformattedWeight(Ints shape, bool channels_last);

  /// The copy, in the memory of `place`.
  od_operand described_in(sdk::Operand weight, sdk::Operand place) const;

  std::vector<int64_t> strides_;
  std::string format_;
  uint64_t workspace_offset_ = 0;
};

}  // namespace opdock::gpu
