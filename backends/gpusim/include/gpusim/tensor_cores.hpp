// Two instructions of PTX, for a kernel to call in place of its `asm` where __GPUSIM__ is defined.
// They need warps of 32 lanes, all of which take part.
#pragma once

#include <array>
#include <bit>
#include <gpusim/threads.hpp>

namespace gpusim {

/// ldmatrix.sync.aligned.m8n8.x4.shared.b16, with or without .trans.
void ldmatrix_x4(unsigned (&matrices)[4], const void* row, bool transposes,
                 Site site = Site::here());

/// A lane's elements of the two factors, in the order in which PTX numbers them.
struct Factors {
  std::array<float, 8> a;
  std::array<float, 4> b;
};

void multiply_fragments(float* top, float* bottom, const Factors& own, const Site& site);

/// mma.sync.aligned.m16n8k16.row.col.f32 for factors of `Half`. `top` points to the accumulators c0
/// and c1, and `bottom` to c2 and c3.
template <class Half>
void mma_m16n8k16(float* top, float* bottom, const unsigned* a, const unsigned* b,
                  Site site = Site::here()) {
  const auto element = [](const unsigned* registers, size_t i) {
    const auto bits = static_cast<uint16_t>(registers[i / 2] >> (i % 2 * 16));
    return static_cast<float>(std::bit_cast<Half>(bits));
  };
  Factors own;
  for (size_t i = 0; i < own.a.size(); ++i) own.a[i] = element(a, i);
  for (size_t i = 0; i < own.b.size(); ++i) own.b[i] = element(b, i);
  multiply_fragments(top, bottom, own, site);
}

}  // namespace gpusim
