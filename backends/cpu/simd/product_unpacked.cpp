#include "simd/product_unpacked.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/product_unpacked.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/long_sums.hpp"
#include "simd/value-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

using V = Value<float>;

constexpr int64_t element = sizeof(float);
/// Memory delivers several streams faster than one.
constexpr int streams = 4;

HWY_INLINE const float* floats(const std::byte* bytes) {
  return reinterpret_cast<const float*>(bytes);
}

/// Computes the columns from `first` on that fill vectors of `tag`, and returns the next one.
template <class D>
HWY_INLINE int64_t tiny_columns(D tag, const UnpackedShape shape, int64_t first, int64_t columns,
                                std::byte* out, const std::byte* a, const std::byte* b) {
  constexpr int64_t count = hn::MaxLanes(D());
  for (; first + count <= columns; first += count) {
    for (int64_t row = 0; row < shape.rows; ++row) {
      const std::byte* factor = a + row * shape.a_row;
      const std::byte* weights = b + first * shape.b_column;
      auto sum = hn::Mul(hn::Set(tag, *floats(factor)), hn::LoadU(tag, floats(weights)));
      for (int64_t term = 1; term < shape.terms; ++term) {
        factor += shape.a_term;
        weights += shape.b_term;
        sum = hn::MulAdd(hn::Set(tag, *floats(factor)), hn::LoadU(tag, floats(weights)), sum);
      }
      hn::StoreU(sum, tag,
                 reinterpret_cast<float*>(out + row * shape.out_row + first * shape.out_column));
    }
  }
  return first;
}

void tiny(const UnpackedShape& shape, int64_t columns, std::byte* out, const std::byte* a,
          const std::byte* b) {
  int64_t done = 0;
  if (shape.b_column == element && shape.out_column == element) {
    done = tiny_columns(hn::CappedTag<float, 8>(), shape, done, columns, out, a, b);
    done = tiny_columns(hn::CappedTag<float, 4>(), shape, done, columns, out, a, b);
  }
  tiny_columns(hn::CappedTag<float, 1>(), shape, done, columns, out, a, b);
}

/// The products are added to each other first, so a sum takes one addition for all of them.
template <int count>
HWY_INLINE void add_rows_of_b(float* sums, int64_t columns, const std::byte* a, int64_t a_term,
                              const std::byte* b, int64_t b_term) {
  float factors[count];
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) factors[i] = *floats(a + i * a_term);
  int64_t column = 0;
  for (; column + lanes<float> <= columns; column += lanes<float>) {
    V sum = V(factors[0]) * V::load(floats(b) + column);
#pragma GCC unroll 4
    for (int i = 1; i < count; ++i) {
      sum = mul_add(V(factors[i]), V::load(floats(b + i * b_term) + column), sum);
    }
    (V::load(sums + column) + sum).store(sums + column);
  }
  for (; column < columns; ++column) {
    float sum = 0;
    for (int i = 0; i < count; ++i) sum += factors[i] * floats(b + i * b_term)[column];
    sums[column] += sum;
  }
}

void by_rows(const UnpackedShape& shape, int64_t columns, std::byte* out, const std::byte* a,
             const std::byte* b) {
  constexpr int64_t most_columns = 2048;
  // So many make a chain for each sum, with room for the additions among the streams.
  constexpr int64_t block_terms = streams * (lone_chain_terms - streams);
  float sums[most_columns];
  double totals[most_unpacked_rows][most_columns];
  for (int64_t column = 0; column < columns; column += most_columns) {
    const int64_t count = std::min(most_columns, columns - column);
    for (int64_t row = 0; row < shape.rows; ++row) std::fill_n(totals[row], count, 0.0);
    for (int64_t first = 0; first < shape.terms; first += block_terms) {
      const int64_t terms = std::min(block_terms, shape.terms - first);
      // The streams lie far apart, so that each goes on where its last row ended.
      const int64_t share = terms / streams;
      const std::byte* const weights = b + first * shape.b_term + column * element;
      for (int64_t row = 0; row < shape.rows; ++row) {
        const std::byte* const factors = a + row * shape.a_row + first * shape.a_term;
        std::fill_n(sums, count, 0.0F);
        for (int64_t term = 0; term < share; ++term) {
          add_rows_of_b<streams>(sums, count, factors + term * shape.a_term, share * shape.a_term,
                                 weights + term * shape.b_term, share * shape.b_term);
        }
        for (int64_t term = share * streams; term < terms; ++term) {
          add_rows_of_b<1>(sums, count, factors + term * shape.a_term, 0,
                           weights + term * shape.b_term, 0);
        }
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) totals[row][i] += sums[i];
      }
    }
    for (int64_t row = 0; row < shape.rows; ++row) {
      float* const target = reinterpret_cast<float*>(out + row * shape.out_row) + column;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) target[i] = static_cast<float>(totals[row][i]);
    }
  }
}

template <int count>
HWY_INLINE void dot_products(int64_t terms, std::byte* out, int64_t out_stride, const float* a,
                             const std::byte* b, int64_t b_stride) {
  double totals[count] = {};
  const int64_t whole = terms & -lanes<float>;
  for (int64_t term = 0; term < whole;) {
    V::Raw sums[count];
#pragma GCC unroll 4
    for (V::Raw& sum : sums) sum = V(0).raw;
    for (const int64_t end = std::min(whole, term + lone_chain_terms * lanes<float>); term < end;
         term += lanes<float>) {
      const V factors = V::load(a + term);
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) {
        sums[i] = hn::MulAdd(factors.raw, V::load(floats(b + i * b_stride) + term).raw, sums[i]);
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) totals[i] += hn::GetLane(hn::SumOfLanes(Tag<float>(), sums[i]));
  }
  for (int i = 0; i < count; ++i) {
    for (int64_t term = whole; term < terms; ++term) {
      totals[i] += a[term] * floats(b + i * b_stride)[term];
    }
    *reinterpret_cast<float*>(out + i * out_stride) = static_cast<float>(totals[i]);
  }
}

void by_columns(const UnpackedShape& shape, int64_t columns, std::byte* out, const std::byte* a,
                const std::byte* b) {
  const int64_t share = columns / streams;
  for (int64_t column = 0; column < share; ++column) {
    for (int64_t row = 0; row < shape.rows; ++row) {
      dot_products<streams>(shape.terms, out + row * shape.out_row + column * shape.out_column,
                            share * shape.out_column, floats(a + row * shape.a_row),
                            b + column * shape.b_column, share * shape.b_column);
    }
  }
  for (int64_t column = share * streams; column < columns; ++column) {
    for (int64_t row = 0; row < shape.rows; ++row) {
      dot_products<1>(shape.terms, out + row * shape.out_row + column * shape.out_column, 0,
                      floats(a + row * shape.a_row), b + column * shape.b_column, 0);
    }
  }
}

UnpackedLoops unpacked_loops() { return {tiny, by_rows, by_columns}; }

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(unpacked_loops);

UnpackedLoops find_unpacked_loops() { return OPDOCK_CPU_DISPATCH(unpacked_loops)(); }

}  // namespace opdock::cpu
#endif
