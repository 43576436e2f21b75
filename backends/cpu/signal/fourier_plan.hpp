// A forward Fourier transform of one length: its passes, and their tables. See Note [Stockham].
#pragma once

#include <vector>

#include "simd/fourier_passes.hpp"

namespace opdock::cpu {

/// For float and double.
template <class T>
class FourierPlan {
 public:
  explicit FourierPlan(int64_t length);

  /// The elements that each signal needs in a buffer.
  int64_t padded_length() const { return padded_length_; }
  int64_t table_bytes() const;

  /// Transforms `count` signals, whose element j is the run from `j * count` on. `signals` and
  /// `spare` may trade places. Both have room for `fourier_overrun` more elements.
  void transform(SplitComplex<T>& signals, SplitComplex<T>& spare, int64_t count) const;

 private:
  struct Table {
    void resize(int64_t count);
    /// To exp(-2 pi i steps / period), for `steps` from 0 up to `period`.
    void set_root(int64_t index, int64_t steps, int64_t period);
    /// Multiplies the run of each element by its entry.
    void scale(SplitComplex<T> signals, int64_t count) const;

    std::vector<T> re;
    std::vector<T> im;
  };

  void make_chirp();
  void run_passes(SplitComplex<T>& signals, SplitComplex<T>& spare, int64_t count) const;

  int64_t length_;
  int64_t padded_length_;
  std::vector<int64_t> radices_;
  Table roots_;
  // Empty unless the length has a prime factor above `largest_radix`.
  Table chirp_;
  Table filter_;
};

}  // namespace opdock::cpu
