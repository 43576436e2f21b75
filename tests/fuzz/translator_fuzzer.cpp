// A translation keeps each line where it was, and HIP is translated into itself.
#include <algorithm>

#include "fuzzer.hpp"
#include "to_hip.hpp"
#include "to_sim.hpp"

using namespace opdock;
using namespace opdock::hipify;

namespace {

/// Empty after an error.
template <class Translate>
std::optional<std::string> translated(std::string_view text, const Translate& translate) {
  try {
    Source source(text);
    translate(source);
    if (std::ranges::count(source.diagnostics(), Severity::error, &Diagnostic::severity) != 0)
      return std::nullopt;
    std::string result = source.edited_text();
    fuzz::insist(std::ranges::count(result, '\n') == std::ranges::count(text, '\n'),
                 "the lines moved");
    return result;
  } catch (const ScanError&) {
    return std::nullopt;
  }
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Tables tables = Tables::built_in();
  const auto to_hip = [](Source& source) { translate_to_hip(source, tables, {oldest_hip}); };
  const std::string_view text = fuzz::as_text(data, size);
  translated(text, translate_to_sim);
  if (const auto hip = translated(text, to_hip))
    fuzz::insist(translated(*hip, to_hip) == hip, "a second translation changed it");
  return 0;
}
