#include "simd/folds.hpp"

// clang-format off
#include "machine/target.hpp"
#define HWY_TARGET_INCLUDE "simd/folds.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "simd/fold-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opdock::cpu::HWY_NAMESPACE {
namespace {

template <Fold fold, class T>
void each_row(void* results, const void* x, int64_t row_stride, TileShape shape) {
  for (int64_t row = 0; row < shape.rows; ++row) {
    static_cast<T*>(results)[row] =
        fold_row<fold>(static_cast<const T*>(x) + row * row_stride, shape.columns);
  }
}

/// Folds some rows of `x` into `results`, whose old values count if `continues`.
template <Fold fold, int rows, class T>
HWY_INLINE void fold_into(T* results, bool continues, const T* x, int64_t row_stride,
                          int64_t columns) {
  using V = Value<T>;
  const auto folded = [&](int64_t column) HWY_ATTR {
    const T* top = x + column;
    V result = V::load(top);
    if constexpr (rows == 4) {
      const V lower = combine<fold>(V::load(top + 2 * row_stride), V::load(top + 3 * row_stride));
      result = combine<fold>(combine<fold>(result, V::load(top + row_stride)), lower);
    }
    return continues ? combine<fold>(V::load(results + column), result) : result;
  };
  // The last vector may overlap the one before, so it is read before anything is written.
  const int64_t last = columns - lanes<T>;
  const V end = folded(last);
  for (int64_t column = 0; column < last; column += lanes<T>)
    folded(column).store(results + column);
  end.store(results + last);
}

/// A few rows at a time are read from end to end, which is the order that prefetchers follow.
template <Fold fold, class T>
void each_column(void* results, const void* x, int64_t row_stride, TileShape shape) {
  using V = Value<T>;
  const T* source = static_cast<const T*>(x);
  T* target = static_cast<T*>(results);
  if (shape.columns < lanes<T>) {
    V result(identity_of<T>(fold));
    for (int64_t row = 0; row < shape.rows; ++row) {
      result = combine<fold>(result, V::load_first(source + row * row_stride, shape.columns));
    }
    result.store_first(target, shape.columns);
    return;
  }
  int64_t row = 0;
  for (; row + 4 <= shape.rows; row += 4) {
    fold_into<fold, 4>(target, row != 0, source + row * row_stride, row_stride, shape.columns);
  }
  for (; row < shape.rows; ++row) {
    fold_into<fold, 1>(target, row != 0, source + row * row_stride, row_stride, shape.columns);
  }
}

template <Fold fold>
void fold_shifted(float* out, const std::byte* x, int64_t row_stride, Ints shifts,
                  TileShape shape) {
  for (int64_t row = 0; row < shape.rows; ++row, out += shape.columns) {
    if (shape.columns >= 4 * lanes<float>) {
      fold_shifted_row<fold, 4>(out, x + row * row_stride, shifts, shape.columns);
    } else {
      fold_shifted_row<fold, 1>(out, x + row * row_stride, shifts, shape.columns);
    }
  }
}

ShiftedFold shifted_fold(Fold fold) {
  return fold == Fold::sum ? fold_shifted<Fold::sum> : fold_shifted<Fold::max>;
}

template <class T>
FoldLoops loops_of(Fold fold) {
  switch (fold) {
    case Fold::sum: return {each_row<Fold::sum, T>, each_column<Fold::sum, T>};
    case Fold::max: return {each_row<Fold::max, T>, each_column<Fold::max, T>};
    case Fold::min: return {each_row<Fold::min, T>, each_column<Fold::min, T>};
  }
  return {};
}

FoldLoops vector_folds(Fold fold, DType dtype) {
  switch (dtype) {
    case DType::f32: return loops_of<float>(fold);
    case DType::f64: return loops_of<double>(fold);
    case DType::i32: return loops_of<int32_t>(fold);
    case DType::i64: return loops_of<int64_t>(fold);
    default: return {};
  }
}

}  // namespace
}  // namespace opdock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdock::cpu {

HWY_EXPORT(vector_folds);
HWY_EXPORT(shifted_fold);

ShiftedFold find_shifted_fold(Fold fold) { return OPDOCK_CPU_DISPATCH(shifted_fold)(fold); }

FoldLoops find_vector_folds(Fold fold, DType dtype) {
  return OPDOCK_CPU_DISPATCH(vector_folds)(fold, dtype);
}

}  // namespace opdock::cpu
#endif
