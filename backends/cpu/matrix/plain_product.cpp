// Matrix products in f64 and in integers.
#include <hwy/cache_control.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "layout/range.hpp"
#include "machine/cache_line.hpp"
#include "machine/threads.hpp"
#include "matrix/product.hpp"
#include "simd/copy_tile.hpp"
#include "simd/long_sums.hpp"
#include "simd/plain_tile.hpp"

namespace opdock::cpu {
namespace {

using Layout = ProductLayout;

/// The output is computed a block at a time. For each pass over the terms, the block's part of b is
/// packed into panels that stay in the second level cache, and the rows of a go by a tile at a
/// time.
class PlainProduct final : public Product {
 public:
  PlainProduct(const Layout& layout, DType dtype, int thread_budget)
      : tile_(find_plain_tile(dtype)),
        copy_(find_copy_tile(size_of(dtype))),
        element_(static_cast<int64_t>(size_of(dtype))),
        batches_(layout.batches),
        rows_(layout.rows),
        depth_(layout.depth.at(0)),
        columns_(layout.columns),
        threads_(layout.threads(thread_budget)),
        passes_(ceil_div(depth_.extent, plain_tile_terms)),
        group_size_(is_float(dtype) ? passes_in_group : std::max<int64_t>(passes_, 1)) {
    const int64_t tiles = ceil_div(rows_.size(), plain_tile_rows);
    const int64_t panels = ceil_div(columns_.extent, tile_.columns);
    down_ = ceil_div(rows_.size(), block_rows);
    across_ = ceil_div(panels, block_row_bytes / panel_row_bytes());
    // Threads get equal numbers of blocks, as far as the tiles allow.
    while (block_count() % threads_ != 0 && block_count() < int64_t{8} * threads_) {
      const bool is_tall = rows_.size() / down_ >= columns_.extent / across_;
      if (down_ == tiles && across_ == panels) break;
      ++(down_ < tiles && (is_tall || across_ == panels) ? down_ : across_);
    }
    row_bytes_ = ceil_div(panels, across_) * panel_row_bytes();
    panel_bytes_ =
        in_whole_cache_lines((std::min(depth_.extent, plain_tile_terms) + 1) * row_bytes_);
    sum_bytes_ = in_whole_cache_lines(ceil_div(tiles, down_) * plain_tile_rows * row_bytes_);
    const auto groups = static_cast<uint64_t>(ceil_div(passes_, group_size_));
    const auto halvings = static_cast<int64_t>(groups == 0 ? 0 : std::bit_width(groups - 1));
    own_bytes_ = factor_bytes + panel_bytes_ + (halvings + 1) * sum_bytes_;
  }

  ProductNeeds needs() const override { return {.workspace_bytes = threads_ * own_bytes_}; }

  void run(const ProductData& data) const override {
    parallel_for(threads_, block_count(), [&](int64_t begin, int64_t end, int part) {
      std::byte* const own = data.workspace + part * own_bytes_;
      // Past the last row and column, tiles compute on what they find. Denormals would slow them.
      std::memset(own, 0, factor_bytes + panel_bytes_);
      for (int64_t unit = begin; unit < end; ++unit) compute_block(data, unit, own);
    });
  }

 private:
  static constexpr int64_t block_rows = 42 * plain_tile_rows;
  static constexpr int64_t block_row_bytes = 2048;
  static constexpr int64_t factor_bytes = plain_tile_rows * plain_tile_terms * sizeof(double);

  struct Block {
    const std::byte* a;
    const std::byte* b;  ///< At its first column.
    std::span<const ProductRow> rows;
    int64_t columns;
    std::byte* factors;  ///< Room for one tile's rows of a.
    std::byte* panels;
  };

  int64_t block_count() const { return batches_.size() * down_ * across_; }
  int64_t panel_row_bytes() const { return tile_.columns * element_; }

  void compute_block(const ProductData& data, int64_t unit, std::byte* own) const {
    const Range rows = Range{0, rows_.size()}.part(unit / across_ % down_, down_, plain_tile_rows);
    const Range columns = Range{0, columns_.extent}.part(unit % across_, across_, tile_.columns);
    Offsets start = batches_.at(unit / across_ / down_);
    advance(start, columns_, columns.begin);
    std::array<ProductRow, block_rows> places;
    rows_.locate(places.data(), start, rows.begin, rows.size());
    const Block block{
        data.a, data.b + start[Layout::b], std::span(places).first(rows.size()), columns.size(),
        own,    own + factor_bytes};
    std::byte* sums = block.panels + panel_bytes_;
    sum_passes(block, {0, passes_}, sums);
    for (const ProductRow& row : block.rows) {
      copy_(data.out + row.out, {0, columns_.strides[Layout::out]}, sums, {0, element_},
            {1, block.columns});
      sums += row_bytes_;
    }
  }

  /// Long sums are halved, so that their rounding error grows with the logarithm of their length.
  /// Only those in f64 are.
  void sum_passes(const Block& block, Range passes, std::byte* sums) const {
    if (passes.size() <= group_size_) {
      std::memset(sums, 0, sum_bytes_);
      for (int64_t pass = passes.begin; pass < passes.end; ++pass) add_pass(block, pass, sums);
      return;
    }
    sum_passes(block, passes.part(0, 2, group_size_), sums);
    sum_passes(block, passes.part(1, 2, group_size_), sums + sum_bytes_);
    auto* const totals = reinterpret_cast<double*>(sums);
    const int64_t count = sum_bytes_ / element_;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) totals[i] += totals[count + i];
  }

