#include <doctest/doctest.h>

#include <cmath>
#include <opdock/half.hpp>

namespace {

/// Every finite value against the format's definition, and rounding at and beside every midpoint.
template <class Half>
void check_format(int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int infinity = 0x7fff >> fraction_bits << fraction_bits;
  const auto defined = [&](int bits) {
    const int exponent = bits >> fraction_bits;
    const int fraction = bits & ((1 << fraction_bits) - 1);
    return std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                      std::max(exponent, 1) - bias - fraction_bits);
  };
  const auto decode = [](int bits) {
    return static_cast<float>(std::bit_cast<Half>(static_cast<uint16_t>(bits)));
  };
  int wrong = 0;
  for (int bits = 0; bits < infinity; ++bits) {
    const auto value = static_cast<float>(defined(bits));
    const auto midpoint = static_cast<float>((defined(bits) + defined(bits + 1)) / 2);
    wrong += decode(bits) != value || decode(bits | 0x8000) != -value;
    wrong += Half(value).bits != bits || Half(-value).bits != (bits | 0x8000);
    wrong += Half(midpoint).bits != bits + bits % 2;
    wrong += Half(std::nextafter(midpoint, 0.F)).bits != bits ||
             Half(std::nextafter(midpoint, INFINITY)).bits != bits + 1;
  }
  for (int bits = infinity + 1; bits < 0x8000; ++bits) wrong += !std::isnan(decode(bits));
  CHECK(wrong == 0);
  CHECK(Half(INFINITY).bits == infinity);
  CHECK(decode(infinity) == INFINITY);
  CHECK(std::isnan(static_cast<float>(Half(std::bit_cast<float>(0x7f800001U)))));
}

}  // namespace

TEST_CASE("f16 converts exactly and rounds ties to even") { check_format<opdock::Float16>(10); }

TEST_CASE("bf16 converts exactly and rounds ties to even") { check_format<opdock::BFloat16>(7); }
