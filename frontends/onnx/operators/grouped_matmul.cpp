// GroupedMatMul, the product of a mixture of experts (MoE). A plan's shapes cannot follow the
// routing. So the selections are sorted into tiles of one size, each of which has a single group,
// and the plan has as many tiles as any routing can need. That is under twice the work that the
// routing asks for, however uneven it is.
#include <fmt/core.h>

#include "operators/indices.hpp"

namespace opdock::onnx {
namespace {

struct ExpertTiles {
  /// [tiles]
  Tensor groups;
  /// [tiles, size]: the row of the input in each slot. Spare slots have the first.
  Tensor rows;
  /// The slot of each selection, over all tiles. Absent if they are in their own order.
  Tensor slots{};
};

/// `groups` and `rows` have an entry for each selection.
ExpertTiles tiles_for(const NodeCall& call, const Tensor& groups, const Tensor& rows,
                      int64_t group_count) {
  const int64_t count = groups.element_count();
  if (count <= 2 * group_count) return {groups, padded_to_rank(rows, 2)};
  const int64_t size = (count + group_count - 1) / group_count;
  const int64_t tile_count = (count + group_count * (size - 1)) / size;
  const auto blank = [&](int64_t length) { return expand(call.scalar(0, DType::i64), {length}); };

  const Tensor loads =
      scatter(blank(group_count), groups, call.scalar(1, DType::i64), 0, ScatterReduction::add);
  // Each group starts on a new tile, so it moves by the spare slots of those before it.
  const Tensor gaps = cumsum(floor_mod(-loads, size), 0, true);
  const auto [sorted, order] = sort(groups);
  const Tensor slots =
      scatter(blank(count), order, iota(count, DType::i64, call.host()) + take(gaps, sorted));
  return {scatter(blank(tile_count), trunc_div(slots, size), groups),
          reshape(scatter(blank(tile_count * size), slots, rows), {tile_count, size}), slots};
}

/// [tiles, size, N]. The matrices of a few tiles at a time are copied, which bounds the memory.
Tensor products_of_tiles(const Tensor& x, const Tensor& weights, bool is_transposed,
                         const ExpertTiles& tiles) {
  constexpr int64_t elements_at_once = int64_t{1} << 23;
  constexpr int64_t most_products = 64;
  const int64_t count = tiles.groups.element_count();
  const int64_t in_matrix = std::max<int64_t>(element_count(weights.shape().last(2)), 1);
  const int64_t step = std::max(elements_at_once / in_matrix, count / most_products + 1);
  std::vector<Tensor> products;
  for (int64_t first = 0; first < count; first += step) {
    const Tensor matrices = take(weights, slice(tiles.groups, 0, first, first + step));
    products.push_back(matmul(take(x, slice(tiles.rows, 0, first, first + step)),
                              is_transposed ? transpose(matrices) : matrices));
  }
  return concat(products);
}

Results grouped_matmul_node(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& weights = call.input(1);
  const Tensor indices = indices_of(call, 2);
  const Tensor& bias = call.input(3);
  const bool is_transposed = call.flag("transB");
  require_one_dtype(x, weights);
  if (x.rank() != 2 || weights.rank() != 3 || indices.rank() != 2 ||
      indices.shape()[0] != x.shape()[0] ||
      weights.shape()[is_transposed ? 2 : 1] != x.shape()[1]) {
    reject(fmt::format("the inputs must be [M, K], {} and [M, S], but are {}, {} and {}",
                       is_transposed ? "[G, N, K]" : "[G, K, N]", to_string(x.shape()),
                       to_string(weights.shape()), to_string(indices.shape())));
  }
  const int64_t group_count = weights.shape()[0];
  const int64_t columns = weights.shape()[is_transposed ? 1 : 2];
  if (bias && (bias.dtype() != x.dtype() || bias.shape() != Ints{group_count, columns})) {
    reject(fmt::format("the bias must be {}[{}, {}], but is {}{}", name_of(x.dtype()), group_count,
                       columns, name_of(bias.dtype()), to_string(bias.shape())));
  }
  const std::vector<int64_t> shape{x.shape()[0], indices.shape()[1], columns};
  const int64_t count = indices.element_count();
  if (count == 0) return {expand(call.scalar(0, x.dtype()), shape)};
  if (group_count == 0) reject("the weights have no group to select");

  const Tensor groups = with_no_way_back(reshape(indices, {count}), group_count);
  const Tensor rows = trunc_div(iota(count, DType::i64, call.host()), shape[1]);
  const ExpertTiles tiles = tiles_for(call, groups, rows, group_count);
  Tensor y = flattened(products_of_tiles(x, weights, is_transposed, tiles), 2);
  if (tiles.slots) y = take(y, tiles.slots);
  return {reshape(bias ? y + take(bias, groups) : y, shape)};
}

}  // namespace

Translations grouped_matmul_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"GroupedMatMul", 29, grouped_matmul_node, {data, data, data, optional_data}, "transB"},
  };
  return table;
}

}  // namespace opdock::onnx
