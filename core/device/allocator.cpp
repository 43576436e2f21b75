#include "device/allocator.hpp"

#include <bit>

#include "device/device.hpp"

namespace opdock::core {
namespace {

/// Classes 0, 1, 2, 3, 4, 5, ... hold 256, 320, 384, 448, 512, 640, ... bytes.
constexpr uint64_t size_of_class(size_t size_class) {
  return (4 + size_class % 4) << (6 + size_class / 4);
}

constexpr size_t class_of_size(uint64_t bytes) {
  if (bytes <= size_of_class(0)) return 0;
  const auto shift = static_cast<size_t>(std::bit_width(bytes - 1)) - 3;
  return 4 * (shift - 6) + ((bytes - 1) >> shift) - 3;
}

constexpr size_t small_classes = class_of_size(uint64_t{16} * 1024) + 1;

/// The cache may hold as much as was ever in use at once, or else an allowance. That starts small,
/// which suits sizes that never return, and grows by each trimmed block that is asked for again.
constexpr uint64_t first_allowance = uint64_t{4} << 20;
constexpr uint64_t largest_allowance = uint64_t{32} << 20;

}  // namespace

struct Allocator::ThreadCache {
  struct Shelf {
    size_t count = 0;
    std::array<od_memory, 4> blocks{};
  };
  struct Rack {
    Allocator* owner = nullptr;
    std::array<Shelf, small_classes> shelves;
  };
  std::array<Rack, 4> racks;

  static Shelf* shelf(Allocator& allocator, size_t size_class) {
    if (size_class >= small_classes || allocator.device_.has_streams()) return nullptr;
    ThreadCache* mine = per_thread<ThreadCache>();
    if (mine == nullptr) return nullptr;
    for (Rack& rack : mine->racks) {
      if (rack.owner == nullptr) rack.owner = &allocator;
      if (rack.owner == &allocator) return &rack.shelves[size_class];
    }
    return nullptr;
  }

  void flush() {
    for (Rack& rack : racks) {
      for (size_t size_class = 0; size_class < small_classes; ++size_class) {
        Shelf& shelf = rack.shelves[size_class];
        while (shelf.count > 0) rack.owner->cache(size_class, shelf.blocks[--shelf.count], {});
      }
    }
  }

  ~ThreadCache() { flush(); }
};

uint64_t Allocator::block_size(size_t size_class) const {
  return std::min(size_of_class(size_class), device_.info().max_allocation);
}

uint64_t Allocator::rounded(uint64_t bytes) const {
  return bytes == 0 ? 0 : std::max(bytes, block_size(class_of_size(bytes)));
}

uint64_t Allocator::cached_bytes() const {
  const std::lock_guard lock(mutex_);
  return cached_bytes_;
}

uint64_t Allocator::exact_bytes() const {
  const std::lock_guard lock(mutex_);
  const uint64_t reserved = reserved_bytes_;
  return reserved - std::min(reserved, pooled_bytes_);
}

void Allocator::check_size(uint64_t bytes) const {
  if (bytes > device_.info().max_allocation) {
    fail(OD_OUT_OF_MEMORY,
         "{}: {} bytes are more than its largest allocation, {}; use smaller tensors",
         device_.name(), bytes, device_.info().max_allocation);
  }
}

od_memory Allocator::allocate_exact(uint64_t bytes) {
  check_size(bytes);
  return allocate_new(bytes, bytes);
}

od_memory Allocator::allocate(uint64_t bytes, const StreamRef& stream) {
  check_size(bytes);
  const size_t size_class = class_of_size(bytes);
  ThreadCache::Shelf* shelf = ThreadCache::shelf(*this, size_class);
  if (shelf != nullptr && shelf->count > 0) return shelf->blocks[--shelf->count];
  od_memory memory = nullptr;
  if (take_cached(size_class, stream, memory)) return memory;
  trim();
  memory = allocate_new(block_size(size_class), bytes);
  const std::lock_guard lock(mutex_);
  pooled_bytes_ += block_size(size_class);
  if (std::exchange(was_trimmed_[size_class], false)) missed_bytes_ += block_size(size_class);
  most_bytes_in_use_ = std::max(most_bytes_in_use_, pooled_bytes_ - cached_bytes_);
  return memory;
}

void Allocator::trim() {
  const auto first_turn = [](const std::vector<Block>& blocks) {
    return blocks.empty() ? UINT64_MAX : blocks.front().turn;
  };
  for (;;) {
    std::unique_lock lock(mutex_);
    const uint64_t allowance = std::min(first_allowance + missed_bytes_, largest_allowance);
    if (cached_bytes_ <= std::max(allowance, most_bytes_in_use_)) return;
    const auto oldest = std::ranges::min_element(cached_, {}, first_turn);
    const auto size_class = static_cast<size_t>(oldest - cached_.begin());
    const uint64_t bytes = block_size(size_class);
    was_trimmed_[size_class] = true;
    const Block block = std::move(oldest->front());
    oldest->erase(oldest->begin());
    cached_bytes_ -= bytes;
    pooled_bytes_ -= bytes;
    lock.unlock();
    for (const Use& use : block.uses) use.stream->drain();
    free_exact(block.memory, bytes);
  }
}

bool Allocator::take_cached(size_t size_class, const StreamRef& stream, od_memory& memory) {
  const auto is_over = [&](Use& use) {
    if (use.stream == stream) return true;
    if (!use.finished) use.finished = std::make_unique<Event>(*use.stream);
    return use.finished->is_done();
  };
  const std::lock_guard lock(mutex_);
  std::vector<Block>& blocks = cached_[size_class];
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    if (!std::ranges::all_of(block->uses, is_over)) continue;
    memory = block->memory;
    blocks.erase(std::next(block).base());
    cached_bytes_ -= block_size(size_class);
    return true;
  }
  return false;
}

