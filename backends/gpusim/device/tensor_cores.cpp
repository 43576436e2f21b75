// The lanes put their parts of a matrix together, meet, and each take what is theirs. A warp runs
// until it meets another, so all can use the same matrices. See Note [Scheduling].
#include <fmt/format.h>

#include <cstring>
#include <gpusim/tensor_cores.hpp>

#include "device/block.hpp"
#include "device/fault.hpp"

namespace gpusim {
namespace {

void meet_all_32_lanes(const Site& site) {
  constexpr LaneMask all = 0xffffffff;
  if (block.warp->lanes != all || warpSize != 32) {
    record_fault(cudaErrorIllegalInstruction,
                 fmt::format("the tensor-core instruction at {}:{} needs a full warp of 32 lanes",
                             site.file, site.line));
    abandon_grid();
  }
  __syncwarp(all, site);
}

}  // namespace

void ldmatrix_x4(unsigned (&matrices)[4], const void* row, bool transposes, Site site) {
  static uint16_t rows[64][8];
  if (reinterpret_cast<uintptr_t>(row) % sizeof(rows[0]) != 0) {
    record_fault(cudaErrorMisalignedAddress,
                 fmt::format("the row of an ldmatrix at {}:{} is not aligned to 16 bytes",
                             site.file, site.line));
    abandon_grid();
  }
  const unsigned lane = block.lane;
  std::memcpy(rows[lane], row, sizeof(rows[0]));
  meet_all_32_lanes(site);
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    const auto element = [&](unsigned column) -> unsigned {
      return transposes ? rows[8 * matrix + column][lane / 4] : rows[8 * matrix + lane / 4][column];
    };
    matrices[matrix] = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
  }
  meet_all_32_lanes(site);
}

void multiply_fragments(float* top, float* bottom, const Factors& own, const Site& site) {
  static float a[16][16];
  static float b_transposed[8][16];
  const unsigned group = block.lane / 4 % 8;
  const unsigned first = block.lane % 4 * 2;
  for (unsigned i = 0; i < 8; ++i) a[group + i / 2 % 2 * 8][first + i % 2 + i / 4 * 8] = own.a[i];
  for (unsigned i = 0; i < 4; ++i) b_transposed[group][first + i % 2 + i / 2 * 8] = own.b[i];
  meet_all_32_lanes(site);
  for (unsigned i = 0; i < 4; ++i) {
    float sum = 0;
    for (unsigned k = 0; k < 16; ++k)
      sum += a[group + i / 2 * 8][k] * b_transposed[first + i % 2][k];
    (i < 2 ? top : bottom)[i % 2] += sum;
  }
  meet_all_32_lanes(site);
}

}  // namespace gpusim
