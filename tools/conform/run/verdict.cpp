#include "conform/run/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <opdock/error.hpp>
#include <set>

#include "conform/patterns.hpp"

namespace opdock::conform {

namespace {

void rank_causes(Report& report) {
  std::map<std::string, std::set<std::string>> operators;
  for (const Result& result : report.results) {
    for (const std::string& cause : result.causes) operators[cause].insert(result.op);
  }
  report.causes.assign(operators.begin(), operators.end());
  std::ranges::stable_sort(report.causes, std::greater(),
                           [](const auto& cause) { return cause.second.size(); });
}

}  // namespace

void judge(Report& report, bool can_have_level) {
  rank_causes(report);
  report.is_complete = true;
  std::set<std::string> on_host;
  // The operators that are no views.
  using OnDevice = std::pair<std::string, uint32_t>;
  std::set<OnDevice> computed;
  std::set<OnDevice> with_kernel;
  bool has_failure = false;
  for (const Result& result : report.results) {
    has_failure |= result.outcome == Outcome::failed;
    // A plugin's own operators are its own affair.
    if (result.op.find("::") != std::string::npos) continue;
    if (result.lacks_primitive) on_host.insert(result.op.empty() ? result.id : result.op);
    if (result.op.empty()) continue;
    if (result.route >= OD_ROUTE_DECOMPOSITION || calls_a_kernel(result))
      computed.emplace(result.op, result.device_index);
    if (tries_own_code(result) && result.outcome == Outcome::passed)
      with_kernel.emplace(result.op, result.device_index);
  }
  if (can_have_level && !has_failure) {
    if (on_host.empty()) {
      for (const OnDevice& each : computed) {
        if (!with_kernel.contains(each) && std::ranges::count(report.missing, each.first) == 0)
          report.missing.push_back(each.first);
      }
    } else {
      // A model or a fault's program stands for operators that are mostly listed too.
      std::ranges::copy_if(
          on_host, std::back_inserter(report.missing),
          [](const std::string& name) { return name.find('/') == std::string::npos; });
      if (report.missing.empty()) report.missing.assign(on_host.begin(), on_host.end());
    }
    report.level = !on_host.empty()         ? Level::memory
                   : report.missing.empty() ? Level::native
                                            : Level::primitives;
  }
  report.succeeded = !has_failure && report.level >= report.required;
}

void check_patterns(const std::vector<std::string>& patterns, const std::vector<Result>& results) {
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(results,
                            [&](const Result& result) { return matches(pattern, result.id); }))
      continue;
    throw Error(OD_NOT_FOUND,
                fmt::format("--case '{}' names no case of this plugin and level; ids look like "
                            "add/f32/kernel/layouts, and * stands for any text",
                            pattern));
  }
}

}  // namespace opdock::conform
