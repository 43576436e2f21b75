#include "simd/plain_tile.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/plain_tile.cpp"
#include <hwy/foreach_target.h>
#include <hwy/cache_control.h>
#include <hwy/highway.h>
// clang-format on

#include "reduction/float_sum.hpp"
#include "simd/fold-inl.hpp"
#include "simd/long_sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

static_assert(plain_tile_terms == chain_terms * chains_in_bank);

constexpr int rows = plain_tile_rows;
constexpr int vectors = 2;

template <class T>
HWY_INLINE Value<T> plus_product(Value<T> sum, Value<T> a, Value<T> b) {
  if constexpr (std::is_integral_v<T>) {
    return sum + a * b;
  } else {
    return mul_add(a, b, sum);
  }
}

/// Adds the sums of one chain to those in `bank`.
template <class T>
HWY_INLINE void add_chain(T* bank, int64_t stride, const T* a, const T* b, int64_t terms) {
  using V = Value<T>;
  typename V::Raw sums[rows * vectors];
#pragma GCC unroll 12
  for (auto& sum : sums) sum = V(0).raw;
#pragma GCC unroll 4
  for (int64_t term = 0; term < terms; ++term) {
    const V left = V::load(b);
    const V right = V::load(b + lanes<T>);
#pragma GCC unroll 6
    for (int row = 0; row < rows; ++row) {
      const V factor(a[row * plain_tile_terms + term]);
      sums[vectors * row] = plus_product<T>(sums[vectors * row], factor, left).raw;
      sums[vectors * row + 1] = plus_product<T>(sums[vectors * row + 1], factor, right).raw;
    }
    b += vectors * lanes<T>;
  }
#pragma GCC unroll 12
  for (int i = 0; i < rows * vectors; ++i) {
    T* const place = bank + i / vectors * stride + i % vectors * lanes<T>;
    (V::load(place) + V(sums[i])).store(place);
  }
}

/// T is unsigned for the integers, so that they wrap. Their sums are exact, and so are one chain.
template <class T>
void add_product(void* sums, int64_t stride, const void* a, const void* b, int64_t terms) {
  using V = Value<T>;
  constexpr int64_t columns = vectors * lanes<T>;
  const auto* const factors = static_cast<const T*>(a);
  const auto* const panel = static_cast<const T*>(b);
#pragma GCC unroll 6
  for (int row = 0; row < rows; ++row) hwy::Prefetch(static_cast<T*>(sums) + row * stride);
  if constexpr (std::is_integral_v<T>) {
    add_chain(static_cast<T*>(sums), stride, factors, panel, terms);
  } else {
    HWY_ALIGN T bank[rows * columns];
#pragma GCC unroll 12
    for (int i = 0; i < rows * vectors; ++i) V(0).store(bank + i * lanes<T>);
    int64_t first = 0;
    for (; first + chain_terms <= terms; first += chain_terms)
      add_chain(bank, columns, factors + first, panel + first * columns, chain_terms);
    if (first < terms)
      add_chain(bank, columns, factors + first, panel + first * columns, terms - first);
#pragma GCC unroll 12
    for (int i = 0; i < rows * vectors; ++i) {
      T* const place = static_cast<T*>(sums) + i / vectors * stride + i % vectors * lanes<T>;
      (V::load(place) + V::load(bank + i * lanes<T>)).store(place);
    }
  }
}

/// Each lane of each stream is a chain, and the chains are added with compensation.
double dot_product(const double* a, const double* b, int64_t terms) {
  using V = Value<double>;
  constexpr int streams = 4;
  constexpr int64_t step = streams * lanes<double>;
  FloatSum<double> total;
  const int64_t whole = terms / step * step;
  int64_t term = 0;
  while (term < whole) {
    V sums[streams] = {V(0), V(0), V(0), V(0)};
    for (const int64_t end = std::min(whole, term + chain_terms * step); term < end; term += step) {
#pragma GCC unroll 4
      for (int i = 0; i < streams; ++i) {
        const int64_t at = term + i * lanes<double>;
        sums[i] = mul_add(V::load(a + at), V::load(b + at), sums[i]);
      }
    }
    total.absorb(sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])));
  }
  for (; term < terms; ++term) total.absorb(a[term] * b[term]);
  return total.total();
}

template <class T>
constexpr PlainTile tile_of{add_product<T>, vectors* lanes<T>};

PlainTile plain_tile(DType dtype) {
  if (dtype == DType::f64) return tile_of<double>;
  return size_of(dtype) == 8 ? tile_of<uint64_t> : tile_of<uint32_t>;
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(plain_tile);
HWY_EXPORT(dot_product);

PlainTile find_plain_tile(DType dtype) { return OPDOCK_CPU_DISPATCH(plain_tile)(dtype); }

double f64_dot_product(const double* a, const double* b, int64_t terms) {
  return OPDOCK_CPU_DISPATCH(dot_product)(a, b, terms);
}

}  // namespace opdock::cpu
#endif
