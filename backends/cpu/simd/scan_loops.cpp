#include "simd/scan_loops.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/scan_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/cache_control.h>
#include <hwy/highway.h>
// clang-format on

#include "reduction/float_product.hpp"
#include "reduction/float_sum.hpp"
#include "reduction/wrapping_sum.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

/// So many rows go by a piece at a time, while the running results of that piece are at hand.
/// Memory also delivers several streams faster than one.
constexpr int64_t rows_at_once = 4;

/// Gives each lane a `Running` result, as a scan of one lane has.
template <class T, class Running>
struct RunningColumns {
  explicit RunningColumns(int64_t count) { std::fill_n(lanes, count, Running()); }

  HWY_INLINE void absorb(int64_t column, T x) { lanes[column].absorb(x); }
  HWY_INLINE T total(int64_t column) const { return static_cast<T>(lanes[column].total()); }
  void end_rows(int64_t /*count*/) {}

  // A union, so that only the lanes in use are initialised.
  union {
    Running lanes[most_scanned_columns];
  };
};

/// Products of f32 with the results of FloatProduct, but without its branch for each factor. An f64
/// has the range for several factors, so it is enough to look at the significands now and then.
class NarrowProducts {
 public:
  explicit NarrowProducts(int64_t count) {
    std::fill_n(significands_, count, 1.0);
    std::fill_n(scales_, count, 1.0);
    std::fill_n(exponents_, count, 0);
  }

  HWY_INLINE void absorb(int64_t column, float x) { significands_[column] *= x; }
  HWY_INLINE float total(int64_t column) const {
    return static_cast<float>(significands_[column] * scales_[column]);
  }

  // Four factors move a significand by at most 2^596, so it stays within 2^±796. That is far enough
  // from the limits of a scale for a clamped one to give infinity or zero, as the true one would.
  void end_rows(int64_t count) {
    static_assert(rows_at_once <= 4);
    int64_t strays = 0;
#pragma omp simd reduction(+ : strays)
    for (int64_t i = 0; i < count; ++i) strays += has_strayed(significands_[i]) ? 1 : 0;
    for (int64_t i = 0; strays != 0; ++i) {
      if (!has_strayed(significands_[i])) continue;
      int exponent = 0;
      significands_[i] = std::frexp(significands_[i], &exponent);
      exponents_[i] += exponent;
      scales_[i] = std::ldexp(1, static_cast<int>(std::clamp<int64_t>(exponents_[i], -1000, 1000)));
      --strays;
    }
  }

 private:
  static HWY_INLINE bool has_strayed(double significand) {
    const double size = std::abs(significand);
    return ((size > 0) & (size < 0x1p-200)) | ((size > 0x1p200) & (size < 0x1p1023));
  }

  double significands_[most_scanned_columns];
  double scales_[most_scanned_columns];
  int64_t exponents_[most_scanned_columns];
};

template <class T, class Columns>
HWY_INLINE void scan_piece(Columns& running, T* out, const T* x, int64_t begin, int64_t end,
                           bool exclusive) {
  // NOLINTNEXTLINE(bugprone-branch-clone): it does not look inside OpenMP's loops.
  if (exclusive) {
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) {
      const T before = running.total(i);
      running.absorb(i, x[i]);
      out[i] = before;
    }
  } else {
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) {
      running.absorb(i, x[i]);
      out[i] = running.total(i);
    }
  }
}

template <class T, class Columns>
void scan_columns(const ScannedRows& rows) {
  constexpr int64_t piece = 64;
  const int64_t count = rows.shape.columns;
  Columns running(count);
  for (int64_t top = 0; top < rows.shape.rows; top += rows_at_once) {
    for (int64_t begin = 0; begin < count; begin += piece) {
      for (int64_t row = top; row < std::min(top + rows_at_once, rows.shape.rows); ++row) {
        // The processor does not foresee the jump to the next rows.
        const int64_t next = std::min(row + rows_at_once, rows.shape.rows - 1);
        for (int64_t i = begin; i < std::min(begin + piece, count); i += 64 / sizeof(T)) {
          hwy::Prefetch(rows.x + next * rows.x_stride + i * sizeof(T));
          hwy::Prefetch(rows.out + next * rows.out_stride + i * sizeof(T));
        }
        scan_piece(running, reinterpret_cast<T*>(rows.out + row * rows.out_stride),
                   reinterpret_cast<const T*>(rows.x + row * rows.x_stride), begin,
                   std::min(begin + piece, count), rows.exclusive);
      }
    }
    running.end_rows(count);
  }
}

template <class T, class Running>
constexpr ScanColumns running_scan = scan_columns<T, RunningColumns<T, Running>>;

ScanColumns column_scan(DType dtype, bool multiplies) {
  if (dtype == DType::f32)
    return multiplies ? scan_columns<float, NarrowProducts> : running_scan<float, FloatSum<float>>;
  if (dtype == DType::f64)
    return multiplies ? running_scan<double, FloatProduct> : running_scan<double, FloatSum<double>>;
  return running_scan<uint64_t, WrappingSum>;
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(column_scan);

ScanColumns find_column_scan(DType dtype, bool multiplies) {
  return OPDOCK_CPU_DISPATCH(column_scan)(dtype, multiplies);
}

}  // namespace opdock::cpu
#endif
