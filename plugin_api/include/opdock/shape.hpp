// Borrowed lists, and the arithmetic of shapes and strides.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

namespace opdock {

/// A span that a braced list also converts to. Such a list lives to the end of its statement.
template <class T>
class List : public std::span<const T> {
 public:
  using std::span<const T>::span;
  constexpr List(std::span<const T> values) : std::span<const T>(values) {}
  constexpr List(std::initializer_list<T> values)
      : std::span<const T>(values.begin(), values.size()) {}

  std::vector<T> to_vector() const { return {this->begin(), this->end()}; }
  uint32_t count() const { return static_cast<uint32_t>(this->size()); }

  friend bool operator==(const List& a, const List& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
};

using Ints = List<int64_t>;
using Floats = List<double>;

/// "[2, 3]"
inline std::string to_string(Ints values) {
  std::string text = "[";
  for (const int64_t value : values) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(value);
  }
  return text + "]";
}

/// The host refuses any tensor for which this would overflow.
inline int64_t element_count(Ints shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

inline std::vector<int64_t> row_major_strides(Ints shape) {
  std::vector<int64_t> strides(shape.size());
  uint64_t step = 1;  // Unsigned, since a rule may be holding a shape that is yet to be refused.
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<int64_t>(step);
    step *= static_cast<uint64_t>(std::max<int64_t>(shape[axis], 1));
  }
  return strides;
}

inline bool is_row_major(Ints shape, Ints strides) {
  int64_t step = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != step) return element_count(shape) == 0;
    step *= shape[axis];
  }
  return true;
}

}  // namespace opdock
