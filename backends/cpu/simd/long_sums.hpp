// Note [Long sums]
// Each addition can be off by half an epsilon of the running sum, and the errors pile up where the
// terms are equal or follow a large one. So no f32 sum of a product takes many terms in a row:
//
//   a chain   `chain_terms` terms, added in a register
//   a pass    the chains of about 512 terms, added in banks of `chains_in_bank`
//   a group   `passes_in_group` passes, added in the output
//
// The groups are added in f64. A term thus meets about 32 roundings, however many terms there are,
// which is the tolerance of 16 epsilons.
#pragma once

#include "simd/epilogue.hpp"

namespace opdock::cpu {

inline constexpr int64_t chain_terms = 16;
/// A chain may be so long if it is the whole sum, or if f64 takes it from there.
inline constexpr int64_t lone_chain_terms = 28;
inline constexpr int64_t chains_in_bank = 8;
inline constexpr int64_t passes_in_group = 5;

/// The f64 totals of the groups of passes that a block of an output has gone through.
struct GroupTotals {
  std::byte* out;
  int64_t out_stride;  ///< In bytes, from one column to the next.
  int64_t columns;
  const ProductRow* rows;
  int64_t row_count;
  double* totals;  ///< Room for the block. It is not touched if there is only one group.
  int64_t passes;
  int64_t group_size = passes_in_group;

  static constexpr bool are_needed(int64_t passes, int64_t group_size = passes_in_group) {
    return passes > group_size + 1;
  }

  /// Call it before each pass. It returns whether that pass is to add what the output holds. For
  /// the last pass, which applies the epilogue, the output holds the sum of all the others.
  bool begin_pass(int64_t pass) const {
    if (pass == 0 || !are_needed(passes, group_size)) return pass != 0;
    const bool is_last = pass == passes - 1;
    if (!is_last && pass % group_size != 0) return true;
    take_group(pass == group_size, is_last);
    return is_last;
  }

 private:
  void take_group(bool is_first, bool gives_total_back) const;
};

/// For sums that lie side by side.
inline GroupTotals dense_group_totals(float* sums, int64_t count, double* totals, int64_t passes,
                                      int64_t group_size) {
  static constexpr ProductRow only_row{};
  return {reinterpret_cast<std::byte*>(sums),
          sizeof(float),
          count,
          &only_row,
          1,
          totals,
          passes,
          group_size};
}

}  // namespace opdock::cpu
