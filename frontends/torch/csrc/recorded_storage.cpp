#include "recorded_storage.hpp"

#include <algorithm>
#include <numeric>

#include "calls.hpp"
#include "devices.hpp"
#include "errors.hpp"
#include "values.hpp"

namespace opdock::pytorch {
namespace {

using Extents = std::vector<int64_t>;

/// A tensor's elements as a box within its storage, when that is reshaped to `grid`.
struct Window {
  /// The tensor's axes from the largest stride down. Those that do not move keep their places.
  Extents order;
  /// The tensor's extents in that order, with 1 for a broadcast axis.
  Extents shape;
  Extents grid, starts, counts;
  /// If not, only a list of indices describes the elements.
  bool is_box = true;

  Window(const at::Tensor& tensor, int64_t total) : order(tensor.dim()) {
    const auto moves = [&](int64_t axis) {
      return tensor.size(axis) > 1 && tensor.stride(axis) > 0;
    };
    std::iota(order.begin(), order.end(), 0);
    Extents moving;
    std::ranges::copy_if(order, std::back_inserter(moving), moves);
    std::ranges::sort(moving, std::greater(), [&](int64_t axis) { return tensor.stride(axis); });
    auto next = moving.begin();
    for (int64_t& axis : order) {
      if (moves(axis)) axis = *next++;
      shape.push_back(moves(axis) ? tensor.size(axis) : 1);
    }

    int64_t outer = total;
    const auto add_axis = [&](int64_t stride, int64_t count) {
      grid.push_back(outer / stride);
      starts.push_back(tensor.storage_offset() % outer / stride);
      counts.push_back(count);
      is_box = is_box && outer % stride == 0 && starts.back() + count <= grid.back();
      outer = stride;
    };
    for (const int64_t axis : moving) add_axis(tensor.stride(axis), tensor.size(axis));
    if (outer > 1) add_axis(1, 1);
  }

  bool is_whole() const { return is_box && counts == grid; }
};

Tensor permuted(const Tensor& value, const Extents& order) {
  return std::ranges::is_sorted(order) ? value : call<"permute">(value, Ints(order));
}

Tensor sliced(const Tensor& value, size_t axis, int64_t start, int64_t stop) {
  if (stop - start == value.shape()[axis]) return value;
  return call<"slice">(value, static_cast<int64_t>(axis), start, stop);
}

/// The place of each of the tensor's elements in its storage.
Tensor places_of(const at::Tensor& tensor) {
  Extents places{tensor.storage_offset()};
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    Extents inner;
    inner.reserve(places.size() * tensor.size(axis));
    for (const int64_t place : places) {
      for (int64_t i = 0; i < tensor.size(axis); ++i)
        inner.push_back(place + i * tensor.stride(axis));
    }
    places = std::move(inner);
  }
  return opdock::tensor(places, device_at(tensor.device().index()));
}

int64_t capacity_of(const Block& block, const at::Tensor& tensor) {
  return static_cast<int64_t>(block.bytes) / tensor.element_size();
}

/// All of the storage's elements, in `shape`. Those that were never written are zeros.
Tensor contents(const Block& block, const at::Tensor& tensor, Ints shape) {
  const DType dtype = dtype_for(tensor.scalar_type());
  if (!block.elements) return expanded(zeros({}, dtype, device_at(block.index)), shape);
  decline_unless(block.elements.dtype() == dtype, "a plan cannot view a storage in two dtypes");
  return reshaped(block.elements, shape);
}

/// `all` with the window replaced by `part`. Both are already cut to it along the earlier axes.
Tensor with_part(const Tensor& all, const Tensor& part, const Window& window, size_t axis) {
  if (all.shape() == part.shape()) return part;
  const int64_t start = window.starts[axis];
  const int64_t stop = start + window.counts[axis];
  std::vector<Tensor> pieces;
  if (start > 0) pieces.push_back(sliced(all, axis, 0, start));
  pieces.push_back(with_part(sliced(all, axis, start, stop), part, window, axis + 1));
  if (stop < window.grid[axis]) pieces.push_back(sliced(all, axis, stop, window.grid[axis]));
  if (pieces.size() == 1) return pieces[0];
  return call<"concat">(Inputs(pieces), static_cast<int64_t>(axis));
}

}  // namespace

bool is_read_in_place(const at::Tensor& tensor) {
  return tensor.numel() == 0 ||
         Window(tensor, capacity_of(block_of(tensor.storage()), tensor)).is_box;
}

Tensor read_recorded(const Block& block, const at::Tensor& tensor) {
  const int64_t total = capacity_of(block, tensor);
  const Ints shape = ints(tensor.sizes());
  const Window window(tensor, total);
  if (!window.is_box)
    return reshaped(call<"take">(contents(block, tensor, {total}), places_of(tensor)), shape);

  Tensor value = contents(block, tensor, Ints(window.is_whole() ? window.shape : window.grid));
  for (size_t axis = 0; !window.is_whole() && axis < window.grid.size(); ++axis)
    value = sliced(value, axis, window.starts[axis], window.starts[axis] + window.counts[axis]);
  Extents inverse(window.order.size());
  for (size_t i = 0; i < inverse.size(); ++i) inverse[window.order[i]] = static_cast<int64_t>(i);
  return expanded(permuted(reshaped(value, Ints(window.shape)), inverse), shape);
}

void write_recorded(Block& block, const at::Tensor& tensor, const Tensor& value) {
  const int64_t total = capacity_of(block, tensor);
  const Window window(tensor, total);
  decline_unless(element_count(Ints(window.shape)) == tensor.numel(),
                 "more than one element of the written-to tensor refers to one memory location");
  if (window.is_whole()) {
    block.elements = permuted(value, window.order);
  } else if (window.is_box) {
    const Tensor part = reshaped(permuted(value, window.order), Ints(window.counts));
    block.elements = with_part(contents(block, tensor, Ints(window.grid)), part, window, 0);
  } else {
    block.elements = call<"scatter">(contents(block, tensor, {total}), places_of(tensor),
                                     reshaped(value, {tensor.numel()}));
  }
}

}  // namespace opdock::pytorch
