// The devices of the plugin, and their memory.
#pragma once

#include <opdock/plugin.h>

#include <set>
#include <shared_mutex>
#include <string>

#include "runtime/counters.hpp"
#include "runtime/device_scope.hpp"
#include "runtime/errors.hpp"
#include "runtime/pinned.hpp"

namespace opdock::gpu {

/// A Device, with what only the plugin needs. Never destroyed.
struct Card : Device {
  std::string description;
  std::string driver_version;
  /// Why it cannot be used. Such a card is still listed, so that the others keep their numbers.
  std::string problem;
  od_device_info info{};

  /// Numbers and indices would soon use up the few large slots.
  StagingRing small_uploads{256, size_t{4} << 10};
  StagingRing large_uploads{32, size_t{512} << 10};
  DownloadBuffers downloads;
  ErrorWords error_words;
  CounterPool counters;

  /// Captures share it. Waiting for the whole device takes it alone, since CUDA refuses that while
  /// any stream is being captured, and spoils the capture.
  std::shared_mutex captures;

  std::mutex peers_mutex;
  std::set<int> known_peers;
};

inline Card& card_of(od_device_handle handle) {
  return static_cast<Card&>(*static_cast<Device*>(handle));
}

/// The body of a function of the plugin: it gets the card, which is current meanwhile.
template <class Body>
void on_card(od_device_handle handle, Body&& body) {
  Card& card = card_of(handle);
  if (!card.problem.empty()) throw Error(OD_UNSUPPORTED, card.problem);
  const DeviceScope scope(card);
  body(card);
}

template <class Body>
od_status* guard_on_card(od_device_handle handle, Body&& body) noexcept {
  return sdk::guard([&] { on_card(handle, body); });
}

/// For a function that returns no status: a failure is logged.
template <class Body>
void guard_quietly_on_card(od_device_handle handle, Body&& body) noexcept {
  guard_quietly([&] { on_card(handle, body); });
}

/// For all work on the card, which is current, that of other libraries too.
void wait_until_idle(Card& card);

od_status* list_devices(const od_device_info* const** devices, uint32_t* count);
od_status* allocate(od_device_handle device, uint64_t bytes, od_memory* memory);
void deallocate(od_device_handle device, od_memory memory);
od_status* query_free_bytes(od_device_handle device, uint64_t* bytes);

}  // namespace opdock::gpu
