#include "reduction/reducers.hpp"

#include <algorithm>
#include <array>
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

/// These two are for the extremes of narrow and unsigned integers, which the compiler vectorises.
template <Fold fold, class T>
void fold_each_row(void* results, const void* x, int64_t row_stride, TileShape shape) {
  for (int64_t row = 0; row < shape.rows; ++row) {
    const T* terms = static_cast<const T*>(x) + row * row_stride;
    T result = identity_of<T>(fold);
    if constexpr (fold == Fold::max) {
#pragma omp simd reduction(max : result)
      for (int64_t i = 0; i < shape.columns; ++i) result = terms[i] > result ? terms[i] : result;
    } else {
#pragma omp simd reduction(min : result)
      for (int64_t i = 0; i < shape.columns; ++i) result = terms[i] < result ? terms[i] : result;
    }
    static_cast<T*>(results)[row] = result;
  }
}

template <Fold fold, class T>
void fold_each_column(void* results, const void* x, int64_t row_stride, TileShape shape) {
  T* const folded = static_cast<T*>(results);
  std::fill_n(folded, shape.columns, identity_of<T>(fold));
  for (int64_t row = 0; row < shape.rows; ++row) {
    const T* terms = static_cast<const T*>(x) + row * row_stride;
#pragma omp simd
    for (int64_t i = 0; i < shape.columns; ++i) folded[i] = combine<fold>(folded[i], terms[i]);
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

/// The index of the first largest or smallest term, or of the first NaN.
template <Fold how, class T>
struct FirstExtreme {
  static constexpr Fold fold = how;
  T value = identity_of<T>(fold);
  int64_t index = 0;

  static bool is_nan(T x) { return functors::scalar::is_nan(Value<T>(x)); }
  static bool beats(T a, T b) { return fold == Fold::max ? a > b : a < b; }
  bool loses_to(T other) const { return beats(other, value) || (is_nan(other) && !is_nan(value)); }

  /// Skips the groups of dense terms that `extreme` beats all of.
  static int64_t start_of_search(const T* x, int64_t count, T extreme) {
    constexpr int64_t group = 32;
    int64_t start = 0;
    for (; start + group <= count; start += group) {
      int beaten = 0;
#pragma omp simd reduction(+ : beaten)
      for (int64_t i = 0; i < group; ++i) beaten += beats(extreme, x[start + i]) ? 1 : 0;
      if (beaten != group) break;
    }
    return start;
  }

  /// Only a new extreme is looked for among its terms, which keeps the fold vectorised.
  void absorb(T partial, const T* x, const Terms& terms) {
    if (!loses_to(partial)) return;
    const int64_t stride = terms.term_stride;
    int64_t place = stride == 1 ? start_of_search(x, terms.count, partial) : 0;
    while (x[place * stride] != partial && !is_nan(x[place * stride])) ++place;
    *this = {partial, terms.first_index + place};
  }

  /// The first terms of outputs that lie side by side. Each has a new extreme, at a place that no
  /// branch could predict, so all are searched together.
  static void absorb_first_columns(FirstExtreme* states, const T* partials, int64_t count,
                                   const Terms& terms) {
    constexpr int64_t width = 256;
    for (int64_t first = 0; first < count; first += width) {
      const int64_t columns = std::min(width, count - first);
      const T* const extremes = partials + first;
      std::array<int32_t, width> places{};
      for (auto term = static_cast<int32_t>(terms.count); term-- > 0;) {
        const T* const x = static_cast<const T*>(terms.x) + term * terms.term_stride + first;
#pragma omp simd
        for (int64_t i = 0; i < columns; ++i) {
          const int32_t is_found = -static_cast<int32_t>((x[i] == extremes[i]) | is_nan(x[i]));
          places[i] ^= (places[i] ^ term) & is_found;
        }
      }
      for (int64_t i = 0; i < columns; ++i) states[first + i] = {extremes[i], places[i]};
    }
  }

  void merge(const FirstExtreme& later) {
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
  if constexpr (std::is_same_v<State, FirstExtreme<State::fold, T>>) {
    if (terms.first_index == 0 && terms.output_stride == 1)
      return State::absorb_first_columns(state, partial, count, terms);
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
  if constexpr (std::is_integral_v<T> && State::fold != Fold::sum) {
    if (folds.each_row == nullptr)
      folds = {fold_each_row<State::fold, T>, fold_each_column<State::fold, T>};
  }
  return {folds, start<State>, absorb<State, T>, merge<State>, finish<State>};
}

}  // namespace

Reducer find_reducer(Reduction reduction, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T /*type*/) -> Reducer {
    if constexpr (!Half<T>) {
      if (reduction == Reduction::max) return reducer_of<Exact<Fold::max, T>, T>();
      if (reduction == Reduction::min) return reducer_of<Exact<Fold::min, T>, T>();
      if (reduction == Reduction::argmax) return reducer_of<FirstExtreme<Fold::max, T>, T>();
      if (reduction == Reduction::argmin) return reducer_of<FirstExtreme<Fold::min, T>, T>();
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
