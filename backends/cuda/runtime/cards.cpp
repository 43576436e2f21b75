#include "runtime/cards.hpp"

#include <algorithm>
#include <deque>
#include <limits>

#include "runtime/errors.hpp"
#include "runtime/options.hpp"
#include "runtime/platform.hpp"

namespace opdock::gpu {
namespace {

/// What the runtime promises of every allocation.
constexpr uint64_t alignment = 256;

struct Cards {
  std::deque<Card> cards;
  std::vector<const od_device_info*> infos;
};

// Selects nothing, since a context costs a card time and memory even if it is never used.
void describe(Card& card, int ordinal) {
  cudaDeviceProp found{};
  check(cudaGetDeviceProperties(&found, ordinal), "asking for a device's properties");
  static_cast<Device&>(card) = {
      .ordinal = ordinal,
      .warp_width = found.warpSize,
      .multiprocessors = found.multiProcessorCount,
      .max_threads_per_block = found.maxThreadsPerBlock,
      .max_threads_per_multiprocessor = found.maxThreadsPerMultiProcessor};
  card.problem = platform::missing_code(found);
  card.description = found.name + std::string(card.problem.empty() ? "" : " (no code for it)");
  card.driver_version = platform::driver_version();
  const platform::Identity identity = platform::identity();
  card.info = {
      .struct_size = sizeof(od_device_info),
      .device_class = identity.device_class,
      .flags = 0,
      .priority = card.problem.empty() ? identity.priority : std::numeric_limits<int32_t>::min(),
      .handle = static_cast<Device*>(&card),
      .description = card.description.c_str(),
      .driver_version = card.driver_version.c_str(),
      .alignment = alignment,
      .max_allocation = found.totalGlobalMem,
      .total_memory = found.totalGlobalMem};
  if (identity.has_library_options) {
    card.info.options = library_options().data();
    card.info.option_count = static_cast<uint32_t>(library_options().size());
  }
}

}  // namespace

void wait_until_idle(Card& card) {
  const std::lock_guard lock(card.captures);
  check(cudaDeviceSynchronize(), "waiting for the device");
}

od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  return sdk::guard([&] {
    // Never destroyed, since the host may use it while the process exits.
    static Cards* const all = new Cards;
    for (int ordinal = 0, total = platform::count_devices(); ordinal < total; ++ordinal) {
      describe(all->cards.emplace_back(), ordinal);
      all->infos.push_back(&all->cards.back().info);
    }
    const auto is_usable = [](const Card& card) { return card.problem.empty(); };
    if (std::none_of(all->cards.begin(), all->cards.end(), is_usable))
      throw Error(OD_UNSUPPORTED, all->cards.at(0).problem);
    *devices = all->infos.data();
    *count = static_cast<uint32_t>(all->infos.size());
  });
}

od_status* allocate(od_device_handle device, uint64_t bytes, od_memory* memory) {
  return guard_on_card(device, [&](Card&) { check(cudaMalloc(memory, bytes), "allocating"); });
}

void deallocate(od_device_handle device, od_memory memory) {
  guard_quietly_on_card(device, [&](Card&) { check(cudaFree(memory), "freeing memory"); });
}

od_status* query_free_bytes(od_device_handle device, uint64_t* bytes) {
  return guard_on_card(device, [&](Card&) {
    size_t available = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&available, &total), "asking for the free memory");
    *bytes = available;
  });
}

}  // namespace opdock::gpu
