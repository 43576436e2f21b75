// Note [Bluestein]
// Since 2jk = j^2 + k^2 - (k - j)^2, a transform of any length is a convolution with a chirp,
// between two multiplications by its conjugate. The convolution is done by transforms of a length
// that has only small factors.
#include "signal/fourier_plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace opdock::cpu {
namespace {

/// Empty for 1, and if a factor is too large. With the odd ones first, the middle of the spectrum
/// meets no root but 1 and -1, so for a real signal it is exactly real.
std::vector<int64_t> radices_of(int64_t length) {
  std::vector<int64_t> radices;
  const auto take_all = [&](int64_t radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  };
  for (int64_t radix = 3; radix <= largest_radix; radix += 2) take_all(radix);
  take_all(4);
  take_all(2);
  return length == 1 ? radices : std::vector<int64_t>();
}

/// The least power of two, or 3 or 5 times one, that is at least `least`.
int64_t smooth_length(int64_t least) {
  const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least)));
  for (const int64_t eighths : {5, 6}) {
    if (power / 8 * eighths >= least) return power / 8 * eighths;
  }
  return power;
}

}  // namespace

template <class T>
void FourierPlan<T>::Table::resize(int64_t count) {
  re.resize(count);
  im.resize(count);
}

// Whole right angles are taken off before anything is rounded, so zeros and ones are exact.
template <class T>
void FourierPlan<T>::Table::set_root(int64_t index, int64_t steps, int64_t period) {
  const int64_t quarters = (8 * steps + period) / (2 * period);
  const double angle = std::numbers::pi / 2 * static_cast<double>(4 * steps - quarters * period) /
                       static_cast<double>(period);
  const double cosines[] = {std::cos(angle), -std::sin(angle), -std::cos(angle), std::sin(angle)};
  re[index] = static_cast<T>(cosines[quarters % 4]);
  im[index] = static_cast<T>(cosines[(quarters + 1) % 4]);
}

template <class T>
void FourierPlan<T>::Table::scale(SplitComplex<T> signals, int64_t count) const {
  for (int64_t j = 0; j < std::ssize(re); ++j) {
    const T c = re[j];
    const T s = im[j];
#pragma omp simd
    for (int64_t i = j * count; i < (j + 1) * count; ++i) {
      const T real = signals.re[i] * c - signals.im[i] * s;
      signals.im[i] = signals.re[i] * s + signals.im[i] * c;
      signals.re[i] = real;
    }
  }
}

template <class T>
FourierPlan<T>::FourierPlan(int64_t length)
    : length_(length),
      padded_length_(length == 1 || !radices_of(length).empty() ? length
                                                                : smooth_length(2 * length - 1)),
      radices_(radices_of(padded_length_)) {
  roots_.resize(padded_length_);
  for (int64_t k = 0; k < padded_length_; ++k) roots_.set_root(k, k, padded_length_);
  if (padded_length_ != length_) make_chirp();
}

template <class T>
void FourierPlan<T>::make_chirp() {
  chirp_.resize(length_);
  for (int64_t j = 0; j < length_; ++j) chirp_.set_root(j, j * j % (2 * length_), 2 * length_);
  Table buffers[2];
  for (Table& buffer : buffers) buffer.resize(padded_length_ + fourier_overrun);
  SplitComplex<T> filter{buffers[0].re.data(), buffers[0].im.data()};
  SplitComplex<T> spare{buffers[1].re.data(), buffers[1].im.data()};
  // The division is that of the inverse transform.
  for (int64_t j = 0; j < length_; ++j) {
    const int64_t mirrored = (padded_length_ - j) % padded_length_;
    filter.re[j] = filter.re[mirrored] = chirp_.re[j] / static_cast<T>(padded_length_);
    filter.im[j] = filter.im[mirrored] = -chirp_.im[j] / static_cast<T>(padded_length_);
  }
  run_passes(filter, spare, 1);
  filter_ = {{filter.re, filter.re + padded_length_}, {filter.im, filter.im + padded_length_}};
}

template <class T>
int64_t FourierPlan<T>::table_bytes() const {
  return 2 * sizeof(T) * (roots_.re.size() + chirp_.re.size() + filter_.re.size());
}

template <class T>
void FourierPlan<T>::run_passes(SplitComplex<T>& signals, SplitComplex<T>& spare,
                                int64_t count) const {
  int64_t done = 1;
  for (const int64_t radix : radices_) {
    run_fourier_pass(FourierPass<T>{.radix = radix,
                                    .length = padded_length_ / done / radix,
                                    .run = done * count,
                                    .roots = {roots_.re.data(), roots_.im.data()},
                                    .root_step = done,
                                    .from = signals,
                                    .to = spare});
    std::swap(signals, spare);
    done *= radix;
  }
}

template <class T>
void FourierPlan<T>::transform(SplitComplex<T>& signals, SplitComplex<T>& spare,
                               int64_t count) const {
  if (padded_length_ == length_) return run_passes(signals, spare, count);
  chirp_.scale(signals, count);
  for (T* const part : {signals.re, signals.im})
    std::fill(part + length_ * count, part + padded_length_ * count, T{0});
  run_passes(signals, spare, count);
  filter_.scale(signals, count);
  // With the parts exchanged before and after, a transform is its inverse.
  std::swap(signals.re, signals.im);
  run_passes(signals, spare, count);
  std::swap(signals.re, signals.im);
  chirp_.scale(signals, count);
}

template class FourierPlan<float>;
template class FourierPlan<double>;

}  // namespace opdock::cpu
