// What only the NVIDIA build has: its reasons for having no device, its way of selecting one, and
// its ranges for profilers.
#include <cuda.h>
#include <doctest/doctest.h>
#include <opdock/runtime.h>

#include "nvidia/diagnosis.hpp"
#include "runtime/device_scope.hpp"
#include "runtime/profiler_range.hpp"

extern "C" const char* seen_ranges();

namespace {

using doctest::Contains;
using doctest::String;
using namespace opdock::gpu;

const od_host host{.struct_size = sizeof(od_host), .make_status = od_status_create};

/// Stand for the primary contexts of two cards, and for one that the application made.
char contexts[3];
int selections = 0;

CUcontext context(int index) { return reinterpret_cast<CUcontext>(&contexts[index]); }

CUcontext current() {
  CUcontext found = nullptr;
  cuCtxGetCurrent(&found);
  return found;
}

String missing_code(const char* architectures, int major, int minor) {
  return nvidia::explain_missing_code(architectures, "Card", major, minor).c_str();
}

}  // namespace

cudaError_t cudaSetDevice(int device) {
  ++selections;
  return static_cast<cudaError_t>(cuCtxSetCurrent(context(device)));
}

TEST_CASE("the caller's context comes back, and no other card is started") {
  opdock::sdk::host = &host;
  const Device second{.ordinal = 1};
  for (CUcontext found : {CUcontext{}, context(0), context(1), context(2)}) {
    cuCtxSetCurrent(found);
    selections = 0;
    {
      const DeviceScope scope(second);
      CHECK(current() == context(1));
    }
    CHECK(current() == found);
    CHECK(selections == (found == context(1) ? 0 : 1));
  }
}

TEST_CASE("a thread that only uses the first card selects it once") {
  static const Device first{.ordinal = 0};
  cuCtxSetCurrent(nullptr);
  selections = 0;
  for (int i = 0; i < 3; ++i) const DeviceScope scope(first);
  CHECK(selections == 1);
}

TEST_CASE("machine code serves later cards of its generation, and PTX all later ones") {
  CHECK(missing_code("80-real,90", 8, 6) == "");
  CHECK(missing_code("80-real,90", 12, 0) == "");
  CHECK(missing_code("90a", 9, 0) == "");
  CHECK(missing_code("native", 7, 5) == "");
  CHECK(missing_code("86-real", 8, 0) != "");
  CHECK(missing_code("90-real", 10, 0) != "");
  CHECK(missing_code("90a", 10, 0) != "");
  CHECK(missing_code("100f", 12, 0) != "");
  CHECK(missing_code("80-real,90", 7, 5) ==
        "Card is sm_75, but this plugin was built for 80-real,90; build it with "
        "-DCMAKE_CUDA_ARCHITECTURES=75");
}

TEST_CASE("each way of having no device has its own cure") {
  const auto reason = [](cudaError_t error, int driver) {
    return String(nvidia::explain_no_devices(error, "words", driver, 13000).c_str());
  };
  CHECK(reason(cudaErrorInsufficientDriver, 0) == Contains("install the NVIDIA driver"));
  CHECK(reason(cudaErrorInsufficientDriver, 12040) ==
        Contains("CUDA 12.4, but this plugin was built with 13.0"));
  CHECK(reason(cudaErrorNoDevice, 13000) == Contains("CUDA_VISIBLE_DEVICES"));
  CHECK(reason(cudaErrorStubLibrary, 0) == Contains("stub"));
  CHECK(reason(cudaErrorSystemDriverMismatch, 13000) == Contains("words"));
}

TEST_CASE("a profiler that NVTX has loaded sees each range begin and end") {
  for (const char* name : {"conv", "relu"}) {
    const ProfilerRange range(name);
  }
  CHECK(String(seen_ranges()) == "conv()relu()");
}
