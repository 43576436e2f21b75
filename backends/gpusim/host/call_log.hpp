// The file that OPDOCK_GPUSIM_LOG names. It has a line for each thing that costs a real GPU's host
// time, so that launches and waits can be counted. Callers hold the machine's lock.
#pragma once

#include <string_view>

#include "host/stream.hpp"

namespace gpusim {

/// During a capture the line is kept for the graph instead.
void log_work(Stream& stream, std::string_view kind, std::string_view detail);
/// `lines` are those of its capture.
void log_graph(std::string_view lines);
void log_wait(std::string_view call);

}  // namespace gpusim
