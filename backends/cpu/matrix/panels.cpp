#include "matrix/panels.hpp"

#include <algorithm>
#include <cstring>

#include "machine/threads.hpp"
#include "simd/copy_tile.hpp"

namespace opdock::cpu {

LoopNest nest_of_b(Axes axes) {
  for (Axis& axis : axes) axis.strides = {axis.strides[ProductLayout::b]};
  return LoopNest(axes);
}

std::string text_of(const Axes& axes) {
  std::string text;
  for (const Axis& axis : axes) {
    text.append(" ").append(std::to_string(axis.extent));
    text.append("*").append(std::to_string(axis.strides[0]));
  }
  return text;
}

Panels::Panels(const ProductLayout& layout, int64_t width, int64_t element_bytes)
    : batches_(nest_of_b(layout.batches)),
      runs_(nest_of_b(layout.depth)),
      run_(runs_.take_innermost()),
      columns_{layout.columns.extent, {layout.columns.strides[ProductLayout::b]}},
      width_(width),
      element_(element_bytes),
      count_(ceil_div(columns_.extent, width)),
      size_(runs_.size() * run_.extent * width) {}

std::string Panels::format() const {
  return "cpu panels of " + std::to_string(width_) + 'x' + std::to_string(element_) + ':' +
         text_of(batches_.axes()) + ';' + text_of(runs_.axes()) + text_of({run_, columns_});
}

void Panels::pack(std::byte* packed, const std::byte* b, int64_t first_batch, int64_t batch_count,
                  int thread_budget) const {
  if (size_ == 0) return;
  const int threads = threads_for(batch_count * count_ * size_, thread_budget);
  parallel_for(threads, batch_count * count_, [&](int64_t begin, int64_t end, int /*part*/) {
    for (int64_t batch = begin / count_; batch * count_ < end; ++batch) {
      const Range panels{std::max<int64_t>(begin - batch * count_, 0),
                         std::min(end - batch * count_, count_)};
      pack_part(packed + batch * batch_bytes() + panels.begin * panel_bytes(), b,
                first_batch + batch, {0, run_.extent}, panels);
    }
  });
}

void Panels::unpack(std::byte* b, const std::byte* packed) const {
  const int64_t element = element_;
  const CopyTile copy_tile = find_copy_tile(element);
  const TileStrides in_panel{width_ * element, element};
  const TileStrides in_b{run_.strides[0], columns_.strides[0]};
  if (size_ == 0) return;
  for (int64_t batch = 0; batch < batches_.size(); ++batch) {
    for (int64_t column = 0; column < columns_.extent; column += width_) {
      for (int64_t run = 0; run < runs_.size(); ++run) {
        copy_tile(b + batches_.at(batch)[0] + runs_.at(run)[0] + column * in_b.column, in_b, packed,
                  in_panel, {run_.extent, std::min(width_, columns_.extent - column)});
        packed += run_.extent * in_panel.row;
      }
    }
  }
}

void Panels::pack_part(std::byte* packed, const std::byte* b, int64_t batch, Range terms,
                       Range panels) const {
  const CopyTile copy_tile = find_copy_tile(element_);
  const TileStrides target_strides{width_ * element_, element_};
  const TileStrides source_strides{run_.strides[0], columns_.strides[0]};
  const int64_t part_bytes = runs_.size() * terms.size() * target_strides.row;
  b += batches_.at(batch)[0] + terms.begin * source_strides.row;
  if (panels.end * width_ > columns_.extent)
    std::memset(packed + (panels.size() - 1) * part_bytes, 0, part_bytes);
  // b is read along its memory: a few rows across several panels, or else panel by panel.
  const bool is_by_rows = source_strides.column < source_strides.row;
  const int64_t panels_at_once = is_by_rows ? 64 : 1;
  const int64_t terms_at_once = is_by_rows ? 8 : runs_.size() > 1 ? 32 : 256;
  // The taps of a convolution's weight are its runs, and lie side by side. A tile then holds one
  // term of each run, so that it is transposed in registers.
  if (runs_.axes().size() == 1 && runs_.axes()[0].strides[0] == element_ && runs_.size() >= 4) {
    for (int64_t first = panels.begin; first < panels.end; first += panels_at_once) {
      for (int64_t term = 0; term < terms.size(); ++term) {
        for (int64_t panel = first; panel < std::min(panels.end, first + panels_at_once); ++panel) {
          const int64_t column = panel * width_;
          copy_tile(packed + (panel - panels.begin) * part_bytes + term * target_strides.row,
                    {terms.size() * target_strides.row, element_},
                    b + term * source_strides.row + column * source_strides.column,
                    {element_, source_strides.column},
                    {runs_.size(), std::min(width_, columns_.extent - column)});
        }
      }
    }
    return;
  }
  for (int64_t first = panels.begin; first < panels.end; first += panels_at_once) {
    for (int64_t term = 0; term < terms.size(); term += terms_at_once) {
      const int64_t count = std::min(terms_at_once, terms.size() - term);
      for (int64_t run = 0; run < runs_.size(); ++run) {
        std::byte* target = packed + (run * terms.size() + term) * target_strides.row;
        const std::byte* source = b + runs_.at(run)[0] + term * source_strides.row;
        for (int64_t panel = first; panel < std::min(panels.end, first + panels_at_once); ++panel) {
          const int64_t column = panel * width_;
          copy_tile(target + (panel - panels.begin) * part_bytes, target_strides,
                    source + column * source_strides.column, source_strides,
                    {count, std::min(width_, columns_.extent - column)});
        }
      }
    }
  }
}

}  // namespace opdock::cpu
