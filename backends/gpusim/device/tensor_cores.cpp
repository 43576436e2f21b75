// The lanes put their parts of a matrix together, and the last to come computes the result. They
// meet, and each take what is theirs. A warp runs until it meets another, so all can use the same
// matrices. See Note [Scheduling].
#include <fmt/format.h>

#include <cstring>
#include <gpusim/tensor_cores.hpp>

#include "device/block.hpp"
#include "device/fault.hpp"

namespace gpusim {
namespace {

constexpr LaneMask all_32_lanes = 0xffffffff;

/// The others have then all taken their parts of the previous result.
bool is_last_lane() { return (block.warp->waiting | LaneMask{1} << block.lane) == all_32_lanes; }

void meet_all_32_lanes(const Site& site) {
  if (block.warp->lanes != all_32_lanes || warpSize != 32) {
    record_fault(cudaErrorIllegalInstruction,
                 fmt::format("the tensor-core instruction at {}:{} needs a full warp of 32 lanes",
                             site.file, site.line));
    abandon_grid();
  }
  __syncwarp(all_32_lanes, site);
}

}  // namespace

void ldmatrix_x4(unsigned (&matrices)[4], const void* row, bool transposes, Site site) {
  static uint16_t given[64][8];
  static uint16_t rows[64][8];
  if (reinterpret_cast<uintptr_t>(row) % sizeof(rows[0]) != 0) {
    record_fault(cudaErrorMisalignedAddress,
                 fmt::format("the row of an ldmatrix at {}:{} is not aligned to 16 bytes",
                             site.file, site.line));
    abandon_grid();
  }
  const unsigned lane = block.lane;
  std::memcpy(given[lane], row, sizeof(given[0]));
  if (is_last_lane()) std::memcpy(rows, given, sizeof(rows));
  meet_all_32_lanes(site);
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    const auto element = [&](unsigned column) -> unsigned {
      return transposes ? rows[8 * matrix + column][lane / 4] : rows[8 * matrix + lane / 4][column];
    };
    matrices[matrix] = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
  }
}

void multiply_fragments(float* top, float* bottom, const Factors& own, const Site& site) {
  static float a[16][16];
  static float b[16][8];
  static std::array<float, 8> product[16];
  const unsigned group = block.lane / 4 % 8;
  const unsigned first = block.lane % 4 * 2;
  for (unsigned i = 0; i < 8; ++i) a[group + i / 2 % 2 * 8][first + i % 2 + i / 4 * 8] = own.a[i];
  for (unsigned i = 0; i < 4; ++i) b[first + i % 2 + i / 2 * 8][group] = own.b[i];
  if (is_last_lane()) {
    for (unsigned row = 0; row < 16; ++row) {
      std::array<float, 8> sums{};
      for (unsigned k = 0; k < 16; ++k) {
        for (unsigned column = 0; column < 8; ++column) sums[column] += a[row][k] * b[k][column];
      }
      product[row] = sums;
    }
  }
  meet_all_32_lanes(site);
  for (unsigned i = 0; i < 2; ++i) {
    top[i] += product[group][first + i];
    bottom[i] += product[group + 8][first + i];
  }
}

}  // namespace gpusim
