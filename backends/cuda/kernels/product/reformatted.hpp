// Copies of a convolution's operands, which a library is shown in their place. It convolves only if
// x and the weight have one format, but a model's weights have their channels first however its
// images lie. And its tensor cores want the channels last.
#pragma once

#include <opdock/sdk/kernel.hpp>
#include <optional>
#include <string>

namespace opdock::gpu {

/// The copy of a constant weight is packed once. Any other is made in the workspace, in each run.
class Reformatted {
 public:
  /// Nothing if the weight has the format of x, or if x has none.
  static std::optional<Reformatted> weight_for(sdk::Operand x, sdk::Operand weight);
  /// A copy of x with its channels last. Nothing if it has them so.
  static std::optional<Reformatted> channels_last(sdk::Operand x);

  /// What the library is to see in its `prepare`.
  od_operand described(sdk::Operand original) const;
  /// Asks for the copy's memory, once the library has accepted and has asked for its own.
  void reserve(sdk::Operand original, od_preparation& answer);
  /// What the library is to see in a run. Queues the copy, unless that was packed.
  od_operand made_for(const sdk::Invocation& call, sdk::Operand original) const;

  void pack(const sdk::Invocation& call) const;
  void unpack(const sdk::Invocation& call) const;

 private:
  Reformatted(Ints shape, bool channels_last);

  /// The copy, in the memory of `place`.
  od_operand described_in(sdk::Operand original, sdk::Operand place) const;

  std::vector<int64_t> strides_;
  std::string format_;
  bool may_be_packed_ = true;
  uint64_t workspace_offset_ = 0;
};

}  // namespace opdock::gpu
