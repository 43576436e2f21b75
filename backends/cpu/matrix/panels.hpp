// Note [Panels]
// b is packed into panels: strips a few vectors wide, each holding one dense row for every term,
// with zeros past the last column. A part of a panel then stays in the cache while the rows of a go
// by, a few at a time, read where they lie. Since a is never packed, its terms may be scattered in
// runs, which is all that a convolution needs.
#pragma once

#include <string>

#include "layout/range.hpp"
#include "matrix/product_layout.hpp"

namespace opdock::cpu {

/// Loops over axes of a ProductLayout, with b as their only operand.
LoopNest nest_of_b(Axes axes);
/// Of such loops, for the name of a packed format.
std::string text_of(const Axes& axes);

/// The packed form of a product's b. It does not depend on the rows.
class Panels {
 public:
  Panels(const ProductLayout& layout, int64_t width, int64_t element_bytes = sizeof(float));

  int64_t width() const { return width_; }
  /// In one batch.
  int64_t count() const { return count_; }
  /// The elements of one panel.
  int64_t size() const { return size_; }
  int64_t panel_bytes() const { return size_ * element_; }
  int64_t batch_bytes() const { return count_ * panel_bytes(); }
  int64_t bytes() const { return batches_.size() * batch_bytes(); }
  std::string format() const;

  /// Packs `batch_count` batches, from `first_batch` on, to the start of `packed`.
  void pack(std::byte* packed, const std::byte* b, int64_t first_batch, int64_t batch_count,
            int thread_budget) const;
  /// Packs some panels of one batch to the start of `packed`, with only some terms of each run.
  void pack_part(std::byte* packed, const std::byte* b, int64_t batch, Range terms,
                 Range panels) const;
  /// One panel of the first batch.
  void pack_panel(std::byte* packed, const std::byte* b, int64_t index) const {
    if (size_ != 0) pack_part(packed, b, 0, {0, run_.extent}, {index, index + 1});
  }
  /// The inverse of `pack`, for all batches. It takes one thread, since batches may repeat one
  /// matrix.
  void unpack(std::byte* b, const std::byte* packed) const;

 private:
  // b is their only operand.
  LoopNest batches_;
  LoopNest runs_;
  Axis run_;
  Axis columns_;
  int64_t width_;
  int64_t element_;
  int64_t count_;
  int64_t size_;
};

}  // namespace opdock::cpu
