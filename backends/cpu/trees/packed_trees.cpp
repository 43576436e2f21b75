#include "trees/packed_trees.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

namespace opdock::cpu {
namespace {

constexpr uint32_t equal_goes_second = 1;
constexpr uint32_t nan_goes_second = 2;
constexpr int64_t flag_sets = 4;

/// Both zeros get one key. Those of numbers stay well within the least and the greatest.
template <class T>
TreeKey<T> tree_key(T x, TreeKey<T> raise, TreeKey<T> of_nan) {
  using Key = TreeKey<T>;
  using Signed = std::make_signed_t<Key>;
  constexpr Key middle = Key{1} << (8 * sizeof(T) - 1);
  constexpr auto infinity = std::bit_cast<Signed>(std::numeric_limits<T>::infinity());
  const auto bits = std::bit_cast<Signed>(x);
  const Signed magnitude = bits & std::numeric_limits<Signed>::max();
  // Masks, since a branch on the sign would be mispredicted.
  const Signed sign = bits >> (8 * sizeof(T) - 1);
  const Key key = static_cast<Key>((magnitude ^ sign) - sign) + middle + raise;
  return magnitude > infinity ? of_nan : key;
}

}  // namespace

int64_t PackedNodes::most_columns(int64_t count, int64_t features) {
  return 1 + std::min(count, flag_sets * std::min(count, features));
}

int64_t PackedNodes::bytes(int64_t count, int64_t features) {
  return static_cast<int64_t>(count * sizeof(Step) + (count + 1) * sizeof(uint32_t) +
                              most_columns(count, features) * sizeof(Column));
}

PackedNodes::PackedNodes(std::byte* memory, int64_t count)
    : count_(count),
      steps_(reinterpret_cast<Step*>(memory)),
      heights_(reinterpret_cast<uint32_t*>(steps_ + count)),
      column_count_(heights_ + count),
      columns_(reinterpret_cast<Column*>(column_count_ + 1)) {}

void PackedNodes::pack(const int32_t* nodes, int64_t features) const {
  std::vector<uint32_t> column_of(flag_sets * features);
  std::fill_n(columns_, most_columns(count_, features), Column{});
  uint32_t columns = 1;
  // Children come after their parents, so their heights are known first.
  for (int64_t node = count_ - 1; node >= 0; --node) {
    const int64_t feature = nodes[3 * node];
    const int64_t child = node + nodes[3 * node + 1];
    const uint32_t flags = static_cast<uint32_t>(nodes[3 * node + 2]) % flag_sets;
    if (feature < 0 || feature >= features || child <= node || child + 1 >= count_) {
      steps_[node] = {0, static_cast<uint32_t>(node)};
      heights_[node] = 0;
      continue;
    }
    uint32_t& column = column_of[flag_sets * feature + flags];
    if (column == 0) {
      column = columns++;
      columns_[column] = {static_cast<uint32_t>(feature), flags};
    }
    steps_[node] = {static_cast<uint32_t>(column * tree_lanes), static_cast<uint32_t>(child)};
    heights_[node] = 1 + std::max(heights_[child], heights_[child + 1]);
  }
  *column_count_ = columns;
}

template <class T>
void PackedNodes::make_keys(TreeKey<T>* tile, const T* x, int64_t rows, int64_t features) const {
  using Key = TreeKey<T>;
  std::fill_n(tile, tree_lanes, Key{0});
  const int64_t columns = column_count();
  for (int64_t column = 1; column < columns; ++column) {
    const auto [feature, flags] = columns_[column];
    const Key raise = flags & equal_goes_second;
    const Key of_nan = (flags & nan_goes_second) != 0 ? std::numeric_limits<Key>::max() : 0;
    const T* source = x + feature;
    Key* keys = tile + column * tree_lanes;
    if (rows == tree_lanes) {
#pragma omp simd
      for (int64_t row = 0; row < tree_lanes; ++row)
        keys[row] = tree_key(source[row * features], raise, of_nan);
    } else {
      for (int64_t row = 0; row < rows; ++row)
        keys[row] = tree_key(source[row * features], raise, of_nan);
    }
  }
}

template <class T>
void pack_thresholds(TreeKey<T>* keys, const T* thresholds, int64_t count) {
  // Only a NaN that its flag sends there is above a threshold of NaN.
  constexpr TreeKey<T> of_nan = std::numeric_limits<TreeKey<T>>::max() - 1;
  for (int64_t node = 0; node < count; ++node) keys[node] = tree_key(thresholds[node], 0, of_nan);
}

template void PackedNodes::make_keys(uint32_t*, const float*, int64_t, int64_t) const;
template void PackedNodes::make_keys(uint64_t*, const double*, int64_t, int64_t) const;
template void pack_thresholds(uint32_t*, const float*, int64_t);
template void pack_thresholds(uint64_t*, const double*, int64_t);

}  // namespace opdock::cpu
