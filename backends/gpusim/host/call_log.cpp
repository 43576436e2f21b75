#include "host/call_log.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>

#include "device/fault.hpp"

namespace gpusim {
namespace {

/// The variable is read each time, so that a program can log just one of its steps.
template <class... Parts>
void append_to_log(const Parts&... parts) {
  const char* path = std::getenv("OPDOCK_GPUSIM_LOG");
  if (path == nullptr || *path == 0) return;
  std::ofstream file(path, std::ios::app);
  if (!(file << ... << parts).flush()) {
    throw Fault{cudaErrorInvalidValue,
                fmt::format("OPDOCK_GPUSIM_LOG is '{}', which cannot be written; name a file in a "
                            "folder that exists, or unset it",
                            path)};
  }
}

}  // namespace

void log_work(Stream& stream, std::string_view kind, std::string_view detail) {
  if (stream.capture == nullptr) return append_to_log(kind, " ", detail, "\n");
  stream.capture->log_lines += fmt::format("  {} {}\n", kind, detail);
}

void log_graph(std::string_view lines) { append_to_log("graph\n", lines); }

void log_wait(std::string_view call) { append_to_log("wait ", call, "\n"); }

}  // namespace gpusim
