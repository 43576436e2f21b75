// Assertions on tensors and on failures.
#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <functional>
#include <opdock/runtime.hpp>
#include <sstream>
#include <string>
#include <vector>

namespace opdock::test {

/// The elements as doubles, in row-major order. NaN equals NaN here.
struct Numbers {
  Numbers(std::initializer_list<double> list) : values(list) {}
  explicit Numbers(const Tensor& tensor) {
    visit_dtype(tensor.dtype(), [&]<class T>(T) {
      for (const T element : tensor.values<T>()) {
        values.push_back(
            static_cast<double>(static_cast<std::conditional_t<Half<T>, float, T>>(element)));
      }
    });
  }

  bool is_within(double relative, const Numbers& other) const {
    return std::ranges::equal(values, other.values, [&](double a, double b) {
      return a == b || (std::isnan(a) && std::isnan(b)) ||
             (std::isfinite(b) && std::abs(a - b) <= relative * std::abs(b));
    });
  }
  bool operator==(const Numbers& other) const { return is_within(0, other); }

  friend std::ostream& operator<<(std::ostream& stream, const Numbers& numbers) {
    stream.precision(17);
    for (const double value : numbers.values) stream << value << ' ';
    return stream;
  }

  std::vector<double> values;
};

inline void check_fails(const std::function<void()>& body, const std::string& part,
                        od_code code = OD_INVALID_ARGUMENT) {
  try {
    body();
    FAIL_CHECK("no error; wanted: " << part);
  } catch (const Error& error) {
    const std::string message = error.what();
    CHECK_MESSAGE(message.find(part) != std::string::npos, message);
    CHECK_MESSAGE(error.code() == code, message);
  }
}

}  // namespace opdock::test

#define CHECK_VALUES(tensor, ...) \
  CHECK(opdock::test::Numbers(tensor) == opdock::test::Numbers{__VA_ARGS__})
/// The expression throws an opdock::Error whose message holds the given text.
#define CHECK_FAILS(expression, ...) \
  opdock::test::check_fails([&] { static_cast<void>(expression); }, __VA_ARGS__)
