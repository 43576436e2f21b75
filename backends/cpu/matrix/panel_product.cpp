// Note [Panels]
// b is packed into panels: strips a few vectors wide, each holding one dense row for every term,
// with zeros past the last column. A part of a panel then stays in the first level cache while the
// rows of a go by, a few at a time, read where they lie. Since a is never packed, its terms may be
// scattered in runs, which is all that a convolution needs.
#include <algorithm>
#include <cstring>

#include "layout/strided_copy.hpp"
#include "machine/threads.hpp"
#include "matrix/product.hpp"
#include "simd/product_tile.hpp"

namespace opdock::cpu {
namespace {

using Layout = ProductLayout;

constexpr int64_t element = sizeof(float);
/// The terms of one pass. Their partial sum is added to the rest once, which also keeps long sums
/// accurate.
constexpr int64_t pass_terms = 256;
constexpr int64_t max_block_rows = int64_t{33} * max_product_rows;
/// What a block of results may take of the second level cache, where it waits for the next pass.
constexpr int64_t result_block_bytes = int64_t{192} * 1024;

/// The loops along which one operand moves.
LoopNest nest_of(Axes axes, size_t operand) {
  for (Axis& axis : axes) axis.strides = {axis.strides[operand]};
  return LoopNest(axes);
}

/// Copies `panels` panels of `columns` columns each.
StridedCopy make_packing(const Layout& layout, int64_t width, int64_t panels, int64_t columns,
                         int thread_budget) {
  const int64_t column_stride = layout.columns.strides[Layout::b];
  Axes axes{{columns, {element, column_stride}}};
  int64_t step = width * element;
  const auto add_outer = [&](const Axes& outer) {
    for (auto axis = outer.rbegin(); axis != outer.rend(); ++axis) {
      axes.push_back({axis->extent, {step, axis->strides[Layout::b]}});
      step *= axis->extent;
    }
  };
  add_outer(layout.depth);
  axes.push_back({panels, {step, width * column_stride}});
  step *= ceil_div(layout.columns.extent, width);
  add_outer(layout.batches);
  return {axes, DType::f32, thread_budget};
}

/// Names what is packed by where it comes from, and so not by the number of rows.
std::string format_of(const Layout& layout, int64_t width) {
  std::string format = "cpu f32 panels of " + std::to_string(width);
  for (const Axes& axes : {layout.batches, layout.depth, Axes{layout.columns}}) {
    format += ';';
    const LoopNest nest = nest_of(axes, Layout::b);
    for (const Axis& axis : nest.axes()) format += ' ' + to_string({axis.extent, axis.strides[0]});
  }
  return format;
}

class PanelProduct final : public Product {
 public:
  PanelProduct(const Layout& layout, bool b_is_constant, int thread_budget)
      : loops_(find_product_loops()),
        width_(loops_.panel_width),
        batches_(layout.batches),
        rows_(layout.rows),
        columns_(layout.columns),
        row_count_(rows_.size()),
        panel_count_(ceil_div(columns_.extent, width_)),
        panel_size_(layout.term_count() * width_),
        whole_panels_(
            make_packing(layout, width_, columns_.extent / width_, width_, thread_budget)),
        last_panel_(make_packing(layout, width_, 1, columns_.extent % width_, thread_budget)),
        format_(b_is_constant ? format_of(layout, width_) : ""),
        threads_(layout.threads(thread_budget)) {
    inner_rows_ = rows_.take_innermost();
    plan_passes(layout);
    plan_blocks();
  }

  ProductNeeds needs() const override {
    const int64_t bytes = batches_.size() * panel_count_ * panel_size_ * element;
    return format_.empty() ? ProductNeeds{bytes, 0, ""} : ProductNeeds{0, bytes, format_};
  }

  void pack(std::byte* packed, const std::byte* b) const override {
    const int64_t panel_bytes = panel_size_ * element;
    if (panel_bytes == 0) return;
    whole_panels_.run(packed, b);
    if (columns_.extent % width_ == 0) return;
    const int64_t last = panel_count_ - 1;
    for (int64_t batch = 0; batch < batches_.size(); ++batch) {
      std::memset(packed + (batch * panel_count_ + last) * panel_bytes, 0, panel_bytes);
    }
    last_panel_.run(packed + last * panel_bytes, b + last * width_ * columns_.strides[Layout::b]);
  }

  void run(const ProductData& data) const override {
    if (format_.empty()) pack(data.workspace, data.b);
    const auto* panels = reinterpret_cast<const float*>(format_.empty() ? data.workspace : data.b);
    // The unit of work is one block of rows times one panel.
    const int64_t units = batches_.size() * block_count_ * panel_count_;
    parallel_for(threads_, units, [&](int64_t begin, int64_t end, int /*part*/) {
      for (int64_t unit = begin, count = 0; unit < end; unit += count) {
        const int64_t panel = unit % panel_count_;
        const int64_t block = unit / panel_count_;
        count = std::min({block_panels_, panel_count_ - panel, end - unit});
        multiply_block(data, panels, block / block_count_, block % block_count_, panel, count);
      }
    });
  }

 private:
  struct Pass {
    size_t first_run;
    size_t end_run;
    int64_t first_term;
    int64_t term_count;
  };

