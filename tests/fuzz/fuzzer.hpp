// What the fuzzers share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <opdock/error.hpp>
#include <string>
#include <string_view>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace opdock::fuzz {

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// A finding, unless it holds.
inline void insist(bool holds, std::string_view property) {
  if (holds) return;
  std::fprintf(stderr, "finding: %s\n", std::string(property).c_str());
  std::abort();
}

/// Whether `body` succeeds. Bad input may be refused, but is never called a bug.
template <class Body>
bool succeeds(const Body& body) {
  try {
    body();
    return true;
  } catch (const Error& error) {
    insist(error.code() != OD_INTERNAL && error.code() != OD_DECLINED, error.what());
    insist(*error.what() != 0, "a refusal has no message");
    return false;
  }
}

/// Writes a file in a folder that goes with the process, and gives its path.
std::string scratch_file(const std::string& name, std::string_view content);

}  // namespace opdock::fuzz
