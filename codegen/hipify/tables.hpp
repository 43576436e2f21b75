// What the JSON files under tables/ say about CUDA's names and headers.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace opdock::hipify {

struct Version {
  int major = 0;
  int minor = 0;

  /// Reads `MAJOR.MINOR`, and ignores a patch level after it.
  static std::optional<Version> parse(std::string_view text);
  std::string text() const { return std::to_string(major) + "." + std::to_string(minor); }
  auto operator<=>(const Version&) const = default;
};

inline constexpr Version oldest_hip = {5, 2};

struct Mapping {
  /// Empty if HIP has no counterpart.
  std::string hip;
  /// Empty if only the compatibility header has it.
  std::optional<Version> since;
  /// Whether the compatibility header supplies it to older versions.
  bool has_compat = false;
  /// How the meaning differs, if it does.
  std::string caution;
};

struct Tables {
  std::unordered_map<std::string, Mapping> names;
  std::unordered_map<std::string, Mapping> headers;
  /// Those of `cudaDeviceProp`.
  std::unordered_map<std::string, Mapping> fields;

  static Tables built_in();
};

}  // namespace opdock::hipify
