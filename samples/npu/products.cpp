// The matrix unit. It multiplies tiles of bf16 into sums of f32, and tiles of integers into i32.
#include <vector>

#include "kernels/integer_products.hpp"
#include "kernels/matrix.hpp"
#include "launch.hpp"
#include "registers.hpp"

namespace npu::kernels {
namespace {

using namespace opdock::sdk;

constexpr int64_t tile_rows = 128;
constexpr int64_t tile_columns = 32;
/// So many terms are added in a row, before their sum joins the others.
constexpr int64_t tile_depth = lanes;

/// One of the two matrices, and for 8-bit integers its zero points.
struct Factor {
  DType dtype;
  /// From one term to the next, and from one row of a, or column of b, to the next.
  int64_t term_stride;
  int64_t stride;
  int64_t zero_stride = 0;
};

/// T is float, or uint32_t for integers, which wrap.
template <class T>
class Product {
 public:
  Product(Operand out, Operand a, Operand b, DType b_dtype, Operand b_zero)
      : out_dtype_(out.dtype()),
        out_strides_{byte_stride(out, -2), byte_stride(out, -1)},
        a_{a.dtype(), byte_stride(a, -1), byte_stride(a, -2)},
        b_{b_dtype, byte_stride(b, -2), byte_stride(b, -1),
           b_zero && b_zero.rank() != 0 ? byte_stride(b_zero, -1) : 0},
        rows_(out.extent(-2)),
        columns_(out.extent(-1)),
        depth_(a.extent(-1)) {
    Axes axes = axes_of(out.shape(), {out, a, b});
    axes.resize(axes.size() - 2);
    batches_ = LoopNest(axes);
  }

  void operator()(const Addresses& start) const {
    std::vector<Row> sums(static_cast<size_t>(std::min(rows_, tile_rows)));
    std::vector<Row> panel(static_cast<size_t>(std::min(depth_, tile_depth)));
    for (int64_t batch = 0, count = batches_.size(); batch < count; ++batch) {
      for (int64_t row = 0; row < rows_; row += tile_rows) {
        for (int64_t column = 0; column < columns_; column += tile_columns)
          compute_tile(start + batches_.at(batch), row, column, sums, panel);
      }
    }
  }

 private:
  using Row = std::array<T, tile_columns>;

  /// `count` terms of one row or column, as the unit takes them.
  static Register<T> terms_of(const Factor& factor, std::byte* first, int64_t count,
                              std::byte* zero_point) {
    Register<T> terms;
    Run{factor.dtype, first, factor.term_stride, count}.load(terms.data());
    if constexpr (std::is_floating_point_v<T>) {
      for (int64_t k = 0; k < count; ++k) terms[k] = as_factor(flushed(terms[k]));
    } else if (zero_point != nullptr) {
      T zero = 0;
      Run{factor.dtype, zero_point, 0, 1}.load(&zero);
      for (int64_t k = 0; k < count; ++k) terms[k] -= zero;
    }
    return terms;
  }

  /// The addresses are those of out, a, b, and the zero points of a and of b.
  void compute_tile(const Addresses& at, int64_t first_row, int64_t first_column,
                    std::vector<Row>& sums, std::vector<Row>& panel) const {
    const int64_t rows = std::min(tile_rows, rows_ - first_row);
    const int64_t columns = std::min(tile_columns, columns_ - first_column);
    std::fill_n(sums.begin(), rows, Row{});
    for (int64_t done = 0; done < depth_; done += tile_depth) {
      const int64_t depth = std::min(tile_depth, depth_ - done);
      for (int64_t j = 0; j < columns; ++j) {
        const int64_t column = first_column + j;
        const Register<T> terms = terms_of(b_, at[2] + column * b_.stride + done * b_.term_stride,
                                           depth, at[4] + column * b_.zero_stride);
        for (int64_t k = 0; k < depth; ++k) panel[k][j] = terms[k];
      }
      for (int64_t i = 0; i < rows; ++i) {
        const Register<T> terms =
            terms_of(a_, at[1] + (first_row + i) * a_.stride + done * a_.term_stride, depth, at[3]);
        Row partial{};
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t j = 0; j < tile_columns; ++j) partial[j] += terms[k] * panel[k][j];
        }
        for (int64_t j = 0; j < tile_columns; ++j) sums[i][j] += partial[j];
      }
    }
    for (int64_t i = 0; i < rows; ++i) {
      std::byte* first = at[0] + (first_row + i) * out_strides_[0] + first_column * out_strides_[1];
      Run{out_dtype_, first, out_strides_[1], columns}.store(sums[i].data());
    }
  }

  DType out_dtype_;
  std::array<int64_t, 2> out_strides_;
  Factor a_;
  Factor b_;
  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  LoopNest batches_;
};

}  // namespace

Result matmul(const MatmulArgs& args, Preparation&) {
  const DType dtype = args.b().dtype();
  if (is_float(dtype)) return launch(Product<float>(args.out(), args.a(), args.b(), dtype, {}));
  return launch(Product<uint32_t>(args.out(), args.a(), args.b(), dtype, {}));
}

Result int_matmul(const IntMatmulArgs& args, Preparation&) {
  return launch(Product<uint32_t>(args.out(), args.a(), args.b(),
                                  args.unsigned_b() ? DType::u8 : DType::i8, args.b_zero_point()));
}

}  // namespace npu::kernels
