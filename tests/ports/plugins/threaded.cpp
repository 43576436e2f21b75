// A device whose driver has a thread of its own. Once that thread is gone, `synchronize` hangs.
#include <opdock/abi/streams.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <string_view>
#include <thread>

extern "C" {
#include "heap_backend.h"
}

namespace {

std::atomic<bool> is_asked = false;

void wait_until_asked_is(bool wanted) {
  while (is_asked != wanted) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

[[noreturn]] void drive() {
  for (;;) {
    wait_until_asked_is(true);
    is_asked = false;
  }
}

od_status* synchronize(od_device_handle /*device*/, od_stream_handle /*stream*/) {
  is_asked = true;
  wait_until_asked_is(false);
  std::puts("synchronized");
  std::fflush(stdout);
  return nullptr;
}

constexpr auto succeed = [](auto... /*arguments*/) -> od_status* { return nullptr; };
constexpr auto do_nothing = [](auto... /*arguments*/) {};

const od_streams_extension streams{
    .struct_size = sizeof(od_streams_extension),
    .create_stream = succeed,
    .destroy_stream = do_nothing,
    .synchronize = synchronize,
    .record_event = succeed,
    .destroy_event = do_nothing,
    .query_event = [](od_device_handle, od_event_handle, uint32_t* done) -> od_status* {
      *done = 1;
      return nullptr;
    },
    .wait_event = succeed};

}  // namespace

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  std::thread(drive).detach();
  od_plugin& table = heap_backend_open(host)->table;
  table.extension = [](const char* name) -> const void* {
    return std::string_view(name) == OD_EXTENSION_STREAMS ? &streams : nullptr;
  };
  return &table;
}
