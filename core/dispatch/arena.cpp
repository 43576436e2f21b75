#include "dispatch/arena.hpp"

#include <map>

namespace opdock::core {
namespace {

/// Best fit among the holes that dead temporaries left, else growth at the end.
class Packer {
 public:
  uint64_t size() const { return size_; }

  uint64_t take(uint64_t bytes) {
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (hole->second >= bytes && (best == holes_.end() || hole->second < best->second))
        best = hole;
    }
    if (best == holes_.end()) return grow(bytes);
    const auto [offset, room] = *best;
    holes_.erase(best);
    if (room > bytes) holes_[offset + bytes] = room - bytes;
    return offset;
  }

  void give_back(uint64_t offset, uint64_t bytes) {
    if (const auto next = holes_.find(offset + bytes); next != holes_.end()) {
      bytes += next->second;
      holes_.erase(next);
    }
    const auto hole = holes_.emplace(offset, bytes).first;
    if (hole == holes_.begin()) return;
    auto& [previous_offset, previous_bytes] = *std::prev(hole);
    if (previous_offset + previous_bytes != offset) return;
    previous_bytes += bytes;
    holes_.erase(hole);
  }

 private:
  uint64_t grow(uint64_t bytes) {
    uint64_t offset = size_;
    if (!holes_.empty() && holes_.rbegin()->first + holes_.rbegin()->second == size_) {
      offset = holes_.rbegin()->first;
      holes_.erase(offset);
    }
    size_ = offset + bytes;
    if (size_ > max_bytes)
      fail(OD_OUT_OF_MEMORY, "the temporaries need over 2^58 bytes; use smaller tensors");
    return offset;
  }

  std::map<uint64_t, uint64_t> holes_;
  uint64_t size_ = 0;
};

uint64_t padded_size(const Buffer& buffer) {
  const uint64_t alignment = buffer.device->info().alignment;
  return (buffer.bytes + alignment - 1) / alignment * alignment;
}

}  // namespace

void place_temporaries(Program& program) {
  std::vector<size_t> uses_left(program.buffers.size());
  for (const Step& step : program.steps) {
    for (const uint32_t index : step.buffers()) ++uses_left[index];
  }
  std::vector<bool> is_placed(program.buffers.size());
  std::map<Device*, Packer> packers;
  for (const Step& step : program.steps) {
    std::vector<uint32_t> temporaries = step.buffers();
    std::erase_if(temporaries, [&](uint32_t index) {
      return program.buffers[index].kind != Buffer::Kind::temporary ||
             program.buffers[index].bytes == 0;
    });
    for (const uint32_t index : temporaries) {
      Buffer& buffer = program.buffers[index];
      if (!is_placed[index]) buffer.offset = packers[buffer.device].take(padded_size(buffer));
      is_placed[index] = true;
    }
    for (const uint32_t index : temporaries) {
      const Buffer& buffer = program.buffers[index];
      if (--uses_left[index] == 0)
        packers[buffer.device].give_back(buffer.offset, padded_size(buffer));
    }
  }
  for (const auto& [device, packer] : packers) program.arenas.push_back({device, packer.size()});
}

}  // namespace opdock::core
