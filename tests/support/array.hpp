// A tensor's bytes and layout on the host, from which each device gets its own copy.
#pragma once

#include <opdock/runtime.hpp>
#include <string>
#include <vector>

namespace opdock::test {

using Shape = std::vector<int64_t>;

enum class Layout {
  dense,
  offset,             ///< Dense, and one element past an aligned address.
  transposed,         ///< The axes in reverse order.
  channels_last,      ///< Axis 1 innermost.
  padded_rows,        ///< Dense rows with gaps between them.
  gapped,             ///< A gap after each element.
  broadcast_rows,     ///< A stride of 0 along every axis but the last.
  broadcast_columns,  ///< A stride of 0 along the last axis.
};

inline constexpr Layout output_layouts[] = {Layout::dense,       Layout::offset,
                                            Layout::transposed,  Layout::channels_last,
                                            Layout::padded_rows, Layout::gapped};
inline constexpr Layout input_layouts[] = {
    Layout::dense,       Layout::offset, Layout::transposed,     Layout::channels_last,
    Layout::padded_rows, Layout::gapped, Layout::broadcast_rows, Layout::broadcast_columns};

/// Unsigned integers get the part that is not negative.
struct Range {
  double low = -4;
  double high = 4;
};

struct Array {
  /// Every byte holds a guard value, and guards surround the elements.
  Array(DType element_dtype, Shape extents, Layout layout = Layout::dense);

  /// `values`, as many as there are elements, in row-major order.
  static Array of(DType dtype, const Shape& shape, const std::vector<double>& values);
  static Array random(DType dtype, const Shape& shape, Layout layout = Layout::dense,
                      Range range = {});
  /// Of rank 1: zeros, extremes, infinities, NaN, denormals, and the thresholds of functions.
  static Array special_values(DType dtype);
  /// Of rank 1: all 65,536 values of f16 or bf16.
  static Array every_half(DType dtype);
  /// Random, with a special value in about one element out of `spacing`.
  static Array sprinkled(DType dtype, const Shape& shape, Layout layout, int spacing);

  /// The same bytes, seen otherwise.
  Array viewed(Shape new_shape, Shape new_strides) const;

  /// All the bytes, guards included, as a tensor of rank 1.
  Tensor storage_on(Device device) const;
  Tensor view_of(const Tensor& storage) const { return storage.view(shape, strides, offset); }
  Tensor on(Device device) const { return view_of(storage_on(device)); }

  /// Where each element starts in `bytes`, in row-major order.
  std::vector<size_t> places() const;
  std::string text() const;

  DType dtype;
  Shape shape;
  Shape strides;
  int64_t offset;
  std::vector<std::byte> bytes;
};

std::vector<std::byte> bytes_of(const Tensor& tensor);
double value_at(const std::byte* place, DType dtype);

/// From one seeded sequence.
int64_t random_integer(int64_t low, int64_t high);

template <class T, size_t count>
T random_choice(const T (&choices)[count]) {
  return choices[random_integer(0, count - 1)];
}

}  // namespace opdock::test
