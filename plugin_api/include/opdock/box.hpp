// Boxes the arguments that are no tensors. Generated wrappers call these.
#pragma once

#include <opdock/abi/value.h>

#include <limits>
#include <opdock/dtype.hpp>
#include <opdock/shape.hpp>
#include <optional>
#include <type_traits>
#include <utility>

namespace opdock {

template <class T>
concept Number = std::is_arithmetic_v<T>;

template <Number T>
od_value box(T number) {
  if constexpr (std::is_same_v<T, bool>) {
    return od_box_bool(number);
  } else if constexpr (std::is_floating_point_v<T>) {
    return od_box_float(static_cast<double>(number));
  } else {
    if (std::cmp_greater(+number, std::numeric_limits<int64_t>::max())) {
      throw Error(OD_INVALID_ARGUMENT,
                  std::to_string(number) + " is too large for a number; pass a u64 tensor");
    }
    return od_box_int(static_cast<int64_t>(number));
  }
}

template <class Choice>
  requires std::is_enum_v<Choice>
od_value box(Choice choice) {
  return od_box_int(static_cast<int64_t>(choice));
}

inline od_value box(DType dtype) { return od_box_dtype(raw(dtype)); }
inline od_value box(const char* text) { return od_box_string(text); }
inline od_value box(Ints values) { return od_box_ints(values.data(), values.count()); }
inline od_value box(Floats values) { return od_box_floats(values.data(), values.count()); }

}  // namespace opdock