  void plan_passes(const Layout& layout) {
    LoopNest outer = nest_of(layout.depth, Layout::a);
    const int64_t terms = outer.size();
    const Axis inner = outer.take_innermost();
    a_stride_ = inner.strides[0];
    const int64_t pass_count = std::max<int64_t>(1, (terms + pass_terms / 2) / pass_terms);
    const int64_t share = ceil_div(terms, pass_count);
    int64_t term = 0;
    do {
      Pass pass{runs_.size(), 0, term, std::min(share, terms - term)};
      for (const int64_t end = term + pass.term_count; term < end; term += runs_.back().count) {
        const int64_t place = term % inner.extent;
        runs_.push_back({outer.at(term / inner.extent)[0] + place * a_stride_,
                         std::min(inner.extent - place, end - term)});
      }
      pass.end_run = runs_.size();
      passes_.push_back(pass);
    } while (term < terms);
  }

  void plan_blocks() {
    const int64_t tiles = ceil_div(row_count_, max_product_rows);
    block_count_ = ceil_div(row_count_, max_block_rows);
    block_rows_ = ceil_div(tiles, block_count_) * max_product_rows;
    block_count_ = ceil_div(row_count_, block_rows_);
    block_panels_ = std::max<int64_t>(1, result_block_bytes / (block_rows_ * width_ * element));
  }

  void locate_rows(ProductRow* rows, const Offsets& batch, int64_t first, int64_t count) const {
    for (int64_t done = 0; done < count;) {
      int64_t place = (first + done) % inner_rows_.extent;
      const Offsets line = rows_.at((first + done) / inner_rows_.extent);
      for (; place < inner_rows_.extent && done < count; ++place, ++done) {
        const auto offset = [&](size_t i) {
          return batch[i] + line[i] + place * inner_rows_.strides[i];
        };
        rows[done] = {offset(Layout::out), offset(Layout::a), offset(Layout::addend)};
      }
    }
  }

  void multiply_block(const ProductData& data, const float* panels, int64_t batch, int64_t block,
                      int64_t first_panel, int64_t panel_count) const {
    const int64_t row_count = std::min(block_rows_, row_count_ - block * block_rows_);
    std::array<ProductRow, max_block_rows> rows;
    locate_rows(rows.data(), batches_.at(batch), block * block_rows_, row_count);
    // Rows are shared evenly, since a tile of few rows cannot keep the multipliers busy.
    const int64_t tile_count = ceil_div(row_count, max_product_rows);
    const int64_t least_rows = row_count / tile_count;
    const int64_t taller_tiles = row_count % tile_count;
    panels += (batch * panel_count_ + first_panel) * panel_size_;

    ProductTile tile{.out_stride = columns_.strides[Layout::out],
                     .a = data.a,
                     .a_stride = a_stride_,
                     .upcoming_step = ceil_div(width_ * element, tile_count)};
    for (const Pass& pass : passes_) {
      tile.runs = runs_.data() + pass.first_run;
      tile.runs_end = runs_.data() + pass.end_run;
      tile.accumulates = pass.first_term != 0;
      for (int64_t panel = 0; panel < panel_count; ++panel) {
        const int64_t column = (first_panel + panel) * width_;
        tile.out = data.out + column * tile.out_stride;
        tile.addend = data.addend == nullptr ? nullptr : data.addend + column * element;
        tile.columns = std::min(width_, columns_.extent - column);
        tile.panel = panels + panel * panel_size_ + pass.first_term * width_;
        // Weights come from memory, so each tile fetches its share of those that are needed next.
        const bool restarts = panel + 1 == panel_count && &pass != &passes_.back();
        const float* next =
            restarts ? panels + (pass.first_term + pass.term_count) * width_ : tile.panel;
        tile.upcoming = reinterpret_cast<uintptr_t>(next) + (restarts ? 0 : panel_size_ * element);
        const ProductRow* row = rows.data();
        for (int64_t i = 0; i < tile_count; ++i) {
          const int64_t height = least_rows + (i < taller_tiles ? 1 : 0);
          loops_.rows[height - 1](tile, row);
          row += height;
          tile.upcoming += pass.term_count * tile.upcoming_step;
        }
      }
    }
  }

  ProductLoops loops_;
  int64_t width_;
  LoopNest batches_;
  LoopNest rows_;
  Axis inner_rows_;
  Axis columns_;
  int64_t row_count_;
  int64_t panel_count_;
  int64_t panel_size_;  ///< In elements.
  StridedCopy whole_panels_;
  StridedCopy last_panel_;
  std::string format_;  ///< Empty if b is packed into the workspace by each run.
  int threads_;
  std::vector<Run> runs_;
  std::vector<Pass> passes_;
  int64_t a_stride_ = 0;
  int64_t block_rows_ = 0;
  int64_t block_count_ = 0;
  int64_t block_panels_ = 0;
};

}  // namespace

std::unique_ptr<Product> make_panel_product(const ProductLayout& layout, bool b_is_constant,
                                            int thread_budget) {
  return std::make_unique<PanelProduct>(layout, b_is_constant, thread_budget);
}

}  // namespace opdock::cpu
