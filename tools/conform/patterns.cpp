#include "conform/patterns.hpp"

#include <string_view>

namespace opdock::conform {
namespace {

bool is_in_set(std::string_view set, char letter) {
  const bool is_negated = set.starts_with('!');
  for (size_t i = is_negated ? 1 : 0; i < set.size(); ++i) {
    const char first = set[i];
    if (i + 2 < set.size() && set[i + 1] == '-') i += 2;
    if (first <= letter && letter <= set[i]) return !is_negated;
  }
  return is_negated;
}

/// The length of the pattern's first piece, if that stands for `letter`; else 0.
size_t piece_for(std::string_view pattern, char letter) {
  if (pattern.empty()) return 0;
  const size_t end = pattern[0] == '[' ? pattern.find(']', 2) : std::string_view::npos;
  if (end != std::string_view::npos)
    return is_in_set(pattern.substr(1, end - 1), letter) ? end + 1 : 0;
  return pattern[0] == '?' || pattern[0] == letter ? 1 : 0;
}

bool matches_whole(std::string_view pattern, std::string_view text) {
  // After a mismatch only the latest star needs to take more.
  std::string_view after_star;
  std::string_view not_taken;
  while (!text.empty()) {
    if (pattern.starts_with('*')) {
      after_star = pattern = pattern.substr(1);
      not_taken = text;
    } else if (const size_t length = piece_for(pattern, text[0])) {
      pattern.remove_prefix(length);
      text.remove_prefix(1);
    } else if (!not_taken.empty()) {
      pattern = after_star;
      text = not_taken = not_taken.substr(1);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace

bool matches(const std::string& pattern, const std::string& id) {
  return pattern == id || matches_whole(pattern, id) ||
         matches_whole(pattern + (pattern.ends_with('/') ? "*" : "/*"), id);
}

}  // namespace opdock::conform
