#include <algorithm>

#include "machine/threads.hpp"
#include "matrix/product.hpp"
#include "simd/long_sums.hpp"

namespace opdock::cpu {
namespace {

using Layout = ProductLayout;

/// T is unsigned for the integers, so that they wrap.
template <class T>
class PlainProduct final : public Product {
 public:
  PlainProduct(const Layout& layout, int thread_budget)
      : depth_(layout.depth.at(0)),
        columns_(layout.columns),
        threads_(layout.threads(thread_budget)) {
    Axes rows = layout.batches;
    rows.insert(rows.end(), layout.rows.begin(), layout.rows.end());
    rows_ = LoopNest(rows);
  }

  void run(const ProductData& data) const override {
    const int64_t row_count = rows_.size();
    const int64_t strips = ceil_div(columns_.extent, strip_width);
    parallel_for(threads_, strips * row_count, [&](int64_t begin, int64_t end, int /*part*/) {
      for (int64_t unit = begin; unit < end; ++unit) {
        const int64_t column = unit / row_count * strip_width;
        Offsets offsets = rows_.at(unit % row_count);
        advance(offsets, columns_, column);
        const int64_t count = std::min(strip_width, columns_.extent - column);
        const Strip sums =
            sum(data.a + offsets[Layout::a], data.b + offsets[Layout::b], depth_.extent, count);
        std::byte* out = data.out + offsets[Layout::out];
        for (int64_t i = 0; i < count; ++i) {
          *reinterpret_cast<T*>(out + i * columns_.strides[Layout::out]) = sums[i];
        }
      }
    });
  }

 private:
  static constexpr int64_t strip_width = 64;
  using Strip = std::array<T, strip_width>;

  /// Long sums are halved, so that their rounding error grows with the logarithm of their length.
  Strip sum(const std::byte* a, const std::byte* b, int64_t terms, int64_t count) const {
    const int64_t a_stride = depth_.strides[Layout::a];
    const int64_t b_stride = depth_.strides[Layout::b];
    if (terms > chain_terms) {
      const int64_t half = terms / 2;
      Strip sums = sum(a, b, half, count);
      const Strip rest = sum(a + half * a_stride, b + half * b_stride, terms - half, count);
      for (int64_t i = 0; i < strip_width; ++i) sums[i] += rest[i];
      return sums;
    }
    Strip sums{};
    const int64_t step = columns_.strides[Layout::b] / static_cast<int64_t>(sizeof(T));
    for (int64_t term = 0; term < terms; ++term) {
      const T factor = *reinterpret_cast<const T*>(a + term * a_stride);
      const T* row = reinterpret_cast<const T*>(b + term * b_stride);
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) sums[i] += factor * row[i * step];
    }
    return sums;
  }

  LoopNest rows_;
  Axis depth_;
  Axis columns_;
  int threads_;
};

}  // namespace

std::unique_ptr<Product> make_plain_product(const ProductLayout& layout, DType dtype,
                                            int thread_budget) {
  if (dtype == DType::f64) return std::make_unique<PlainProduct<double>>(layout, thread_budget);
  if (size_of(dtype) == 8) return std::make_unique<PlainProduct<uint64_t>>(layout, thread_budget);
  return std::make_unique<PlainProduct<uint32_t>>(layout, thread_budget);
}

}  // namespace opdock::cpu
