// The backend's own product in f32, for any layout. See Note [Panels].
#pragma once

#include <vector>

#include "matrix/panels.hpp"
#include "matrix/passes.hpp"
#include "matrix/product.hpp"

namespace opdock::cpu {

/// Some rows of a product that have only some of its terms, as those at the edge of an image do.
/// In `start` and along `depth`, b counts terms.
struct ProductPart {
  Offsets start{};
  Axes rows;
  Axes depth;
};

class PanelProduct final : public Product {
 public:
  /// `parts`, if there are any, stand for the layout's rows.
  PanelProduct(const ProductLayout& layout, bool b_is_constant, int thread_budget,
               const std::vector<ProductPart>& parts = {});

  ProductNeeds needs() const override;
  void pack(std::byte* packed, const std::byte* b) const override;
  void unpack(std::byte* b, const std::byte* packed) const override;
  void run(const ProductData& data) const override;

 private:
  /// The unit of work is one block of rows times one panel.
  struct Blocks {
    Offsets start;
    RowFinder rows;
    Passes terms;
    int64_t count = 0;
    int64_t panels_at_once = 0;
  };

  /// When b becomes panels.
  enum class Packing {
    once,      ///< By the host, since it is constant.
    whole,     ///< At the start of each run.
    by_batch,  ///< Each thread packs one batch at a time, so the workspace does not grow with them.
    by_pass,   ///< Each thread packs what its next pass reads, since the whole would leave the
               ///< cache.
  };

  /// What one thread does with some batches, whose panels start at `panels`.
  struct Job {
    const ProductData& data;
    const std::byte* panels;
    std::byte* own;  ///< The thread's part of the workspace.
    int64_t first_batch;
    int64_t batch_count;
  };

  struct Block {
    const Job& job;
    const Passes& terms;
    int64_t batch;  ///< In the job.
    const ProductRow* rows;
    int64_t row_count;
  };

  Packing choose_packing(const ProductLayout& layout, bool b_is_constant, bool has_parts) const;
  void add_part(const ProductPart& part);
  void run_share(const Job& job, int64_t share, int64_t shares) const;
  /// Takes some panels through all passes: side by side if `is_streamed`, else one after another.
  void multiply(const Block& block, Range panels, bool is_streamed) const;
  ProductStrip strip_of(const Block& block, const Passes::Pass& pass, Range panels) const;

  ProductLoops loops_;
  EpilogueLoops epilogue_loops_;
  Panels panels_;
  LoopNest batches_;
  Axis columns_;
  Activation activation_;
  bool is_columnwise_;
  int thread_budget_;
  int threads_;
  Packing packing_;
  std::vector<Blocks> parts_;
  // What each thread has of the workspace, for its own panels and for its totals.
  int64_t own_panel_bytes_ = 0;
  int64_t own_total_bytes_ = 0;
};

}  // namespace opdock::cpu
