#include <optional>
#include <utility>

#include "machine/threads.hpp"
#include "matrix/onednn_product.hpp"
#include "onednn/primitive.hpp"

namespace opdock::cpu::onednn {
namespace {

using Layout = ProductLayout;

/// A matrix as BLAS takes it, if it is one: dense along one axis, and not overlapping itself.
std::optional<dnnl::memory::desc> matrix_layout(const Axis& down, const Axis& across,
                                                size_t operand) {
  constexpr int64_t element = sizeof(float);
  const int64_t rows = down.extent;
  const int64_t columns = across.extent;
  const int64_t row_stride = down.strides[operand] / element;
  const int64_t column_stride = across.strides[operand] / element;
  // Some of oneDNN's kernels keep offsets in 32 bits.
  if (rows * row_stride + columns * column_stride >= INT32_MAX / element) return std::nullopt;
  if ((columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns)) {
    return strided_layout({rows, columns}, {rows == 1 ? columns : row_stride, 1});
  }
  if (operand != Layout::out && row_stride == 1 && column_stride >= rows) {
    return strided_layout({rows, columns}, {1, column_stride});
  }
  return std::nullopt;
}

/// One primitive for each matrix of the batch.
class BatchedProduct final : public Product {
 public:
  BatchedProduct(Primitive matrix, LoopNest batches)
      : matrix_(std::move(matrix)), batches_(std::move(batches)) {}

  ProductNeeds needs() const override { return matrix_.needs(); }

  void run(const ProductData& data) const override {
    for (int64_t batch = 0; batch < batches_.size(); ++batch) {
      const Offsets offsets = batches_.at(batch);
      matrix_.run({data.out + offsets[Layout::out], data.a + offsets[Layout::a],
                   data.b + offsets[Layout::b], nullptr, nullptr, data.workspace});
    }
  }

 private:
  Primitive matrix_;
  LoopNest batches_;
};

}  // namespace

std::unique_ptr<Product> make_product(const ProductLayout& layout, int thread_budget) {
  LoopNest outer_rows(layout.rows);
  const Axis rows = outer_rows.take_innermost();
  const Axis& depth = layout.depth.at(0);
  if (depth.extent == 0) return nullptr;
  const auto a = matrix_layout(rows, depth, Layout::a);
  const auto b = matrix_layout(depth, layout.columns, Layout::b);
  const auto out = matrix_layout(rows, layout.columns, Layout::out);
  if (!a || !b || !out) return nullptr;

  const int threads = layout.threads(thread_budget);
  const ThreadBudget budget(threads);
  const dnnl::primitive_desc descriptor =
      describe<dnnl::matmul>(engine(), attributes(), *a, *b, *out);
  if (!descriptor) return nullptr;

  Axes batches = layout.batches;
  batches.insert(batches.end(), outer_rows.axes().begin(), outer_rows.axes().end());
  return std::make_unique<BatchedProduct>(Primitive(descriptor, *b, false, threads),
                                          LoopNest(batches));
}

}  // namespace opdock::cpu::onednn
