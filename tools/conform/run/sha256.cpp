#include "conform/run/sha256.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace opdock::conform {
namespace {

class Sha256 {
 public:
  static constexpr size_t block_size = 64;

  /// The constants are the first 32 bits of the fractions of roots of the first primes.
  Sha256() {
    const auto fraction_of = [](double root) {
      return static_cast<uint32_t>(std::ldexp(root - std::floor(root), 32));
    };
    size_t count = 0;
    for (int number = 2; count < round_constants_.size(); ++number) {
      int divisor = 2;
      while (number % divisor != 0) ++divisor;
      if (divisor != number) continue;
      if (count < state_.size()) state_[count] = fraction_of(std::sqrt(number));
      round_constants_[count++] = fraction_of(std::cbrt(number));
    }
  }

  /// Gives the bytes that fill no block.
  std::string_view add_blocks(std::string_view bytes) {
    for (; bytes.size() >= block_size; bytes.remove_prefix(block_size)) add_block(bytes);
    return bytes;
  }

  std::string digits() const {
    std::string text;
    for (const uint32_t word : state_) text += fmt::format("{:08x}", word);
    return text;
  }

 private:
  void add_block(std::string_view block) {
    using std::rotr;
    std::array<uint32_t, 64> words{};
    for (size_t i = 0; i < block_size; ++i)
      words[i / 4] = words[i / 4] << 8 | static_cast<uint8_t>(block[i]);
    for (size_t i = 16; i < words.size(); ++i) {
      const uint32_t x = words[i - 15];
      const uint32_t y = words[i - 2];
      words[i] = words[i - 16] + (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3) + words[i - 7] +
                 (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10);
    }
    std::array<uint32_t, 8> working = state_;
    for (size_t i = 0; i < words.size(); ++i) {
      const auto [a, b, c, d, e, f, g, h] = working;
      const uint32_t first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) +
                             round_constants_[i] + words[i];
      const uint32_t second =
          (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      working = {first + second, a, b, c, d + first, e, f, g};
    }
    for (size_t i = 0; i < state_.size(); ++i) state_[i] += working[i];
  }

  std::array<uint32_t, 8> state_{};
  std::array<uint32_t, 64> round_constants_{};
};

}  // namespace

std::string sha256_of(std::string_view content) {
  Sha256 digest;
  std::string tail(digest.add_blocks(content));
  tail += '\x80';
  while ((tail.size() + sizeof(uint64_t)) % Sha256::block_size != 0) tail += '\0';
  const uint64_t bits = uint64_t{content.size()} * 8;
  for (int shift = 56; shift >= 0; shift -= 8) tail += static_cast<char>(bits >> shift);
  digest.add_blocks(tail);
  return digest.digits();
}

}  // namespace opdock::conform
