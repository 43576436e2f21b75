#include "documented_math.hpp"

#include <array>

namespace opdock::test {
namespace {

void require(bool holds, const char* rule) {
  if (!holds) throw Error(OD_INTERNAL, std::string("the library requires that ") + rule);
}

bool is_aligned(const void* address, uint64_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

/// op(X) of one matrix of a batch.
class Matrix {
 public:
  Matrix(const gpu::BlasMatrix& stored, const void* data, DType dtype, int batch, int rows,
         int columns)
      : stored_(stored), first_(batch * stored.batch_stride) {
    if (stored.is_transposed) std::swap(rows, columns);
    require(stored.rows == rows && stored.columns == columns, "the sizes conform");
    require(stored.leading >= std::max(1, rows), "a leading dimension covers a column");
    require(
        is_aligned(static_cast<const std::byte*>(data) + first_ * size_of(dtype), stored.alignment),
        "a matrix is as aligned as was promised");
  }

  int64_t index(int64_t row, int64_t column) const {
    if (stored_.is_transposed) std::swap(row, column);
    return first_ + row + column * stored_.leading;
  }

 private:
  const gpu::BlasMatrix& stored_;
  int64_t first_;
};

/// At rank 5: two spatial axes are the last two of three.
using Five = std::array<int64_t, 5>;

Five widened(const std::vector<int64_t>& values, int64_t neutral, size_t leading) {
  Five wide{neutral, neutral, neutral, neutral, neutral};
  std::copy_n(values.begin(), leading, wide.begin());
  std::copy_backward(values.begin() + static_cast<ptrdiff_t>(leading), values.end(), wide.end());
  return wide;
}

struct Image {
  Image(const gpu::DnnTensor& tensor, const void* data)
      : shape(widened(tensor.shape, 1, 2)), strides(widened(tensor.strides, 0, 2)) {
    require(is_aligned(data, tensor.alignment), "a tensor is as aligned as was promised");
  }

  Five place(int64_t number) const {
    Five at{};
    for (size_t axis = 5; axis-- > 0; number /= shape[axis]) at[axis] = number % shape[axis];
    return at;
  }
  int64_t index(const Five& at) const {
    return std::inner_product(at.begin(), at.end(), strides.begin(), int64_t{0});
  }

  Five shape;
  Five strides;
};

}  // namespace

double load_element(const void* first, int64_t index, DType dtype) {
  double value = 0;
  visit_dtype(dtype, [&]<class T>(T) {
    value = static_cast<std::conditional_t<Half<T>, float, double>>(
        static_cast<const T*>(first)[index]);
  });
  return value;
}

void store_element(void* first, int64_t index, DType dtype, double value) {
  visit_dtype(dtype, [&]<class T>(T) {
    static_cast<T*>(first)[index] =
        static_cast<T>(static_cast<std::conditional_t<Half<T>, float, double>>(value));
  });
}

void documented_gemm(const gpu::BlasMapping& call, const BlasData& data) {
  using Addend = gpu::BlasMapping::Addend;
  const DType dtype = data.dtype;
  require(!call.c.is_transposed && !call.d.is_transposed, "C and D are not transposed");
  const DType factors = dtype == DType::i32 ? DType::i8 : dtype;
  if (factors == DType::i8) {
    require(call.a.is_transposed && !call.b.is_transposed, "bytes have the format TN");
    require(call.m % 4 == 0 && call.k % 4 == 0, "m and k are multiples of 4");
    for (const gpu::BlasMatrix& matrix : {call.a, call.b, call.d})
      require(matrix.leading % 4 == 0 && matrix.alignment >= 4, "bytes are aligned to 4");
  }
  for (int batch = 0; batch < call.batch_count; ++batch) {
    const Matrix a(call.a, data.a, factors, batch, call.m, call.k);
    const Matrix b(call.b, data.b, factors, batch, call.k, call.n);
    const Matrix d(call.d, data.d, dtype, batch, call.m, call.n);
    const bool is_bias = call.addend == Addend::bias;
    const Matrix c = call.addend == Addend::none
                         ? d
                         : Matrix(call.c, data.c, dtype, batch, call.m, is_bias ? 1 : call.n);
    for (int column = 0; column < call.n; ++column) {
      for (int row = 0; row < call.m; ++row) {
        double sum = 0;
        for (int i = 0; i < call.k && data.alpha != 0; ++i) {
          sum += load_element(data.a, a.index(row, i), factors) *
                 load_element(data.b, b.index(i, column), factors);
        }
        sum *= data.alpha;
        if (is_bias) sum += load_element(data.c, c.index(row, 0), dtype);
        if (call.addend == Addend::matrix && data.beta != 0)
          sum += data.beta * load_element(data.c, c.index(row, column), dtype);
        if (call.second_addend.rows != 0) {
          const Matrix bias(call.second_addend, data.second_addend, dtype, batch, call.m, 1);
          sum += load_element(data.second_addend, bias.index(row, 0), dtype);
        }
        store_element(data.d, d.index(row, column), dtype, sum);
      }
    }
  }
}

void documented_convolution(const gpu::DnnMapping& call, const DnnData& data) {
  require(call.strides.size() >= 2 && call.x.shape.size() == call.strides.size() + 2,
          "there are 2 or 3 spatial axes");
  const Image x(call.x, data.x);
  const Image weight(call.weight, data.weight);
  const Image out(call.out, data.out);
  const Five strides = widened(call.strides, 1, 0);
  const Five dilations = widened(call.dilations, 1, 0);
  const Five before = widened(call.pads_before, 0, 0);
  const Five after = widened(call.pads_after, 0, 0);
  for (size_t axis = 2; axis < 5; ++axis) {
    const int64_t reach = (weight.shape[axis] - 1) * dilations[axis] + 1;
    require(
        out.shape[axis] == 1 + (x.shape[axis] + before[axis] + after[axis] - reach) / strides[axis],
        "the output has the size that the settings give");
  }
  const int64_t filters_per_group = weight.shape[0] / (x.shape[1] / weight.shape[1]);
  const int64_t terms = element_count(weight.shape) / weight.shape[0];
  for (int64_t number = 0; number < element_count(out.shape); ++number) {
    const Five at = out.place(number);
    double sum = 0;
    if (call.bias)
      sum = load_element(data.bias, Image(*call.bias, data.bias).index({0, at[1]}), call.dtype);
    for (int64_t term = 0; term < terms; ++term) {
      const Five tap = weight.place(at[1] * terms + term);
      Five from{at[0], at[1] / filters_per_group * weight.shape[1] + tap[1]};
      bool is_inside = true;
      for (size_t axis = 2; axis < 5; ++axis) {
        from[axis] = at[axis] * strides[axis] + tap[axis] * dilations[axis] - before[axis];
        is_inside = is_inside && from[axis] >= 0 && from[axis] < x.shape[axis];
      }
      if (!is_inside) continue;
      sum += load_element(data.x, x.index(from), call.dtype) *
             load_element(data.weight, weight.index(tap), call.dtype);
    }
    store_element(data.out, out.index(at), call.dtype, sum);
  }
}

}  // namespace opdock::test
