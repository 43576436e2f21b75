#include "simd/fourier_passes.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/fourier_passes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/value-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

static_assert(lanes<float> <= fourier_overrun);

template <class T>
struct Complex {
  using Raw = typename Value<T>::Raw;

  // g++ does not compile an implicit constructor for the surrounding target, which NEON needs.
  HWY_INLINE Complex() = default;
  HWY_INLINE Complex(Raw real, Raw imaginary) : re(real), im(imaginary) {}

  HWY_INLINE Complex operator+(Complex z) const { return {hn::Add(re, z.re), hn::Add(im, z.im)}; }
  HWY_INLINE Complex operator-(Complex z) const { return {hn::Sub(re, z.re), hn::Sub(im, z.im)}; }
  HWY_INLINE Complex plus_i_times(Complex z) const {
    return {hn::Sub(re, z.im), hn::Add(im, z.re)};
  }
  HWY_INLINE Complex minus_i_times(Complex z) const {
    return {hn::Add(re, z.im), hn::Sub(im, z.re)};
  }
  HWY_INLINE Complex plus_multiple(T factor, Complex z) const {
    const Raw real = hn::Set(Tag<T>(), factor);
    return {hn::MulAdd(real, z.re, re), hn::MulAdd(real, z.im, im)};
  }
  HWY_INLINE Complex times(T real, T imaginary) const {
    const Raw c = hn::Set(Tag<T>(), real);
    const Raw s = hn::Set(Tag<T>(), imaginary);
    return {hn::NegMulAdd(im, s, hn::Mul(re, c)), hn::MulAdd(re, s, hn::Mul(im, c))};
  }

  Raw re;
  Raw im;
};

/// Elements j and radix - j meet conjugate roots, so their sum and difference halve the work.
template <class T, int most>
HWY_INLINE void odd_butterfly(Complex<T>* z, int64_t radix, const T* cosines, const T* sines) {
  Complex<T> sums[most / 2 + 1];
  Complex<T> differences[most / 2 + 1];
  const Complex<T> first = z[0];
#pragma GCC unroll 2
  for (int64_t j = 1; j <= radix / 2; ++j) {
    sums[j] = z[j] + z[radix - j];
    differences[j] = z[j] - z[radix - j];
    z[0] = z[0] + sums[j];
  }
#pragma GCC unroll 2
  for (int64_t k = 1; k <= radix / 2; ++k) {
    Complex<T> even = first;
    Complex<T> odd{hn::Zero(Tag<T>()), hn::Zero(Tag<T>())};
    int64_t angle = 0;
#pragma GCC unroll 2
    for (int64_t j = 1; j <= radix / 2; ++j) {
      angle += angle + k < radix ? k : k - radix;
      even = even.plus_multiple(cosines[angle], sums[j]);
      odd = odd.plus_multiple(sines[angle], differences[j]);
    }
    z[k] = even.plus_i_times(odd);
    z[radix - k] = even.minus_i_times(odd);
  }
}

/// The radix is `most`, unless that is the largest. Where a run is shorter than a vector, each
/// store spills into places that later ones put right.
template <class T, int most>
void pass_of_radix(const FourierPass<T> pass) {
  using V = Value<T>;
  const int64_t radix = most == largest_radix ? pass.radix : most;
  const int64_t run = pass.run;
  T cosines[most];
  T sines[most];
  for (int64_t k = 0; k < radix; ++k) {
    cosines[k] = pass.roots.re[k * pass.length * pass.root_step];
    sines[k] = pass.roots.im[k * pass.length * pass.root_step];
  }
  const int64_t last = std::max<int64_t>(run - lanes<T>, 0);
  for (int64_t place = 0; place < pass.length; ++place) {
    for (int64_t next = 0; next < run; next += lanes<T>) {
      const int64_t lane = std::min(next, last);
      Complex<T> z[most];
#pragma GCC unroll 5
      for (int64_t j = 0; j < radix; ++j) {
        const int64_t at = (place + j * pass.length) * run + lane;
        z[j] = {V::load(pass.from.re + at).raw, V::load(pass.from.im + at).raw};
      }
      if constexpr (most == 2) {
        const Complex<T> difference = z[0] - z[1];
        z[0] = z[0] + z[1];
        z[1] = difference;
      } else if constexpr (most == 4) {
        const Complex<T> sums[] = {z[0] + z[2], z[1] + z[3]};
        const Complex<T> differences[] = {z[0] - z[2], z[1] - z[3]};
        z[0] = sums[0] + sums[1];
        z[1] = differences[0].minus_i_times(differences[1]);
        z[2] = sums[0] - sums[1];
        z[3] = differences[0].plus_i_times(differences[1]);
      } else {
        odd_butterfly<T, most>(z, radix, cosines, sines);
      }
#pragma GCC unroll 5
      for (int64_t k = 0; k < radix; ++k) {
        const int64_t root = place * k * pass.root_step;
        const Complex<T> y = k == 0 ? z[k] : z[k].times(pass.roots.re[root], pass.roots.im[root]);
        const int64_t at = (place * radix + k) * run + lane;
        V(y.re).store(pass.to.re + at);
        V(y.im).store(pass.to.im + at);
      }
    }
  }
}

template <class T>
void any_pass(const FourierPass<T>& pass) {
  switch (pass.radix) {
    case 2: return pass_of_radix<T, 2>(pass);
    case 3: return pass_of_radix<T, 3>(pass);
    case 4: return pass_of_radix<T, 4>(pass);
    case 5: return pass_of_radix<T, 5>(pass);
    default: return pass_of_radix<T, largest_radix>(pass);
  }
}

void f32_pass(const FourierPass<float>& pass) { any_pass(pass); }
void f64_pass(const FourierPass<double>& pass) { any_pass(pass); }

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(f32_pass);
HWY_EXPORT(f64_pass);

void run_fourier_pass(const FourierPass<float>& pass) { OPDOCK_CPU_DISPATCH(f32_pass)(pass); }
void run_fourier_pass(const FourierPass<double>& pass) { OPDOCK_CPU_DISPATCH(f64_pass)(pass); }

}  // namespace opdock::cpu
#endif
