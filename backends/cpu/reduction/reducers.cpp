#include "reduction/reducers.hpp"

#include <cmath>
#include <opdock/functors/scalar.hpp>
#include <opdock/sdk/host.hpp>

#include "reduction/float_sum.hpp"

namespace opdock::cpu {
namespace {

using functors::scalar::Value;

template <Fold fold, class T>
T combine(T a, T b) {
  const Value<T> left(a);
  const Value<T> right(b);
  return (fold == Fold::sum   ? left + right
          : fold == Fold::max ? max(left, right)
                              : min(left, right))
      .raw;
}

template <Fold fold, class T, bool each_row>
void scalar_fold(void* results, const void* x, int64_t row_stride, TileShape shape) {
  const int64_t outputs = each_row ? shape.rows : shape.columns;
  const int64_t terms = each_row ? shape.columns : shape.rows;
  for (int64_t output = 0; output < outputs; ++output) {
    const T* first = static_cast<const T*>(x) + (each_row ? output * row_stride : output);
    T result = identity_of<T>(fold);
    for (int64_t i = 0; i < terms; ++i) {
      result = combine<fold>(result, first[each_row ? i : i * row_stride]);
    }
    static_cast<T*>(results)[output] = result;
  }
}

/// For results that are exact in T: extremes, and sums of integers.
template <Fold how, class T>
struct Exact {
  static constexpr Fold fold = how;
  T value = identity_of<T>(fold);

  void absorb(T partial) { value = combine<fold>(value, partial); }
  void merge(const Exact& later) { absorb(later.value); }
  T result(int64_t /*term_count*/) const { return value; }
};

template <class T, bool is_mean>
struct Total : FloatSum<T> {
  static constexpr Fold fold = Fold::sum;

  void merge(const Total& later) { this->absorb(later.total()); }
  T result(int64_t term_count) const {
    return static_cast<T>(is_mean ? this->total() / static_cast<double>(term_count)
                                  : this->total());
  }
};

template <class T>
struct FirstLargest {
  static constexpr Fold fold = Fold::max;
  T value = identity_of<T>(fold);
  int64_t index = 0;

  static bool is_nan(T x) { return functors::scalar::is_nan(Value<T>(x)); }
  bool loses_to(T other) const { return other > value || (is_nan(other) && !is_nan(value)); }

  /// Skips the groups of dense terms that are all smaller than `largest`.
  static int64_t start_of_search(const T* x, int64_t count, T largest) {
    constexpr int64_t group = 32;
    int64_t start = 0;
    for (; start + group <= count; start += group) {
      int smaller = 0;
#pragma omp simd reduction(+ : smaller)
      for (int64_t i = 0; i < group; ++i) smaller += x[start + i] < largest ? 1 : 0;
      if (smaller != group) break;
    }
    return start;
  }

  /// Only a new largest element is looked for among its terms, which keeps the fold vectorised.
  void absorb(T partial, const T* x, const Terms& terms) {
    if (!loses_to(partial)) return;
    const int64_t stride = terms.term_stride;
    int64_t place = stride == 1 ? start_of_search(x, terms.count, partial) : 0;
    while (x[place * stride] != partial && !is_nan(x[place * stride])) ++place;
    *this = {partial, terms.first_index + place};
  }
  void merge(const FirstLargest& later) {
    if (loses_to(later.value)) *this = later;
  }
  int64_t result(int64_t /*term_count*/) const { return index; }
};

template <class State>
void start(void* states, int64_t count) {
  for (int64_t i = 0; i < count; ++i) new (static_cast<State*>(states) + i) State;
}

template <class State, class T>
void absorb(void* states, const void* partials, int64_t count, const Terms& terms) {
  auto* state = static_cast<State*>(states);
  const auto* partial = static_cast<const T*>(partials);
  if constexpr (std::is_same_v<State, FirstLargest<T>>) {
    for (int64_t i = 0; i < count; ++i) {
      state[i].absorb(partial[i], static_cast<const T*>(terms.x) + i * terms.output_stride, terms);
    }
  } else {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) state[i].absorb(partial[i]);
  }
}

template <class State>
void merge(void* states, const void* later, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<State*>(states)[i].merge(static_cast<const State*>(later)[i]);
  }
}

template <class State>
void finish(void* out, const void* states, int64_t count, int64_t term_count) {
  for (int64_t i = 0; i < count; ++i) {
    auto result = static_cast<const State*>(states)[i].result(term_count);
    static_cast<decltype(result)*>(out)[i] = result;
  }
}

template <class State, class T>
Reducer reducer_of() {
  static_assert(sizeof(State) <= sizeof(ReducerState));
  FoldLoops folds = find_vector_folds(State::fold, dtype_of<T>);
  if (folds.each_row == nullptr) {
    folds = {scalar_fold<State::fold, T, true>, scalar_fold<State::fold, T, false>};
  }
  return {folds, start<State>, absorb<State, T>, merge<State>, finish<State>};
}

}  // namespace

Reducer find_reducer(Reduction reduction, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T /*type*/) -> Reducer {
    if constexpr (!Half<T>) {
      if (reduction == Reduction::max) return reducer_of<Exact<Fold::max, T>, T>();
      if (reduction == Reduction::min) return reducer_of<Exact<Fold::min, T>, T>();
      if (reduction == Reduction::argmax) return reducer_of<FirstLargest<T>, T>();
    }
    if constexpr (std::is_floating_point_v<T>) {
      return reduction == Reduction::mean ? reducer_of<Total<T, true>, T>()
                                          : reducer_of<Total<T, false>, T>();
    } else if constexpr (sizeof(T) == sizeof(int64_t)) {
      // A wrapping sum has the same bits, signed or not.
      if (reduction == Reduction::sum) return reducer_of<Exact<Fold::sum, int64_t>, int64_t>();
    }
    sdk::decline("there is no such reduction of " + std::string(name_of(dtype)));
  });
}

}  // namespace opdock::cpu
