#include "matrix/panel_product.hpp"

#include <algorithm>

#include "machine/cache_line.hpp"
#include "machine/threads.hpp"
#include "simd/long_sums.hpp"

namespace opdock::cpu {
namespace {

using Layout = ProductLayout;

constexpr int64_t max_block_rows = int64_t{33} * max_tile_rows;
/// What a block of results may take of the second level cache, where it waits for the next pass.
constexpr int64_t result_block_bytes = int64_t{192} * 1024;
/// So much of b stays in the second level cache of each thread.
constexpr int64_t shared_b_bytes = int64_t{256} * 1024;
/// What a thread packs of b for one pass. Less would read the rows of b in short pieces.
constexpr int64_t packed_pass_bytes = int64_t{512} * 1024;
/// A larger b, such as a table of a vocabulary, is never copied whole.
constexpr int64_t most_packed_bytes = int64_t{16} << 20;

ProductPart whole_of(const Layout& layout) {
  ProductPart part{{}, layout.rows, layout.depth};
  int64_t terms = 1;
  for (auto axis = part.depth.rbegin(); axis != part.depth.rend(); ++axis) {
    axis->strides[Layout::b] = terms;
    terms *= axis->extent;
  }
  return part;
}

}  // namespace

PanelProduct::PanelProduct(const Layout& layout, bool b_is_constant, int thread_budget,
                           const std::vector<ProductPart>& parts)
    : loops_(find_product_loops()),
      epilogue_loops_(find_epilogue_loops()),
      panels_(layout, loops_.panel_width),
      batches_(layout.batches),
      columns_(layout.columns),
      activation_(layout.activation),
      is_columnwise_(columns_.strides[Layout::a] != 0),
      thread_budget_(thread_budget),
      threads_(layout.threads(thread_budget)),
      packing_(choose_packing(layout, b_is_constant, !parts.empty())) {
  if (packing_ == Packing::by_batch) own_panel_bytes_ = in_whole_cache_lines(panels_.batch_bytes());
  parts_.reserve(std::max<size_t>(parts.size(), 1));
  if (parts.empty()) add_part(whole_of(layout));
  for (const ProductPart& part : parts) add_part(part);
}

PanelProduct::Packing PanelProduct::choose_packing(const Layout& layout, bool b_is_constant,
                                                   bool has_parts) const {
  if (b_is_constant) return Packing::once;
  // Only then are the terms of a pass one range of the panel's.
  const bool has_plain_depth = !has_parts && layout.depth.size() == 1 && !is_columnwise_;
  // Each block of rows packs its passes anew.
  const bool is_one_block = layout.row_count() <= max_block_rows;
  if (has_plain_depth &&
      panels_.batch_bytes() > (is_one_block ? packed_pass_bytes : most_packed_bytes))
    return Packing::by_pass;
  const bool shares_batches =
      batches_.size() % threads_ == 0 || batches_.size() > int64_t{4} * threads_;
  return shares_batches ? Packing::by_batch : Packing::whole;
}

void PanelProduct::add_part(const ProductPart& part) {
  Blocks& blocks =
      parts_.emplace_back(Blocks{part.start, RowFinder(part.rows),
                                 Passes(part.depth, part.start[Layout::b], !is_columnwise_)});
  const int64_t rows = blocks.rows.size();
  blocks.count = ceil_div(rows, max_block_rows);
  // Threads read all of a or all of b, whichever is smaller. Rows are preferred while b is small,
  // since a thread then finds in its own cache the rows that it wrote in the step before.
  const bool has_small_b =
      panels_.batch_bytes() <= shared_b_bytes && rows >= int64_t{2} * max_tile_rows * threads_;
  if (packing_ != Packing::by_batch && batches_.size() == 1 &&
      (rows > columns_.extent || has_small_b)) {
    blocks.count = ceil_div(blocks.count, threads_) * threads_;
  }
  blocks.count = std::min(blocks.count, ceil_div(rows, max_tile_rows));
  const int64_t rows_in_each = ceil_div(rows, blocks.count);
  const int64_t panel_bytes = rows_in_each * panels_.width() * int64_t{sizeof(float)};
  blocks.panels_at_once = std::max<int64_t>(1, result_block_bytes / panel_bytes);
  // Few rows stay in the cache whole, and the weights are then read in the order of their memory.
  if (rows <= int64_t{2} * max_tile_rows) blocks.panels_at_once = 1;
  if (packing_ == Packing::by_pass) {
    const int64_t terms = std::ranges::max(blocks.terms.passes, {}, &Passes::Pass::terms).terms();
    const int64_t pass_bytes = terms * panels_.width() * int64_t{sizeof(float)};
    blocks.panels_at_once = std::max<int64_t>(1, packed_pass_bytes / pass_bytes);
    own_panel_bytes_ = in_whole_cache_lines(blocks.panels_at_once * pass_bytes);
  }
  blocks.panels_at_once = std::min(blocks.panels_at_once, panels_.count());
  if (GroupTotals::are_needed(std::ssize(blocks.terms.passes))) {
    const int64_t panels = std::max(blocks.panels_at_once, streamed_panels(1));
    const int64_t bytes = rows_in_each * panels * panels_.width() * int64_t{sizeof(double)};
    own_total_bytes_ = std::max(own_total_bytes_, in_whole_cache_lines(bytes));
  }
}

ProductNeeds PanelProduct::needs() const {
  size_t tables = 0;
  for (const Blocks& part : parts_) {
    tables += sizeof(Blocks) + part.terms.runs.capacity() * sizeof(Run) +
              part.terms.passes.capacity() * sizeof(Passes::Pass);
  }
  const auto prepared_bytes = static_cast<int64_t>(tables);
  const int64_t own_bytes = threads_ * (own_panel_bytes_ + own_total_bytes_);
  if (packing_ == Packing::once)
    return {own_bytes, panels_.bytes(), panels_.format(), prepared_bytes};
  return {own_bytes + (packing_ == Packing::whole ? panels_.bytes() : 0), 0, "", prepared_bytes};
}

void PanelProduct::pack(std::byte* packed, const std::byte* b) const {
  panels_.pack(packed, b, 0, batches_.size(), thread_budget_);
}

void PanelProduct::unpack(std::byte* b, const std::byte* packed) const {
  panels_.unpack(b, packed);
}

void PanelProduct::run(const ProductData& data) const {
  const auto own = [&](int part) {
    return data.workspace + part * (own_panel_bytes_ + own_total_bytes_);
  };
  if (packing_ == Packing::by_batch) {
    return parallel_for(threads_, batches_.size(), [&](int64_t begin, int64_t end, int part) {
      for (int64_t batch = begin; batch < end; ++batch) {
        panels_.pack(own(part), data.b, batch, 1, 1);
        run_share({data, own(part), own(part), batch, 1}, 0, 1);
      }
    });
  }
  if (packing_ == Packing::whole) pack(own(threads_), data.b);
  const std::byte* const panels = packing_ == Packing::whole ? own(threads_) : data.b;
  parallel_for(threads_, threads_, [&](int64_t begin, int64_t end, int part) {
    for (int64_t share = begin; share < end; ++share)
      run_share({data, panels, own(part), 0, batches_.size()}, share, threads_);
  });
}

void PanelProduct::run_share(const Job& job, int64_t share, int64_t shares) const {
  const int64_t panel_count = panels_.count();
  std::array<ProductRow, max_block_rows> rows;
  for (const Blocks& part : parts_) {
    const int64_t units = job.batch_count * part.count * panel_count;
    const int64_t begin = units * share / shares;
    const int64_t end = units * (share + 1) / shares;
    for (int64_t block = begin / panel_count; begin < end && block * panel_count < end; ++block) {
      const int64_t batch = block / part.count;
      const int64_t first_row = part.rows.size() / part.count * (block % part.count) +
                                std::min(block % part.count, part.rows.size() % part.count);
      const int64_t row_count =
          part.rows.size() / part.count + (block % part.count < part.rows.size() % part.count);
      Offsets start = batches_.at(job.first_batch + batch);
      advance(start, {1, part.start}, 1);
      part.rows.locate(rows.data(), start, first_row, row_count);
      const Block rows_of_block{job, part.terms, batch, rows.data(), row_count};
      Range panels{std::max<int64_t>(begin - block * panel_count, 0),
                   std::min(end - block * panel_count, panel_count)};
      const bool may_stream = !is_columnwise_ && packing_ != Packing::by_pass;
      const int64_t streams = may_stream ? streamed_panels(row_count) : 0;
      const int64_t whole_end = std::min(panels.end, columns_.extent / panels_.width());
      for (; streams > 1 && panels.begin + streams <= whole_end; panels.begin += streams)
        multiply(rows_of_block, {panels.begin, panels.begin + streams}, true);
      const int64_t groups = ceil_div(panels.size(), part.panels_at_once);
      for (int64_t group = 0; group < groups; ++group)
        multiply(rows_of_block, panels.part(group, groups), false);
    }
  }
}

ProductStrip PanelProduct::strip_of(const Block& block, const Passes::Pass& pass,
                                    Range panels) const {
  const ProductData& data = block.job.data;
  const int64_t column = panels.begin * panels_.width();
  Epilogue epilogue = data.epilogue(columns_).of_columns(
      column, std::min(panels.size() * panels_.width(), columns_.extent - column));
  epilogue.activation = activation_;
  // The bias and the addend wait for the whole sum, as separate calls would. Added to a part of it,
  // a large one would swallow the digits that are left when the rest of the sum cancels it.
  if (&pass != &block.terms.passes.back()) epilogue.keep_sums_only();
  return {.epilogue = epilogue,
          .a = data.a + column * columns_.strides[Layout::a],
          .runs = block.terms.runs.data() + pass.first_run,
          .runs_end = block.terms.runs.data() + pass.end_run,
          .run_length = pass.run_length,
          .epilogue_loops = epilogue_loops_};
}

void PanelProduct::multiply(const Block& block, Range panels, bool is_streamed) const {
  const Job& job = block.job;
  const std::vector<Passes::Pass>& passes = block.terms.passes;
  const int64_t width = panels_.width();
  const int64_t column = panels.begin * width;
  const int64_t out_stride = columns_.strides[Layout::out];
  const GroupTotals groups{.out = job.data.out + column * out_stride,
                           .out_stride = out_stride,
                           .columns = std::min(panels.size() * width, columns_.extent - column),
                           .rows = block.rows,
                           .row_count = block.row_count,
                           .totals = reinterpret_cast<double*>(job.own + own_panel_bytes_),
                           .passes = std::ssize(passes)};
  const auto multiply_strip = is_columnwise_ ? loops_.multiply_columnwise : loops_.multiply;
  const int64_t upcoming_step =
      ceil_div(width * int64_t{sizeof(float)}, ceil_div(block.row_count, max_tile_rows));
  const bool packs = packing_ == Packing::by_pass;
  const auto* const packed = reinterpret_cast<const float*>(
      packs ? job.own : job.panels + block.batch * panels_.batch_bytes());
  const auto start_of = [&](int64_t panel, const Passes::Pass& pass) {
    return packs ? (panel - panels.begin) * pass.terms() * width
                 : panel * panels_.size() + pass.first_term * width;
  };
  for (size_t index = 0; index < passes.size(); ++index) {
    const Passes::Pass& pass = passes[index];
    const bool accumulates = groups.begin_pass(static_cast<int64_t>(index));
    if (packs) {
      panels_.pack_part(job.own, job.data.b, block.batch,
                        {pass.first_term, pass.first_term + pass.terms()}, panels);
    }
    ProductStrip strip =
        strip_of(block, pass, is_streamed ? panels : Range{panels.begin, panels.begin + 1});
    strip.epilogue.accumulates = accumulates;
    if (is_streamed) {
      strip.panel = packed + start_of(panels.begin, pass);
      loops_.stream(strip, block.rows, block.row_count, panels_.size());
      continue;
    }
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      if (panel != panels.begin) {
        strip.epilogue.advance(width, std::min(width, columns_.extent - panel * width));
        strip.a += width * columns_.strides[Layout::a];
      }
      strip.panel = packed + start_of(panel, pass);
      // Weights come from memory, so each strip fetches those of the next.
      const int64_t next = panel + 1 != panels.end      ? start_of(panel + 1, pass)
                           : index + 1 != passes.size() ? start_of(panels.begin, passes[index + 1])
                                                        : start_of(panel + 1, passes.front());
      strip.upcoming = reinterpret_cast<uintptr_t>(packed) + next * sizeof(float);
      strip.upcoming_step = upcoming_step;
      multiply_strip(strip, block.rows, block.row_count);
    }
  }
}

}  // namespace opdock::cpu
