// Bounds the temporaries of a translation of several steps, by taking a part of its input at a
// time.
#pragma once

#include <functional>

#include "operators/conversion.hpp"

namespace opdock::onnx {

/// Joins `compute(begin, end)` along `axis`, for ranges that cover [0, count). `bytes` is the size
/// that the temporaries would have in one piece. A plan gives every slab the same memory for them,
/// which then stays in the cache. A result that is no view is written straight into its place.
inline Tensor in_slabs(int64_t count, int64_t axis, double bytes,
                       const std::function<Tensor(int64_t, int64_t)>& compute) {
  constexpr double least_slab_bytes = 1 << 20;
  // Each slab costs its calls, which on a GPU are launches.
  constexpr double most_slabs = 16;
  const auto slabs =
      std::min(count, static_cast<int64_t>(std::min(bytes / least_slab_bytes, most_slabs)));
  if (slabs <= 1) return compute(0, count);
  const int64_t size = (count + slabs - 1) / slabs;
  std::vector<Tensor> parts;
  for (int64_t begin = 0; begin < count; begin += size)
    parts.push_back(compute(begin, std::min(begin + size, count)));
  return concat(parts, axis);
}

/// For steps that keep the slices of x along `axis` apart, and whose temporaries are as large as x.
inline Tensor in_slabs_of(const Tensor& x, int64_t axis,
                          const std::function<Tensor(const Tensor&)>& compute) {
  const auto bytes =
      static_cast<double>(x.element_count()) * static_cast<double>(size_of(x.dtype()));
  return in_slabs(x.shape()[axis], axis, bytes,
                  [&](int64_t begin, int64_t end) { return compute(slice(x, axis, begin, end)); });
}

}  // namespace opdock::onnx
