// What the stand-ins for NVIDIA's libraries have been asked to do.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <vector>

namespace opdock::test {

struct Record {
  /// In any product or convolution, that of a trial too.
  bool used_tf32 = false;
  /// For each convolution that ran, the place of its engine in cuDNN's ranking.
  std::vector<int64_t> ranks;
  /// A pretended clock, and what a run of an engine adds to it.
  double milliseconds = 0;
  double (*engine_milliseconds)(int64_t rank) = [](int64_t) { return 1.0; };
};

/// Otherwise the stand-ins refuse it.
inline bool may_use_tf32() { return std::getenv("STAND_IN_OPTIONS") != nullptr; }

/// For code outside the stand-ins' library, once that is loaded.
inline Record& loaded_record() {
  return *static_cast<Record*>(
      dlsym(dlopen("libstand-ins.so", RTLD_NOW | RTLD_NOLOAD), "stand_in_record"));
}

}  // namespace opdock::test

extern opdock::test::Record stand_in_record;
