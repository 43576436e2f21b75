// Storage for the two 16-bit float types. Arithmetic happens in float.
#pragma once

#include <bit>
#include <cstdint>

namespace opdock {

/// IEEE 754 binary16. Rounds to nearest, ties to even.
struct Float16 {
  uint16_t bits = 0;

  Float16() = default;
  constexpr explicit Float16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7fffffffU;
    uint32_t rounded = 0;
    if (magnitude > 0x7f800000U) {
      rounded = 0x7e00;
    } else if (magnitude >= 0x47800000U) {
      rounded = 0x7c00;
    } else if (magnitude < 0x38800000U) {
      // Floats just above 0.5 are 2^-24 apart, as subnormal halves are, so the sum rounds for us.
      rounded = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
    } else {
      rounded = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    }
    bits = static_cast<uint16_t>(((word >> 16) & 0x8000U) | rounded);
  }

  constexpr explicit operator float() const {
    const uint32_t magnitude = bits & 0x7fffU;
    uint32_t word = 0;
    if (magnitude >= 0x7c00U) {
      word = 0x7f800000U | (magnitude << 13);
    } else if (magnitude < 0x400U) {
      word = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    } else {
      word = (magnitude << 13) + 0x38000000U;
    }
    return std::bit_cast<float>(word | ((bits & 0x8000U) << 16));
  }
};

/// The upper half of a float. Rounds to nearest, ties to even.
struct BFloat16 {
  uint16_t bits = 0;

  BFloat16() = default;
  constexpr explicit BFloat16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const bool is_nan = (word & 0x7fffffffU) > 0x7f800000U;
    bits = static_cast<uint16_t>(is_nan ? (word >> 16) | 0x40U
                                        : (word + 0x7fffU + ((word >> 16) & 1U)) >> 16);
  }

  constexpr explicit operator float() const {
    return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16);
  }
};

}  // namespace opdock
