// The tables of tree_ensemble, in the form that the kernel walks.
//
// Note [Keys of trees]
// A step down a tree is `node = first_child + (key of the feature > key of the threshold)`, with no
// branch and no check. Keys are unsigned integers in the order of the floats. A node's flags are
// applied to the feature's key beforehand: it is raised by one where equality counts, and a NaN has
// the least or the greatest key. So each pair of a feature and flags that some node uses is a
// *column*, whose keys are made once for a row. A leaf is its own first child, and reads column 0,
// which holds the least key. Packing is also where a node with a stray feature or child becomes a
// leaf, so no table leads a walk out of bounds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace opdock::cpu {

/// Walks that advance together, so that the latencies of their loads overlap. The keys of as many
/// rows form a tile, which is [columns, tree_lanes].
inline constexpr int64_t tree_lanes = 8;

template <class T>
using TreeKey = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

/// A view of packed nodes.
class PackedNodes {
 public:
  struct Step {
    /// Where the node's column starts in a tile.
    uint32_t key_offset;
    uint32_t first_child;
  };

  static int64_t most_columns(int64_t count, int64_t features);
  static int64_t bytes(int64_t count, int64_t features);

  PackedNodes(std::byte* memory, int64_t count);
  /// From a row-major [count, 3].
  void pack(const int32_t* nodes, int64_t features) const;

  const Step* steps() const { return steps_; }
  /// The most steps from a node to a leaf.
  int64_t height(int64_t node) const { return heights_[node]; }
  int64_t column_count() const { return *column_count_; }

  /// Fills the first `rows` lanes of a tile from row-major rows of x.
  template <class T>
  void make_keys(TreeKey<T>* tile, const T* x, int64_t rows, int64_t features) const;

 private:
  struct Column {
    uint32_t feature;
    uint32_t flags;
  };

  int64_t count_;
  Step* steps_;
  uint32_t* heights_;
  uint32_t* column_count_;
  Column* columns_;
};

template <class T>
void pack_thresholds(TreeKey<T>* keys, const T* thresholds, int64_t count);

}  // namespace opdock::cpu
