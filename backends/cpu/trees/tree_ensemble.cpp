// Decision trees. A block of rows goes down one tree after another, so that each tree stays in the
// cache while it is in use. See Note [Keys of trees].
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "kernels/trees.hpp"
#include "machine/cache_line.hpp"
#include "machine/threads.hpp"
#include "trees/packed_trees.hpp"

namespace opdock::cpu {
namespace {

using LaneNodes = std::array<size_t, tree_lanes>;

/// Takes each lane from its node in `from` at most `steps` down. Lane i reads its keys at
/// `keys + i * lane_stride`. The lanes are a pack so that each stays in a register.
template <size_t lane_stride, class Key, size_t... lane>
void descend(size_t* to, const LaneNodes& from, int64_t steps, const PackedNodes::Step* nodes,
             const Key* thresholds, const Key* keys, std::index_sequence<lane...> /*lanes*/) {
  LaneNodes at{from[lane]...};
  const auto next = [&](size_t node, const Key* own_keys) {
    const bool goes_second = own_keys[nodes[node].key_offset] > thresholds[node];
    return nodes[node].first_child + static_cast<size_t>(goes_second);
  };
  // Every step leads forwards, so a sum that stays the same shows that all lanes are at leaves.
  for (size_t before = 0; steps > 0; --steps) {
    ((at[lane] = next(at[lane], keys + lane * lane_stride)), ...);
    if (const size_t sum = (at[lane] + ...); std::exchange(before, sum) == sum) break;
  }
  ((to[lane] = at[lane]), ...);
}

/// Takes the values of `count` leaves into totals that lie `stride` apart. A `fixed_width` of 0
/// stands for any.
template <class T, bool takes_max, int64_t fixed_width>
void accumulate(T* totals, int64_t stride, const T* values, int64_t any_width, const size_t* leaves,
                int64_t count) {
  const int64_t width = fixed_width != 0 ? fixed_width : any_width;
  for (int64_t i = 0; i < count; ++i, totals += stride) {
    const T* leaf = values + leaves[i] * width;
#pragma omp simd
    for (int64_t k = 0; k < width; ++k) {
      if constexpr (takes_max) {
        totals[k] = leaf[k] > totals[k] || std::isnan(leaf[k]) ? leaf[k] : totals[k];
      } else {
        totals[k] += leaf[k];
      }
    }
  }
}

template <class T>
auto find_accumulate(int64_t width, bool takes_max) {
  constexpr std::array sums{accumulate<T, false, 0>, accumulate<T, false, 1>,
                            accumulate<T, false, 2>, accumulate<T, false, 3>,
                            accumulate<T, false, 4>};
  return takes_max ? &accumulate<T, true, 0> : sums[width < std::ssize(sums) ? width : 0];
}

/// The sizes of a call, how threads share it, and where its workspace holds what.
struct TreePlan {
  static constexpr int64_t largest_block = 512;

  TreePlan(const sdk::TreeEnsembleArgs& args, sdk::Preparation& preparation)
      : rows(args.x().extent(0)),
        features(args.x().extent(1)),
        nodes(args.values().extent(0)),
        width(args.values().extent(1)),
        groups(args.roots().extent(0)),
        trees(args.roots().extent(1)),
        depth(args.depth()),
        tiles((rows + tree_lanes - 1) / tree_lanes) {
    // A step or a key costs about as much as four cheap operations, and few walks are long.
    const double work = 4.0 * static_cast<double>(rows) *
                        (static_cast<double>(groups * trees) * std::clamp<double>(depth, 1, 12) +
                         static_cast<double>(std::min(features, nodes)));
    threads = threads_for(static_cast<int64_t>(std::min(work, 0x1p40)), args.threads());
    // The keys of a block take about 32 KiB.
    block_tiles =
        std::min(std::clamp<int64_t>(1024 / features, 8, largest_block / tree_lanes), tiles);
    const auto key_size = static_cast<int64_t>(size_of(args.x().dtype()));
    key_bytes = in_whole_cache_lines(block_tiles * tree_lanes * key_size *
                                     PackedNodes::most_columns(nodes, features));

    int64_t workspace = threads * key_bytes;
    const auto place = [&](sdk::Operand table, const std::string& format, int64_t bytes) {
      if (!table.is_constant())
        return std::exchange(workspace, workspace + in_whole_cache_lines(bytes));
      preparation.request_packing(table, format, bytes);
      return int64_t{0};
    };
    nodes_offset = place(args.nodes(), "tree nodes, for features: " + std::to_string(features),
                         PackedNodes::bytes(nodes, features));
    thresholds_offset = place(args.thresholds(), "tree thresholds", nodes * key_size);
    preparation.request_workspace(workspace);
  }

  int64_t rows;
  int64_t features;
  int64_t nodes;
  int64_t width;
  int64_t groups;
  int64_t trees;
  int64_t depth;
  int64_t tiles;
  int threads;
  int64_t block_tiles;
  /// For each thread, from the start of the workspace.
  int64_t key_bytes;
  /// Of a table that is not constant, and so is packed in each call; else 0.
  int64_t nodes_offset;
  int64_t thresholds_offset;
};

template <class T>
class TreeKernel final : public sdk::Prepared {
 public:
  TreeKernel(const sdk::TreeEnsembleArgs& args, sdk::Preparation& preparation)
      : plan_(args, preparation),
        neutral_(args.aggregate() == TreeEnsembleAggregate::max
                     ? -std::numeric_limits<T>::infinity()
                     : 0),
        accumulate_(
            find_accumulate<T>(plan_.width, args.aggregate() == TreeEnsembleAggregate::max)) {}