  void add_pass(const Block& block, int64_t pass, std::byte* sums) const {
    const int64_t first = pass * plain_tile_terms;
    const int64_t terms = std::min(plain_tile_terms, depth_.extent - first);
    const TileStrides in_b{depth_.strides[Layout::b], columns_.strides[Layout::b]};
    const std::byte* const b = block.b + first * in_b.row;
    // A row more, which keeps the panels out of each other's sets of the cache.
    const int64_t panel_step = (terms + 1) * element_;
    const auto panel_at = [&](int64_t column) { return block.panels + column * panel_step; };
    // Long rows of b are read in the order of their memory, and anything else a panel at a time.
    const int64_t panels = block.columns / tile_.columns;
    const bool has_long_rows = in_b.column == element_ && panels >= 8;
    for (int64_t term = 0; has_long_rows && term < terms; ++term) {
      copy_(block.panels + term * panel_row_bytes(), {tile_.columns * panel_step, element_},
            b + term * in_b.row, {panel_row_bytes(), element_}, {panels, tile_.columns});
    }
    for (int64_t column = has_long_rows ? panels * tile_.columns : 0; column < block.columns;
         column += tile_.columns) {
      copy_(panel_at(column), {panel_row_bytes(), element_}, b + column * in_b.column, in_b,
            {terms, std::min(tile_.columns, block.columns - column)});
    }
    const int64_t a_stride = depth_.strides[Layout::a];
    for (int64_t top = 0; top < std::ssize(block.rows); top += plain_tile_rows) {
      for (int64_t i = 0; i < std::min(plain_tile_rows, std::ssize(block.rows) - top); ++i) {
        copy_(block.factors + i * plain_tile_terms * element_, {0, element_},
              block.a + block.rows[top + i].a + first * a_stride, {0, a_stride}, {1, terms});
      }
      // Each tile fetches a few lines of the next rows of a, whose pieces are too short for the
      // processor to foresee.
      const auto next =
          block.rows.subspan(std::min<size_t>(top + plain_tile_rows, block.rows.size()));
      int64_t fetched = 0;
      for (int64_t column = 0; column < block.columns; column += tile_.columns) {
        for (size_t i = 0; fetched < terms && i < std::min<size_t>(plain_tile_rows, next.size());
             ++i)
          hwy::Prefetch(block.a + next[i].a + (first + fetched) * a_stride);
        fetched += 64 / element_;
        tile_.add_product(sums + top * row_bytes_ + column * element_, row_bytes_ / element_,
                          block.factors, panel_at(column), terms);
      }
    }
  }

  PlainTile tile_;
  CopyTile copy_;
  int64_t element_;
  LoopNest batches_;
  RowFinder rows_;
  Axis depth_;
  Axis columns_;
  int threads_;
  int64_t passes_;
  /// The most passes that are added one after another.
  int64_t group_size_;
  // The number of blocks in each direction of one batch.
  int64_t down_;
  int64_t across_;
  // A thread's workspace holds the factors, the panels, and a block of sums for each halving.
  int64_t row_bytes_;
  int64_t panel_bytes_;
  int64_t sum_bytes_;
  int64_t own_bytes_;
};

/// A product in f64 with a vector or two on one side, whose terms are dense in both operands.
class DotProducts final : public Product {
 public:
  DotProducts(const Layout& layout, int thread_budget)
      : terms_(layout.term_count()), threads_(layout.threads(thread_budget)) {
    // The short side is innermost, so that the long one is read from memory once.
    Axes results = layout.batches;
    results.insert(results.end(), layout.rows.begin(), layout.rows.end());
    const bool has_few_columns = layout.columns.extent <= layout.row_count();
    results.insert(results.end() - (has_few_columns ? 0 : std::ssize(layout.rows)), layout.columns);
    results_ = LoopNest(results);
  }

  static bool suits(const Layout& layout) {
    const Axis& depth = layout.depth.at(0);
    return depth.strides[Layout::a] == sizeof(double) &&
           depth.strides[Layout::b] == sizeof(double) && depth.extent >= 32 &&
           std::min(layout.row_count(), layout.columns.extent) <= 2;
  }

  void run(const ProductData& data) const override {
    parallel_for(threads_, results_.size(), [&](int64_t begin, int64_t end, int /*part*/) {
      for (int64_t i = begin; i < end; ++i) {
        const Offsets at = results_.at(i);
        *reinterpret_cast<double*>(data.out + at[Layout::out]) =
            f64_dot_product(reinterpret_cast<const double*>(data.a + at[Layout::a]),
                            reinterpret_cast<const double*>(data.b + at[Layout::b]), terms_);
      }
    });
  }

 private:
  LoopNest results_;
  int64_t terms_;
  int threads_;
};

}  // namespace

std::unique_ptr<Product> make_plain_product(const ProductLayout& layout, DType dtype,
                                            int thread_budget) {
  if (dtype == DType::f64 && DotProducts::suits(layout))
    return std::make_unique<DotProducts>(layout, thread_budget);
  return std::make_unique<PlainProduct>(layout, dtype, thread_budget);
}

}  // namespace opdock::cpu
