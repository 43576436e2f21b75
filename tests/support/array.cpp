#include "support/array.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

namespace opdock::test {
namespace {

constexpr int64_t guard_elements = 64;

// Not <random>, whose distributions differ between standard libraries.
uint64_t random_bits() {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state >> 11;
}

template <class T>
void put(std::byte* place, double value) {
  using Step =
      std::conditional_t<Half<T>, float, std::conditional_t<std::is_integral_v<T>, int64_t, T>>;
  const auto element = static_cast<T>(static_cast<Step>(value));
  std::memcpy(place, &element, sizeof(T));
}

auto putter(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) { return &put<T>; });
}

template <class T>
std::vector<T> special_elements() {
  using Limits = std::numeric_limits<std::conditional_t<Half<T>, float, T>>;
  std::vector<T> values;
  if constexpr (std::is_integral_v<T>) {
    for (const int64_t value : {0, 1, -1, 2, -2, 3, -3, 7, -7, 63, 64, 16777217}) {
      values.push_back(static_cast<T>(value));
    }
    values.insert(values.end(), {Limits::min(), static_cast<T>(Limits::min() + 1), Limits::max(),
                                 static_cast<T>(Limits::max() - 1)});
  } else {
    using Wide = decltype(Limits::max());
    for (const Wide size : std::initializer_list<Wide>{0,
                                                       0.5,
                                                       0.625,
                                                       1,
                                                       1.5,
                                                       2,
                                                       3,
                                                       4,
                                                       10,
                                                       20,
                                                       87.5,
                                                       88.5,
                                                       89,
                                                       100,
                                                       104,
                                                       255.5,
                                                       65504,
                                                       0x1p31,
                                                       0x1p32,
                                                       0x1p63,
                                                       0x1p64,
                                                       0x1p-24,
                                                       0x1p-70,
                                                       Limits::denorm_min(),
                                                       Limits::min(),
                                                       Limits::max(),
                                                       Limits::infinity(),
                                                       Limits::quiet_NaN()}) {
      values.insert(values.end(), {static_cast<T>(size), static_cast<T>(-size)});
    }
  }
  return values;
}

}  // namespace

Array::Array(DType element_dtype, Shape extents, Layout layout)
    : dtype(element_dtype),
      shape(std::move(extents)),
      strides(shape.size()),
      offset(guard_elements + (layout == Layout::offset ? 1 : 0)) {
  std::vector<size_t> innermost_first(shape.size());
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  if (layout == Layout::transposed) std::reverse(innermost_first.begin(), innermost_first.end());
  if (layout == Layout::channels_last && shape.size() > 2) {
    std::rotate(innermost_first.begin(), innermost_first.end() - 2, innermost_first.end() - 1);
  }
  int64_t step = layout == Layout::gapped ? 2 : 1;
  for (const size_t axis : innermost_first) {
    const bool is_last = axis + 1 == shape.size();
    if (layout == (is_last ? Layout::broadcast_columns : Layout::broadcast_rows)) continue;
    strides[axis] = step;
    step *= std::max<int64_t>(shape[axis], 1) + (is_last && layout == Layout::padded_rows ? 3 : 0);
  }
  bytes.resize((offset + step + guard_elements) * size_of(dtype));
  // As a float of any width this is NaN, which spoils any result that reads a gap.
  std::memset(bytes.data(), dtype == DType::boolean ? 1 : 0xff, bytes.size());
}

Array Array::of(DType dtype, const Shape& shape, const std::vector<double>& values) {
  Array array(dtype, shape);
  const auto put = putter(dtype);
  size_t i = 0;
  for (const size_t place : array.places()) put(&array.bytes[place], values.at(i++));
  return array;
}

Array Array::random(DType dtype, const Shape& shape, Layout layout, Range range) {
  if (dtype == DType::boolean) range = {0, 1};
  if (is_unsigned_integer(dtype)) range.low = std::max(range.low, 0.0);
  const bool is_whole = !is_float(dtype);
  const double width = range.high - range.low + (is_whole ? 1 : 0);
  Array array(dtype, shape, layout);
  const auto put = putter(dtype);
  std::byte* bytes = array.bytes.data();
  for (const size_t place : array.places()) {
    const double value = range.low + width * static_cast<double>(random_bits()) * 0x1p-53;
    put(bytes + place, is_whole ? std::floor(value) : value);
  }
  return array;
}

Array Array::special_values(DType dtype) {
  if (dtype == DType::boolean) return of(dtype, {2}, {0, 1});
  return visit_dtype(dtype, [&]<class T>(T) {
    const auto values = special_elements<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>();
    Array array(dtype, {std::ssize(values)});
    std::memcpy(&array.bytes[array.offset * sizeof(T)], values.data(), values.size() * sizeof(T));
    return array;
  });
}

Array Array::every_half(DType dtype) {
  Array array(dtype, {65536});
  uint16_t bits = 0;
  for (const size_t place : array.places()) {
    std::memcpy(&array.bytes[place], &bits, sizeof(bits));
    ++bits;
  }
  return array;
}

Array Array::sprinkled(DType dtype, const Shape& shape, Layout layout, int spacing) {
  Array array = random(dtype, shape, layout);
  const Array specials = special_values(dtype);
  const std::vector<size_t> sources = specials.places();
  for (const size_t place : array.places()) {
    if (random_integer(1, spacing) != 1) continue;
    const size_t source = sources[random_integer(0, std::ssize(sources) - 1)];
    std::memcpy(&array.bytes[place], &specials.bytes[source], size_of(dtype));
  }
  return array;
}

Array Array::viewed(Shape new_shape, Shape new_strides) const {
  Array array = *this;
  array.shape = std::move(new_shape);
  array.strides = std::move(new_strides);
  return array;
}

Tensor Array::storage_on(Device device) const {
  return from_bytes(bytes, {static_cast<int64_t>(bytes.size() / size_of(dtype))}, dtype, device);
}

std::vector<size_t> Array::places() const {
  std::vector<size_t> all(element_count(shape));
  if (all.empty()) return all;
  size_t* places = all.data();
  places[0] = offset * size_of(dtype);
  size_t known = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const size_t step = strides[axis] * size_of(dtype);
    const size_t end = known * shape[axis];
    for (size_t i = known; i < end; ++i) places[i] = places[i - known] + step;
    known = end;
  }
  return all;
}

std::string Array::text() const {
  return std::string(name_of(dtype)) + to_string(shape) + " by " + to_string(strides);
}

std::vector<std::byte> bytes_of(const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.byte_count());
  tensor.read(bytes);
  return bytes;
}

double value_at(const std::byte* place, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T element) {
    std::memcpy(static_cast<void*>(&element), place, sizeof(T));
    return static_cast<double>(static_cast<std::conditional_t<Half<T>, float, T>>(element));
  });
}

int64_t random_integer(int64_t low, int64_t high) {
  return low + static_cast<int64_t>((random_bits() >> 16) % static_cast<uint64_t>(high - low + 1));
}

}  // namespace opdock::test
