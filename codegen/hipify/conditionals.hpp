// Which parts of a source the preprocessor keeps when it compiles for AMD.
#pragma once

#include <cstdint>
#include <map>

#include "source.hpp"

namespace opdock::hipify {

/// What CUDART_VERSION and CUDA_VERSION become, as the tables say, where their value is read.
inline constexpr int64_t translated_cuda_version = 11020;

struct Macro {
  bool is_defined = true;
  /// What a condition reads for it, if that is known.
  std::optional<int64_t> value = 1;
};

inline constexpr Macro undefined_macro = {.is_defined = false, .value = 0};

using Macros = std::map<std::string, Macro>;

/// What hipcc defines, and what only nvcc and its headers do.
Macros platform_macros();

enum class Compiled { never, maybe, always };

/// For each token, whether hipcc compiles it, for the host or for the device. A condition may go
/// either way if it reads a macro that neither `macros` nor the source itself settles.
std::vector<Compiled> find_compiled_tokens(const Source& source, const Macros& macros);

}  // namespace opdock::hipify
