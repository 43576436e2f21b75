// attention, around a library's kernel that is trusted only for scores of a bounded size.
//
// Note [Huge scores]
// A fused kernel may scale a score and subtract the scaled largest one in a single multiply-add.
// The rounding error of the largest is then left in the exponent, and from about 2^28 on the
// weights can overflow. It may also take scores of -inf for hidden keys, and give zeros where the
// operator gives NaN. So a launch looks for an element of the queries or keys that could make such
// a score, and sets a flag. The portable kernel is queued after the library's, and computes the
// call again if the flag is set. The host never reads it, so nothing waits and a graph can hold it
// all.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/planning/grid.hpp"
#include "kernels/planning/walk.hpp"

namespace opdock::gpu {

/// The largest magnitude of the elements of queries and keys for which no score can pass 2^22,
/// rounded down to a power of two that f16 holds.
inline float largest_trusted_element(int64_t head_size, double scale) {
  const double bound = std::sqrt(0x1p22 / (static_cast<double>(head_size) * std::abs(scale)));
  return std::ldexp(1.0F, std::min(std::ilogb(bound), 15));
}

/// The search for an element beyond `limit`, or NaN.
struct MagnitudeCheck {
  /// In elements, of which a row has a whole number.
  static constexpr int pack_size = 8;

  /// These give the offset of each pack, in bytes.
  Walk<1, 4> query_packs;
  Walk<1, 4> key_packs;
  float limit = 0;
};

/// Sets `*flag` if it finds one, and otherwise leaves it.
void launch_magnitude_check(const MagnitudeCheck& check, const sdk::Invocation& call,
                            unsigned* flag);

/// Given a library's kernel of attention, which must outlive the result. It may take only halves,
/// with no bias, and with queries and keys in dense rows of whole packs.
od_kernel attention_through(const od_kernel& library);

}  // namespace opdock::gpu