od_memory Allocator::allocate_new(uint64_t block_bytes, uint64_t bytes) {
  for (bool cache_is_empty = false;; cache_is_empty = true) {
    try {
      od_memory memory = nullptr;
      ++allocations_;
      device_.call(device_.table().allocate, block_bytes, &memory);
      reserved_bytes_ += block_bytes;
      return memory;
    } catch (const Error& error) {
      if (error.code() != OD_OUT_OF_MEMORY) throw;
      if (cache_is_empty) {
        fail(OD_OUT_OF_MEMORY,
             "{}; out of memory for {} bytes with {} in use: release tensors or use smaller ones",
             error.what(), bytes, reserved_bytes());
      }
    }
    device_.dropped_tensors().release_exports();
    release_cache();
  }
}

void Allocator::free(od_memory memory, uint64_t bytes, const StreamUses& uses) noexcept {
  const size_t size_class = class_of_size(bytes);
  ThreadCache::Shelf* shelf = ThreadCache::shelf(*this, size_class);
  if (shelf != nullptr && shelf->count < shelf->blocks.size()) {
    shelf->blocks[shelf->count++] = memory;
  } else {
    cache(size_class, memory, uses);
  }
}

void Allocator::cache(size_t size_class, od_memory memory, const StreamUses& uses) noexcept {
  try {
    Block block{memory, {}};
    for (StreamRef& stream : uses.all()) block.uses.push_back({std::move(stream), nullptr});
    const std::lock_guard lock(mutex_);
    block.turn = turns_++;
    cached_[size_class].push_back(std::move(block));
    cached_bytes_ += block_size(size_class);
  } catch (const std::exception&) {
    uses.drain();
    free_exact(memory, block_size(size_class));
    const std::lock_guard lock(mutex_);
    pooled_bytes_ -= block_size(size_class);
  }
}

void Allocator::free_exact(od_memory memory, uint64_t bytes) noexcept {
  if (device_.can_clean_up()) device_.table().free(device_.info().handle, memory);
  reserved_bytes_ -= bytes;
}

void Allocator::release_cache() {
  if (ThreadCache* mine = per_thread<ThreadCache>()) mine->flush();
  std::array<std::vector<Block>, class_count> released;
  {
    const std::lock_guard lock(mutex_);
    released.swap(cached_);
    pooled_bytes_ -= std::exchange(cached_bytes_, 0);
    most_bytes_in_use_ = pooled_bytes_;
    was_trimmed_ = {};
    missed_bytes_ = 0;
  }
  for (size_t size_class = 0; size_class < class_count; ++size_class) {
    for (const Block& block : released[size_class]) {
      for (const Use& use : block.uses) use.stream->drain();
      free_exact(block.memory, block_size(size_class));
    }
  }
}

}  // namespace opdock::core
