// A queue of work that runs only when forced. See Note [Deferred work].
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace gpusim {

/// May throw a Fault. In a graph it runs many times.
using Work = std::function<void()>;

/// The point in a stream after its first `position` pieces of work. Without a stream, the past.
struct Marker {
  std::weak_ptr<Stream> stream;
  uint64_t position = 0;

  bool is_reached() const;
  void reach() const;
};

struct Capture {
  cudaStreamCaptureMode mode;
  std::thread::id thread;
  std::vector<Work> work;
  bool spoiled = false;
  /// What the log is to say of that work.
  std::string log_lines;
};

struct Stream : std::enable_shared_from_this<Stream> {
  Stream(int owner, bool is_blocking) : device(owner), blocking(is_blocking) {}

  const int device;
  /// Whether it and the default stream wait for each other.
  const bool blocking;
  /// Its handle is dead, but its work is still owed.
  bool destroyed = false;
  std::unique_ptr<Capture> capture;

  /// Queues the work, or adds it to the capture.
  void submit(Work work);
  Marker end();
  /// Runs the oldest piece. A fault stays with the device.
  void step();
  uint64_t steps_done() const { return done_; }
  /// Throws, and spoils the capture, if there is one.
  void forbid_in_capture(const char* call) const;

 private:
  std::deque<Work> queue_;
  uint64_t done_ = 0;
};

}  // namespace gpusim
