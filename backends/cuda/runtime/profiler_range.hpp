// Names a kernel's launches for the vendor's profiler, until the scope ends.
#pragma once

namespace opdock::gpu {

class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name) { begin(name); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { end(); }

 private:
  static void begin(const char* name);
  static void end();
};

}  // namespace opdock::gpu
