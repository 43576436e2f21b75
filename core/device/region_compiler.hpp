// A plugin's subgraphs extension, copied and checked. See Note [Immortal state].
#pragma once

#include <opdock/abi/subgraphs.h>

#include <map>
#include <string>
#include <string_view>

namespace opdock::core {

class RegionCompiler {
 public:
  /// A region has no type T, so any will do.
  static constexpr od_dtype type = OD_F32;

  explicit RegionCompiler(const void* extension);
  RegionCompiler(const RegionCompiler&) = delete;
  RegionCompiler& operator=(const RegionCompiler&) = delete;

  const od_subgraphs_extension& table() const { return table_; }
  /// The operator's od_claimable, in the form of a strided kernel without functions; or null.
  const od_kernel* claimable(std::string_view operator_name) const;
  /// The kernel of every `region_call`. Subgraph::compile stands for its `prepare`.
  const od_kernel& kernel() const { return kernel_; }

 private:
  od_subgraphs_extension table_;
  od_kernel kernel_{};
  std::map<std::string, od_kernel, std::less<>> claimables_;
};

}  // namespace opdock::core
