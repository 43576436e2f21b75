// The commonest case of product_tile.cpp's inner loop, in assembly for AVX2. With 15 of the 16
// registers in use, compilers move and spill sums in it, which costs a tenth on a core that another
// thread shares.
#if defined(OPDOCK_CPU_SIMD_CHAINS_AVX2_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDOCK_CPU_SIMD_CHAINS_AVX2_INL
#undef OPDOCK_CPU_SIMD_CHAINS_AVX2_INL
#else
#define OPDOCK_CPU_SIMD_CHAINS_AVX2_INL
#endif

#include "simd/banks-inl.hpp"

#undef OPDOCK_CPU_HAS_AVX2_CHAINS
#if HWY_TARGET == HWY_AVX2 && HWY_ARCH_X86_64 && defined(__GNUC__) && defined(__OPTIMIZE__) && \
    !defined(__SANITIZE_ADDRESS__)
#define OPDOCK_CPU_HAS_AVX2_CHAINS 1

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {

// clang-format off
// One term of one row, whose sums are the operands `low` and `high`. In the first chain, all rows
// start with term 0. In the others, a row ends its chain at the term that has the row's number.
#define OPDOCK_TERM_OF_ROW(is_first, row, low, high)                          \
  ".if " #row " < %c[height]\n"                                               \
  "  vbroadcastss 4*\\term(%[a" #row "],%[offset]), %%ymm14\n"                \
  "  .if \\term == " #row " * (1 - " #is_first ")\n"                          \
  "    .if " #is_first " == 0\n"                                              \
  "      vaddps 64*" #row "(%[held]), %" #low ", %" #low "\n"                 \
  "      vmovups %" #low ", 64*" #row "(%[next])\n"                           \
  "      vaddps 64*" #row "+32(%[held]), %" #high ", %" #high "\n"            \
  "      vmovups %" #high ", 64*" #row "+32(%[next])\n"                       \
  "    .endif\n"                                                              \
  "    vmulps %%ymm12, %%ymm14, %" #low "\n"                                  \
  "    vmulps %%ymm13, %%ymm14, %" #high "\n"                                 \
  "  .else\n"                                                                 \
  "    vfmadd231ps %%ymm12, %%ymm14, %" #low "\n"                             \
  "    vfmadd231ps %%ymm13, %%ymm14, %" #high "\n"                            \
  "  .endif\n"                                                                \
  ".endif\n"

#define OPDOCK_CHAIN(is_first)                                                \
  ".irp term, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"         \
  "  .if (\\term & 1) == 0\n"                                                 \
  "    prefetcht0 (%[upcoming])\n"                                            \
  "    add %[step], %[upcoming]\n"                                            \
  "  .endif\n"                                                                \
  "  vmovups 64*\\term(%[panel]), %%ymm12\n"                                  \
  "  vmovups 64*\\term+32(%[panel]), %%ymm13\n"                               \
  OPDOCK_TERM_OF_ROW(is_first, 0, 0, 1) OPDOCK_TERM_OF_ROW(is_first, 1, 2, 3) \
  OPDOCK_TERM_OF_ROW(is_first, 2, 4, 5) OPDOCK_TERM_OF_ROW(is_first, 3, 6, 7) \
  OPDOCK_TERM_OF_ROW(is_first, 4, 8, 9) OPDOCK_TERM_OF_ROW(is_first, 5, 10, 11) \
  ".endr\n"                                                                   \
  "add $64, %[offset]\n"                                                      \
  "add $1024, %[panel]\n"
// clang-format on

/// Gives the sums of a strip whose only run is two or more whole chains.
template <int height>
HWY_INLINE void sum_whole_chains(Value<float>::Raw (&sums)[height][2],
                                 const std::byte* (&rows)[height], const ProductStrip& strip,
                                 float* banks, uintptr_t& upcoming) {
  static_assert(chain_terms == 16 && chains_in_bank == 8 && panel_width == 16 && bank_size == 96);
  const auto a = [&](int row) { return rows[std::min(row, height - 1)] + strip.runs->offset; };
  const float* panel = strip.panel + strip.runs->term * panel_width;
  const int64_t row_bytes = strip.run_length * int64_t{sizeof(float)};
  const int64_t step = 2 * strip.upcoming_step;
  const float* const empty = empty_bank;
  // These have no value before. An operand that had one would count twice towards the limit of 30.
  __m256 s[12];
  int64_t offset;
  const float* held;
  float* next;
  // clang-format off
  asm("xor %k[offset], %k[offset]\n"
      "mov %[banks], %[next]\n"
      OPDOCK_CHAIN(1)
      "1: mov %[empty], %[held]\n"
      "2:\n"
      OPDOCK_CHAIN(0)
      "cmp %[row_bytes], %[offset]\n"
      "je 3f\n"
      // A bank is full after 9, 17 and so on chains, the last of which is still in the registers.
      "lea -64(%[offset]), %[held]\n"
      "test $511, %[held]\n"
      "mov %[next], %[held]\n"
      "jne 2b\n"
      "add $384, %[next]\n"
      "jmp 1b\n"
      "3:\n"
      : "=x"(s[0]), "=x"(s[1]), "=x"(s[2]), "=x"(s[3]), "=x"(s[4]), "=x"(s[5]), "=x"(s[6]),
        "=x"(s[7]), "=x"(s[8]), "=x"(s[9]), "=x"(s[10]), "=x"(s[11]), [offset] "=&r"(offset),
        [held] "=&r"(held), [next] "=&r"(next), [panel] "+&r"(panel), [upcoming] "+&r"(upcoming)
      : [a0] "r"(a(0)), [a1] "r"(a(1)), [a2] "r"(a(2)), [a3] "r"(a(3)), [a4] "r"(a(4)),
        [a5] "r"(a(5)), [height] "i"(height), [step] "rm"(step), [row_bytes] "rm"(row_bytes),
        [banks] "rm"(banks), [empty] "rm"(empty)
      : "xmm12", "xmm13", "xmm14", "cc", "memory");
  // clang-format on
  for (const float* bank = banks; bank <= next; bank += bank_size) {
#pragma GCC unroll 12
    for (int i = 0; i < 2 * height; ++i) s[i] = _mm256_add_ps(s[i], _mm256_loadu_ps(bank + 8 * i));
  }
#pragma GCC unroll 12
  for (int i = 0; i < 2 * height; ++i) sums[i / 2][i % 2].raw = s[i];
}

#undef OPDOCK_CHAIN
#undef OPDOCK_TERM_OF_ROW

}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#else
#define OPDOCK_CPU_HAS_AVX2_CHAINS 0
#endif

#endif
