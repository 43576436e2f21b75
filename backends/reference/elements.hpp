// Reads and writes single elements by their index, as double, int64_t or uint64_t.
#pragma once

#include <cmath>
#include <concepts>
#include <functional>
#include <opdock/sdk/invocation.hpp>
#include <vector>

namespace opdock::reference {

using sdk::Operand;
using Index = std::vector<int64_t>;

inline Index with_entry(Index index, size_t axis, int64_t entry) {
  index[axis] = entry;
  return index;
}

/// In row-major order.
void for_each_index(Ints shape, const std::function<void(const Index&)>& visit);
/// Every index of `shape` that agrees with `start` outside `axes`, in row-major order.
void for_each_along(Ints shape, const Index& start, Ints axes,
                    const std::function<void(const Index&)>& visit);

template <class T>
T load(Operand operand, const Index& index);
/// Converts as the operator `cast` does.
template <class T>
void store(Operand operand, const Index& index, T value);
/// Bit for bit.
void copy_element(Operand source, const Index& from, Operand target, const Index& to);

/// The elements from `start` onwards along one axis. It looks up the address and the dtype once,
/// where `load` would for each term of a long sum.
template <class T>
class Line {
 public:
  Line(Operand operand, const Index& start, size_t axis);
  T operator[](int64_t k) const { return read_(first_ + k * step_); }

 private:
  const std::byte* first_;
  int64_t step_;
  T (*read_)(const std::byte*);
};

/// The row and the column that hold `index`: along the last axis, and the one before.
template <class T>
Line<T> row_of(Operand operand, const Index& index) {
  return {operand, with_entry(index, index.size() - 1, 0), index.size() - 1};
}
template <class T>
Line<T> column_of(Operand operand, const Index& index) {
  return {operand, with_entry(index, index.size() - 2, 0), index.size() - 2};
}

/// Calls `body` with a zero of the type that holds every value of `dtype`.
template <class Body>
void with_exact_type(DType dtype, Body body) {
  if (is_float(dtype)) {
    body(0.0);
  } else if (is_signed_integer(dtype)) {
    body(int64_t{0});
  } else {
    body(uint64_t{0});
  }
}

/// Integer arithmetic on the result wraps, and storing it keeps the low bits.
inline uint64_t wrapping(std::integral auto value) { return static_cast<uint64_t>(value); }
inline double wrapping(double value) { return value; }

/// Adds up products of T. For floats it is wider than double where the machine has that, so that
/// long sums can judge f64 kernels too.
template <class T>
class Sum {
 public:
  void add(T a, T b = 1) { total_ += static_cast<Total>(a) * static_cast<Total>(b); }
  auto value() const { return static_cast<decltype(wrapping(T{}))>(total_); }
  /// Divides before it rounds, since a sum of floats may overflow where their mean does not.
  double over(double count) const { return static_cast<double>(total_ / count); }

 private:
  using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, long double>;
  Total total_ = 0;
};

/// Whether `a` displaces `b` as the largest, or as the smallest. NaN displaces any number.
template <class T>
bool beats_as_largest(T a, T b) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}
template <class T>
bool beats_as_smallest(T a, T b) {
  return a < b || (std::isnan(a) && !std::isnan(b));
}

}  // namespace opdock::reference
