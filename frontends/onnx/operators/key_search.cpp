#include "operators/key_search.hpp"

#include <bit>
#include <cmath>
#include <map>

#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

/// The position of each key.
template <class Key>
using KeyPositions = std::map<Key, int64_t>;

/// Whether a table with an entry for each integer from the lowest key to the highest is small.
bool are_dense(const KeyPositions<int64_t>& keys) {
  constexpr int64_t far = int64_t{1} << 30;
  const int64_t lowest = keys.begin()->first;
  const int64_t highest = keys.rbegin()->first;
  return lowest > -far && highest < far && highest - lowest < 1024 + 16 * std::ssize(keys);
}

Tensor read_from_table(const KeyPositions<int64_t>& keys, const Tensor& x, int64_t missing,
                       Device host) {
  const int64_t below = keys.begin()->first - 1;
  const int64_t above = keys.rbegin()->first + 1;
  std::vector<int64_t> table(static_cast<size_t>(above - below + 1), missing);
  for (const auto& [key, position] : keys) table[key - below] = position;
  return take(tensor(table, host), minimum(maximum(x, below), above) - below);
}

/// For each element that is among the sorted keys, its index there; for any other, some index. This
/// cuts their range into cells. It gives nothing if keys lie so close that those would be too many.
Tensor guess_by_cell(const std::vector<double>& sorted, const Tensor& x, Device host) {
  const double range = sorted.back() - sorted.front();
  double gap = range;
  for (size_t i = 1; i < sorted.size(); ++i) gap = std::min(gap, sorted[i] - sorted[i - 1]);
  // Each key also gets the cells beside its own, so a device's rounding cannot lose it.
  const double scale = 4 / gap;
  const double most_cells = 16384 + 16 * static_cast<double>(sorted.size());
  if (is_half(x.dtype()) || !(gap > 1e-30 && range < 1e30 && range * scale < most_cells)) return {};
  const auto cell_of = [&](double key) { return static_cast<size_t>((key - sorted[0]) * scale); };
  std::vector<int64_t> table(cell_of(sorted.back()) + 2);
  for (size_t i = 1; i < sorted.size(); ++i)
    std::fill_n(&table[cell_of(sorted[i]) - 1], 3, static_cast<int64_t>(i));
  const Tensor cells = minimum(maximum((x - sorted[0]) * scale, 0.0), range * scale);
  return take(tensor(table, host), cast(cells, DType::i64));
}

/// The same by a binary search, for a list whose length is a power of two.
Tensor guess_by_halves(const Tensor& sorted, const Tensor& x) {
  Tensor found = zeros({}, DType::i64, sorted.device());
  for (int64_t step = sorted.element_count() / 2; step != 0; step /= 2) {
    const Tensor further = found + step;
    found = where(less_equal(take(sorted, further), x), further, found);
  }
  return found;
}

template <class Key>
Tensor search_sorted(const KeyPositions<Key>& keys, const Tensor& x, int64_t missing, Device host) {
  std::vector<Key> sorted;
  std::vector<int64_t> positions;
  for (const auto& [key, position] : keys) {
    sorted.push_back(key);
    positions.push_back(position);
  }
  Tensor found;
  if constexpr (std::is_floating_point_v<Key>) found = guess_by_cell(sorted, x, host);
  sorted.resize(std::bit_ceil(keys.size()), keys.rbegin()->first);
  positions.resize(sorted.size(), keys.rbegin()->second);
  const Tensor list = tensor(sorted, {std::ssize(sorted)}, x.dtype(), host);
  if (!found) found = guess_by_halves(list, x);
  return where(equal(take(list, found), x), take(tensor(positions, host), found), missing);
}

template <class Key>
Tensor position_among_as(const Tensor& keys, const Tensor& x) {
  const Device host = keys.device();
  const std::vector<Key> listed = as_dtype(keys, dtype_of<Key>).template values<Key>();
  const int64_t missing = std::ssize(listed);
  int64_t of_nan = missing;
  KeyPositions<Key> positions;
  for (int64_t i = 0; i < missing; ++i) (std::isnan(listed[i]) ? of_nan : positions[listed[i]]) = i;
  if constexpr (std::is_integral_v<Key>) {
    if (!positions.empty() && are_dense(positions))
      return read_from_table(positions, x, missing, host);
  }
  const Tensor found = positions.empty() ? expand(full({}, missing, DType::i64, host), x.shape())
                                         : search_sorted(positions, x, missing, host);
  return of_nan == missing ? found : where(is_nan(x), of_nan, found);
}

}  // namespace

Tensor position_among(const Tensor& keys, const Tensor& x) {
  if (!is_float(keys.dtype()) && !is_float(x.dtype()))
    return position_among_as<int64_t>(keys, as_dtype(x, DType::i64));
  require_one_dtype(keys, x);
  return position_among_as<double>(keys, x);
}

}  // namespace opdock::onnx
