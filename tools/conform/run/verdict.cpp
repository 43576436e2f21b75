#include "conform/run/verdict.hpp"

#include <algorithm>
#include <set>

namespace opdock::conform {

void judge(Report& report, bool can_have_level) {
  std::set<std::string> on_host;
  // The operators that are no views.
  std::set<std::string> computed;
  std::set<std::string> with_kernel;
  bool has_failure = false;
  for (const Result& result : report.results) {
    has_failure |= result.outcome == Outcome::failed;
    // A plugin's own operators are its own affair.
    if (result.op.find("::") != std::string::npos) continue;
    if (result.lacks_primitive) on_host.insert(result.op.empty() ? result.id : result.op);
    if (result.op.empty()) continue;
    if (result.route >= OD_ROUTE_DECOMPOSITION || calls_a_kernel(result))
      computed.insert(result.op);
    if (tries_own_code(result) && result.outcome == Outcome::passed) with_kernel.insert(result.op);
  }
  if (can_have_level && !has_failure) {
    if (on_host.empty()) {
      std::ranges::set_difference(computed, with_kernel, std::back_inserter(report.missing));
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

}  // namespace opdock::conform
