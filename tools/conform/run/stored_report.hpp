// The JSON report that --from names: one of the kit's, or of a program with cases of its own.
#pragma once

#include "conform/conform.hpp"

namespace opdock::conform {

/// Reads it, keeps the cases of --case, excuses those of --expect, and judges it again.
Report stored_report(const Options& options);

}  // namespace opdock::conform
