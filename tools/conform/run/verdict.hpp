// From results to a level.
#pragma once

#include "conform/result.hpp"

namespace opdock::conform {

/// Completes the report with its level, which is that of its weakest device. A level needs every
/// case of a plugin with a device.
void judge(Report& report, bool can_have_level);

/// Refuses a pattern of --case that names none of the results, which would else pass.
void check_patterns(const std::vector<std::string>& patterns, const std::vector<Result>& results);

}  // namespace opdock::conform
