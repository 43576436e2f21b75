// A plugin's subgraphs extension, copied and checked. See Note [Immortal state].
#pragma once

#include <opdock/abi/subgraphs.h>

#include <map>
#include <string>
#include <vector>

#include "dispatch/call.hpp"

namespace opdock::core {

class RegionCompiler {
 public:
  explicit RegionCompiler(const void* extension);
  RegionCompiler(const RegionCompiler&) = delete;
  RegionCompiler& operator=(const RegionCompiler&) = delete;

  const od_subgraphs_extension& table() const { return table_; }
  /// The operator's od_claimable, in the form of a strided kernel without functions; or null.
  const od_kernel* claimable(const Operator& op) const;
  /// The kernel of every `region_call`. Subgraph::compile stands for its `prepare`.
  const od_kernel& kernel() const { return kernel_; }

 private:
  od_subgraphs_extension table_;
  od_kernel kernel_{};
  std::map<std::string, od_kernel, std::less<>> claimables_;
};

/// A call of the operator "region", which is in no registry. It has no operands yet.
Call region_call(const Subgraph& region);

}  // namespace opdock::core
