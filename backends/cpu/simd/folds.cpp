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

template <Fold fold, class T>
void each_column(void* results, const void* x, int64_t row_stride, TileShape shape) {
  using V = Value<T>;
  const T* source = static_cast<const T*>(x);
  T* target = static_cast<T*>(results);
  int64_t left = shape.columns;
  for (; left >= lanes<T>; left -= lanes<T>, source += lanes<T>, target += lanes<T>) {
    V result = V::load(source);
    for (int64_t row = 1; row < shape.rows; ++row) {
      result = combine<fold>(result, V::load(source + row * row_stride));
    }
    result.store(target);
  }
  if (left == 0) return;
  V result(identity_of<T>(fold));
  for (int64_t row = 0; row < shape.rows; ++row) {
    result = combine<fold>(result, V::load_first(source + row * row_stride, left));
  }
  result.store_first(target, left);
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

FoldLoops find_vector_folds(Fold fold, DType dtype) {
  return OPDOCK_CPU_DISPATCH(vector_folds)(fold, dtype);
}

}  // namespace opdock::cpu
#endif
