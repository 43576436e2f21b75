#include "launches.hpp"

namespace opdock::hipify {
namespace {

std::optional<int> find_close(const Source& source, int open) {
  for (int at = open + 3; at < source.size(); ++at) {
    if (!source.are_together(open, at)) continue;
    if (source.is_any(at, {";", ")", "]", "}"})) break;
    if (source.is_any(at, {"(", "[", "{"})) at = source.partner(at).value_or(source.size());
    // Template arguments end in `>` too: the launch takes the last three, if a call can follow.
    const bool ends_macro = !source.are_together(at, at + 3);
    if (source.spells(at, ">>>") &&
        (ends_macro || source.is(at + 3, "(") || source.is_name(at + 3))) {
      return at;
    }
  }
  return std::nullopt;
}

std::optional<int> start_of_template_arguments(const Source& source, int close) {
  int depth = 0;
  for (int at = close; source.are_together(close, at) && !source.is(at, ";"); --at) {
    if (source.is_any(at, {")", "]", "}"})) at = source.partner(at).value_or(-1);
    if (source.is(at, ">") && !source.spells(at - 1, "->")) ++depth;
    if (source.spells(at - 1, "<<")) {
      --at;
    } else if (source.is(at, "<") && !source.is(at + 1, "=") && --depth == 0) {
      return at;
    }
  }
  return std::nullopt;
}

/// Whether the token before `at` can end the operand of a call, a subscript or a `::` at `at`.
bool follows_operand(const Source& source, int at) {
  if (!source.are_together(at - 1, at) || source.is_macro_being_defined(at - 1)) return false;
  if (source.is_any(at - 1, {"if", "else", "do", "for", "while", "return", "constexpr"}))
    return false;
  return source.is_name(at - 1) || source.is_any(at - 1, {">", "]"}) ||
         (source.is(at - 1, ")") && source.is(at, "["));
}

/// The brace that ends the function whose declaration `start` lies in, if it has a body. The
/// branches of an #if may each open the same brace, so each starts from the depth at the #if.
std::optional<int> end_of_body(const Source& source, int start) {
  int depth = 0;
  std::vector<int> depths_at_if;
  for (int at = start; at < source.size(); ++at) {
    if (source[at].directive == at) {
      if (source.is_any(at + 1, {"if", "ifdef", "ifndef"})) depths_at_if.push_back(depth);
      if (!source.is_any(at + 1, {"else", "elif", "endif"})) continue;
      if (depths_at_if.empty()) break;
      if (source.is(at + 1, "endif")) {
        depths_at_if.pop_back();
      } else {
        depth = depths_at_if.back();
      }
    }
    if (source[at].directive >= 0) continue;
    if (depth == 0 && source.is(at, ";")) break;
    if (source.is(at, "{")) ++depth;
    if (source.is(at, "}") && --depth <= 0) return at;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Launch> find_launches(Source& source, const std::vector<bool>& is_compiled) {
  std::vector<Launch> launches;
  for (int at = 0; at < source.size(); ++at) {
    if (!source.spells(at, "<<<") || source.is(at - 1, "operator")) continue;
    if (const std::optional<int> close = find_close(source, at)) {
      launches.push_back({at, *close});
    } else if (is_compiled[at]) {
      source.report(Severity::error, at, "this <<< has no >>>; write kernel<<<grid, block>>>(...)");
    }
    at += 2;
  }
  return launches;
}

std::vector<Launch> find_device_launches(const Source& source,
                                         const std::vector<Launch>& launches) {
  std::vector<Launch> found;
  for (int at = 0; at < source.size() && !launches.empty(); ++at) {
    if (!source.is_any(at, {"__global__", "__device__"}) || source[at].directive >= 0) continue;
    if (source.is(at - 1, "__host__") || source.is(at + 1, "__host__")) continue;
    const int end = end_of_body(source, at).value_or(at);
    for (const Launch& launch : launches) {
      if (launch.open > at && launch.open < end) found.push_back(launch);
    }
    at = end;
  }
  return found;
}

std::optional<int> find_kernel(const Source& source, const Launch& launch) {
  for (int start = launch.open; source.are_together(start - 1, start);) {
    const int last = start - 1;
    if (source.is_any(last, {">", ")", "]"})) {
      const std::optional<int> open =
          source.is(last, ">") ? start_of_template_arguments(source, last) : source.partner(last);
      if (!open) break;
      start = *open;
      if (follows_operand(source, start)) continue;
      const bool holds_macro_parameters =
          source.is_macro_being_defined(start - 1) && source[start - 1].end == source[start].begin;
      if (holds_macro_parameters) break;
      return start;
    }
    if (!source.is_name(last) || source.is_macro_being_defined(last)) break;
    start = source.is(last - 1, "template") ? last - 1 : last;
    if (source.spells(start - 2, "::")) {
      start -= 2;
      if (!follows_operand(source, start)) return start;
    } else if (source.spells(start - 2, "->") || source.spells(start - 2, "##")) {
      start -= 2;
    } else if (source.is(start - 1, ".")) {
      start -= 1;
    } else {
      return start;
    }
  }
  return std::nullopt;
}

}  // namespace opdock::hipify
