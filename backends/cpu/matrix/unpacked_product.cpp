#include <algorithm>
#include <utility>

#include "machine/threads.hpp"
#include "matrix/product.hpp"
#include "simd/long_sums.hpp"
#include "simd/product_unpacked.hpp"

namespace opdock::cpu {
namespace {

using Layout = ProductLayout;

/// A product as one matrix and the loops around it.
struct Matrices {
  explicit Matrices(const Layout& layout) : depth(layout.depth.at(0)), columns(layout.columns) {
    LoopNest outer_rows(layout.rows);
    rows = outer_rows.take_innermost();
    Axes axes = layout.batches;
    axes.insert(axes.end(), outer_rows.axes().begin(), outer_rows.axes().end());
    batches = LoopNest(axes);
  }

  /// Makes it the product of the transposes, in the other order.
  void transpose() {
    std::swap(rows, columns);
    std::swap(a, b);
  }

  UnpackedShape shape() const {
    return {
        rows.extent,     depth.extent,     rows.strides[Layout::out], columns.strides[Layout::out],
        rows.strides[a], depth.strides[a], depth.strides[b],          columns.strides[b]};
  }

  LoopNest batches;
  Axis rows;
  Axis depth;
  Axis columns;
  size_t a = Layout::a;
  size_t b = Layout::b;
};

class UnpackedProduct final : public Product {
 public:
  UnpackedProduct(UnpackedLoops::Multiply multiply, Matrices matrices, int threads)
      : multiply_(multiply),
        shape_(matrices.shape()),
        matrices_(std::move(matrices)),
        threads_(threads),
        shares_(ceil_div(threads, matrices_.batches.size())),
        units_(shares_ * matrices_.batches.size()) {}

  void run(const ProductData& data) const override {
    const bool is_transposed = matrices_.a != Layout::a;
    const std::byte* a = is_transposed ? data.b : data.a;
    const std::byte* b = is_transposed ? data.a : data.b;
    const int64_t columns = matrices_.columns.extent;
    if (units_ == 1) return multiply_(shape_, columns, data.out, a, b);
    constexpr int64_t line = 16;
    const int64_t share = ceil_div(columns, shares_ * line) * line;
    parallel_for(threads_, units_, [&](int64_t begin, int64_t end, int /*part*/) {
      for (int64_t unit = begin; unit < end; ++unit) {
        const int64_t first = unit % shares_ * share;
        if (first >= columns) continue;
        Offsets at = matrices_.batches.at(unit / shares_);
        advance(at, matrices_.columns, first);
        multiply_(shape_, std::min(share, columns - first), data.out + at[Layout::out],
                  a + at[matrices_.a], b + at[matrices_.b]);
      }
    });
  }

 private:
  UnpackedLoops::Multiply multiply_;
  UnpackedShape shape_;
  Matrices matrices_;
  int threads_;
  int64_t shares_;  ///< Of the columns of one matrix.
  int64_t units_;
};

UnpackedLoops::Multiply choose_loop(const UnpackedShape& shape, int64_t columns) {
  constexpr int64_t dense = sizeof(float);
  if (shape.rows > most_unpacked_rows) return nullptr;
  if (shape.a_term == dense && shape.b_term == dense) return find_unpacked_loops().by_columns;
  const bool has_dense_columns = shape.b_column == dense && shape.out_column == dense;
  return has_dense_columns || columns == 1 ? find_unpacked_loops().by_rows : nullptr;
}

}  // namespace

std::unique_ptr<Product> make_unpacked_product(const ProductLayout& layout, bool b_is_constant,
                                               int thread_budget) {
  constexpr int64_t tiny_work = 512;
  const int64_t terms = layout.depth.at(0).extent;
  const bool is_tiny = terms <= lone_chain_terms && layout.work_per_batch() <= tiny_work;
  // A panel of one column would be nearly all zeros.
  const bool b_is_vector = layout.columns.extent == 1;
  if (terms == 0 || (b_is_constant && !is_tiny && !b_is_vector)) return nullptr;
  Matrices matrices(layout);
  if (b_is_vector && !is_tiny) matrices.transpose();
  const UnpackedLoops::Multiply multiply =
      is_tiny ? find_unpacked_loops().tiny : choose_loop(matrices.shape(), matrices.columns.extent);
  // Rows that lie in several runs would each read all of b.
  if (multiply == nullptr ||
      (!is_tiny && !b_is_vector && matrices.rows.extent < layout.row_count()))
    return nullptr;
  return std::make_unique<UnpackedProduct>(multiply, std::move(matrices),
                                           layout.threads(thread_budget));
}

}  // namespace opdock::cpu
