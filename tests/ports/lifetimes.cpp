// An application whose threads, or whose process, end in the way that its argument names.
#ifdef _WIN32
// First, as in most programs there: its macros must not break the headers.
#include <windows.h>
#endif

#include <cstdio>
#include <opdock/onnx.hpp>
#include <opdock/opdock.hpp>
#include <thread>

OD_IMPORT void keep_until_the_end(od_device* raw);

namespace {

using namespace opdock;

/// Prints how often the device was asked for memory for the first thread, and for fifty more.
void end_threads() {
  const Device device("reference");
  const auto run_a_thread = [&] {
    std::thread([&] { zeros({8}, DType::f32, device) + 1; }).join();
    return static_cast<int>(device.memory_usage().allocations);
  };
  const int first = run_a_thread();
  int last = first;
  for (int i = 0; i < 50; ++i) last = run_a_thread();
  std::printf("%d %d\n", first, last - first);
}

void end_process([[maybe_unused]] std::string_view way) {
  keep_until_the_end(Device("threaded").raw());
  std::puts("leaving");
  std::fflush(stdout);
#ifdef _WIN32
  if (way == "ExitProcess") ExitProcess(0);
#endif
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::string_view way = argc > 1 ? argv[1] : "";
    way == "threads" ? end_threads() : end_process(way);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