  void run(const sdk::Invocation& call) const override {
    const sdk::TreeEnsembleArgs args(call.raw());
    if (args.out().element_count() == 0) return;
    const auto packed = [&](sdk::Operand table, int64_t offset) {
      if (offset == 0) return table.data();
      pack_into(call.workspace() + offset, table);
      return call.workspace() + offset;
    };
    const Tables tables{
        PackedNodes(packed(args.nodes(), plan_.nodes_offset), plan_.nodes),
        reinterpret_cast<const Key*>(packed(args.thresholds(), plan_.thresholds_offset)),
        args.values().data<T>(), args.roots().data<int32_t>()};
    parallel_for(plan_.threads, plan_.tiles, [&](int64_t begin, int64_t end, int part) {
      auto* keys = reinterpret_cast<Key*>(call.workspace() + part * plan_.key_bytes);
      for (int64_t tile = begin; tile < end; tile += plan_.block_tiles) {
        const int64_t first = tile * tree_lanes;
        const int64_t stop = std::min(tile + plan_.block_tiles, end) * tree_lanes;
        run_block(tables, args.x().data<T>() + first * plan_.features,
                  std::min(stop, plan_.rows) - first, keys,
                  args.out().data<T>() + first * out_stride());
      }
    });
  }

  void pack(std::string_view /*format*/, const sdk::Invocation& call) const override {
    pack_into(call.output().data(), call.operand(0));
  }

 private:
  using Key = TreeKey<T>;
  static constexpr auto all_lanes = std::make_index_sequence<tree_lanes>();

  struct Tables {
    PackedNodes nodes;
    const Key* thresholds;
    const T* values;
    const int32_t* roots;
  };

  int64_t out_stride() const { return plan_.groups * plan_.width; }
  bool is_node(int64_t root) const { return root >= 0 && root < plan_.nodes; }

  void pack_into(std::byte* target, sdk::Operand table) const {
    if (table.dtype() == DType::i32) {
      PackedNodes(target, plan_.nodes).pack(table.data<int32_t>(), plan_.features);
    } else {
      pack_thresholds(reinterpret_cast<Key*>(target), table.data<T>(), plan_.nodes);
    }
  }

  void run_block(const Tables& tables, const T* x, int64_t rows, Key* keys, T* out) const {
    const int64_t columns = tables.nodes.column_count();
    for (int64_t row = 0; row < rows; row += tree_lanes) {
      tables.nodes.make_keys(keys + row * columns, x + row * plan_.features,
                             std::min(tree_lanes, rows - row), plan_.features);
    }
    std::fill_n(out, rows * out_stride(), neutral_);
    const int64_t tiled = rows - rows % tree_lanes;
    for (int64_t group = 0; group < plan_.groups; ++group) {
      const int32_t* roots = tables.roots + group * plan_.trees;
      T* totals = out + group * plan_.width;
      if (tiled != 0) walk_tiles(tables, roots, keys, tiled, totals);
      for (int64_t row = tiled; row < rows; ++row)
        walk_row(tables, roots, keys + tiled * columns + row - tiled, totals + row * out_stride());
    }
  }

  /// The lanes are rows in one tree.
  void walk_tiles(const Tables& tables, const int32_t* roots, const Key* keys, int64_t rows,
                  T* totals) const {
    const int64_t columns = tables.nodes.column_count();
    std::array<size_t, TreePlan::largest_block> leaves;
    for (const int32_t root : std::span(roots, plan_.trees)) {
      if (!is_node(root)) continue;
      LaneNodes from;
      from.fill(root);
      const int64_t steps = std::min(plan_.depth, tables.nodes.height(root));
      for (int64_t row = 0; row < rows; row += tree_lanes) {
        descend<1>(&leaves[row], from, steps, tables.nodes.steps(), tables.thresholds,
                   keys + row * columns, all_lanes);
      }
      accumulate_(totals, out_stride(), tables.values, plan_.width, leaves.data(), rows);
    }
  }

  /// The lanes are trees for one row. Those that are left over walk from node 0, and are ignored.
  void walk_row(const Tables& tables, const int32_t* roots, const Key* keys, T* totals) const {
    for (int64_t tree = 0; tree < plan_.trees;) {
      LaneNodes from{};
      int64_t count = 0;
      int64_t height = 0;
      for (; count < tree_lanes && tree < plan_.trees; ++tree) {
        if (!is_node(roots[tree])) continue;
        from[count++] = roots[tree];
        height = std::max(height, tables.nodes.height(roots[tree]));
      }
      LaneNodes leaves;
      descend<0>(leaves.data(), from, std::min(plan_.depth, height), tables.nodes.steps(),
                 tables.thresholds, keys, all_lanes);
      accumulate_(totals, 0, tables.values, plan_.width, leaves.data(), count);
    }
  }

  TreePlan plan_;
  T neutral_;
  decltype(find_accumulate<T>(0, false)) accumulate_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::tree_ensemble(const sdk::TreeEnsembleArgs& args,
                                                      sdk::Preparation& preparation) {
  if (args.x().dtype() == DType::f32) return std::make_unique<TreeKernel<float>>(args, preparation);
  return std::make_unique<TreeKernel<double>>(args, preparation);
}

}  // namespace opdock::cpu
