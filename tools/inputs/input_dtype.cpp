#include "inputs/input_dtype.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <opdock/cpp/call.hpp>

namespace opdock::tools {
namespace {

/// A number of any dtype: the sum of its two parts. Casting there and back would not do as a test,
/// since -1 returns from u64 unchanged.
struct ExactNumber {
  double rounded;
  /// What a double cannot hold of a 64-bit integer.
  int64_t remainder = 0;

  bool is_same_as(const ExactNumber& other) const {
    return remainder == other.remainder &&
           (rounded == other.rounded || (std::isnan(rounded) && std::isnan(other.rounded)));
  }
};

template <class T>
T element_at(const std::vector<std::byte>& bytes, size_t index) {
  T element{};
  std::memcpy(static_cast<void*>(&element), &bytes[index * sizeof(T)], sizeof(T));
  return element;
}

template <class T>
ExactNumber exact_number_at(const std::vector<std::byte>& bytes, size_t index) {
  const T element = element_at<T>(bytes, index);
  if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    // Each half fits a double, and so does the error of their sum.
    const auto low = static_cast<double>(element & 0xffffffff);
    const double high = static_cast<double>(element >> 32) * 0x1p32;
    const double sum = high + low;
    return {sum, static_cast<int64_t>(low - (sum - high))};
  } else if constexpr (Half<T>) {
    return {static_cast<float>(element)};
  } else {
    return {static_cast<double>(element)};
  }
}

class Elements {
 public:
  explicit Elements(const Tensor& tensor) : dtype_(tensor.dtype()), bytes_(tensor.byte_count()) {
    tensor.read(bytes_);
    at_ = visit_dtype(dtype_, [](auto zero) { return &exact_number_at<decltype(zero)>; });
  }

  ExactNumber operator[](size_t index) const { return at_(bytes_, index); }
  std::string text(size_t index) const {
    if (dtype_ == DType::i64) return fmt::format("{}", element_at<int64_t>(bytes_, index));
    if (dtype_ == DType::u64) return fmt::format("{}", element_at<uint64_t>(bytes_, index));
    if (dtype_ == DType::f32) return fmt::format("{}", element_at<float>(bytes_, index));
    return fmt::format("{}", (*this)[index].rounded);
  }

 private:
  DType dtype_;
  std::vector<std::byte> bytes_;
  ExactNumber (*at_)(const std::vector<std::byte>&, size_t);
};

std::vector<int64_t> position_of(size_t index, Ints shape) {
  std::vector<int64_t> position = row_major_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    position[axis] = static_cast<int64_t>(index) / position[axis] % shape[axis];
  return position;
}

}  // namespace

Tensor convert_input(const Tensor& input, DType wanted, const std::string& name,
                     std::ostream* log) {
  if (input.dtype() == wanted) return input;
  const Tensor on_host = input.to(input.device().host());
  const Tensor converted = call("cast", {on_host, wanted});
  const bool may_round = input.dtype() == DType::f64 && wanted == DType::f32;
  const Elements before(on_host);
  const Elements after(converted);
  const auto count = static_cast<size_t>(input.element_count());
  size_t rounded_count = 0;
  for (size_t i = 0; i < count; ++i) {
    if (before[i].is_same_as(after[i])) continue;
    ++rounded_count;
    if (may_round && std::isfinite(after[i].rounded)) continue;
    throw Error(
        OD_INVALID_ARGUMENT,
        fmt::format("input '{0}' is {1}, but the model takes {2}, which cannot hold the {3} "
                    "at {4}; convert the array to {2} as you see fit",
                    name, name_of(input.dtype()), name_of(wanted), before.text(i),
                    to_string(position_of(i, input.shape()))));
  }
  if (may_round && log != nullptr) {
    *log << fmt::format(
        "opdock: converted the input {} from f64 to f32, which rounded {} of its {} values\n", name,
        rounded_count, count);
  }
  return converted.to(input.device());
}

}  // namespace opdock::tools
