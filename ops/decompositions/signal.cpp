#include <bit>
#include <numbers>
#include <opdock/generated/definitions/signal.hpp>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {
namespace {

/// cos(2 pi * steps / period), for integers. They are folded into the sine of at most a right angle
/// before anything is rounded, so the error does not grow with them, and zeros are exact.
Operand cosine_of_steps(Builder& b, Operand steps, int64_t period, DType dtype) {
  const Operand within = b.trunc_mod(b.abs(steps), period);
  const Operand folded = b.sub(b.abs(b.sub(b.mul(within, 4), 2 * period)), period);
  return b.sin(b.mul(b.cast(folded, dtype), std::numbers::pi / 2 / static_cast<double>(period)));
}

/// Transforms signals of [..., n, parts], without the inverse's division.
class Fourier {
 public:
  /// `index` is the dtype of the angles, in steps. `sign` is that of the exponent.
  Fourier(Builder& b, DType dtype, DType index, int64_t sign)
      : b_(b), dtype_(dtype), index_(index), sign_(sign) {}

  Operand transform(Operand x) {
    const int64_t n = x.extent(-2);
    std::vector<int64_t> shape = x.shape().to_vector();
    shape.back() = 2;
    const Operand rows = b_.reshape(x, {-1, n, x.extent(-1)});
    if (n <= longest_matrix) return b_.reshape(by_matrix(rows), shape);
    int64_t factor = longest_matrix;
    while (factor * factor > n || n % factor != 0) --factor;
    return b_.reshape(factor == 1 ? by_bluestein(rows) : by_cooley_tukey(rows, factor), shape);
  }

 private:
  static constexpr int64_t longest_matrix = 64;

  /// Part p of x[j] gives part q of out[k] the cosine of their angle plus p - q right angles.
  Operand by_matrix(Operand x) {
    const int64_t n = x.extent(1);
    const int64_t parts = x.extent(2);
    const Operand angles = b_.mul(b_.reshape(products(n, n), {n, 1, n, 1}), 4 * sign_);
    const Operand quarters =
        b_.sub(b_.reshape(b_.iota(parts, index_), {parts, 1, 1}), b_.iota(2, index_));
    const Operand matrix = cosine_of_steps(b_, b_.add(angles, b_.mul(quarters, n)), 4 * n, dtype_);
    return b_.matmul(b_.reshape(x, {-1, n * parts}), b_.reshape(matrix, {n * parts, 2 * n}));
  }

  /// Sees each signal as a matrix of `factor` rows, and transforms its columns and then its rows.
  Operand by_cooley_tukey(Operand x, int64_t factor) {
    const int64_t n = x.extent(1);
    const int64_t rest = n / factor;
    const Operand columns = b_.transpose(b_.reshape(x, {-1, factor, rest, x.extent(2)}), 1, 2);
    const Operand twiddled = turned(transform(columns), roots(products(rest, factor), n));
    return b_.transpose(transform(b_.transpose(twiddled, 1, 2)), 1, 2);
  }

  /// Since 2jk = j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp. That is done
  /// by transforms whose length is a power of two.
  Operand by_bluestein(Operand x) {
    const int64_t n = x.extent(1);
    const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
    const Operand places = b_.iota(length, index_);
    const Operand distances = b_.minimum(places, b_.sub(length, places));
    const Operand squares = b_.mul(distances, distances);
    const Operand chirp = roots(b_.slice(squares, 0, 0, n), 2 * n);
    const Operand complex = b_.pad(x, {0, 0, 0, 0, 0, 2 - x.extent(2)});
    const Operand padded = b_.pad(turned(complex, chirp), {0, 0, 0, 0, length - n, 0});
    const Operand filter = b_.div(transform(roots(b_.neg(squares), 2 * n)), length);
    const Operand convolved =
        Fourier(b_, dtype_, index_, -sign_).transform(turned(transform(padded), filter));
    return turned(b_.slice(convolved, 1, 0, n), chirp);
  }

  /// The table of row * column.
  Operand products(int64_t rows, int64_t columns) {
    return b_.mul(b_.reshape(b_.iota(rows, index_), {rows, 1}), b_.iota(columns, index_));
  }

  /// exp(sign * 2 pi i * steps / period), with a last axis for the two parts.
  Operand roots(Operand steps, int64_t period) {
    std::vector<int64_t> shape = steps.shape().to_vector();
    shape.push_back(1);
    const Operand angles = b_.mul(b_.reshape(steps, shape), 4 * sign_);
    return cosine_of_steps(b_, b_.sub(angles, b_.mul(b_.iota(2, index_), period)), 4 * period,
                           dtype_);
  }

  /// The complex product.
  Operand turned(Operand x, Operand by) {
    return b_.rotary(x, b_.slice(by, -1, 0, 1), b_.slice(by, -1, 1, 2), true);
  }

  Builder& b_;
  DType dtype_;
  DType index_;
  int64_t sign_;
};

}  // namespace

Operand dft(const sdk::DftArgs& args, Builder& b) {
  const Operand x = widened(b, args.x());
  const int64_t n = x.extent(-2);
  // Bluestein's squares are the largest angles.
  const DType index = index_dtype(64 * static_cast<double>(n) * static_cast<double>(n + 1));
  const auto transformed = [&](Operand signals) {
    const Operand sums = Fourier(b, x.dtype(), index, args.inverse() ? 1 : -1).transform(signals);
    return args.inverse() ? b.div(sums, n) : sums;
  };
  if (args.x().dtype() == DType::f16) return transformed(x);

  // No partial sum is `headroom` times its signal's largest element. Only signals whose sums could
  // overflow are scaled down by that, since the others may be tiny.
  const auto headroom = static_cast<double>(32 * std::bit_ceil(static_cast<uint64_t>(n)));
  const double largest = x.dtype() == DType::f32 ? std::numeric_limits<float>::max()
                                                 : std::numeric_limits<double>::max();
  const Operand is_huge = b.greater(b.max(b.abs(x), {-2, -1}, true), largest / headroom);
  const auto scaled = [&](Operand signals, double factor) {
    return b.mul(signals, b.cast(b.where(is_huge, factor, 1.0), x.dtype()));
  };
  return scaled(transformed(scaled(x, 1 / headroom)), headroom);
}

Operand cosine_window(const sdk::CosineWindowArgs& args, Builder& b) {
  const DType dtype = is_half(args.dtype()) ? DType::f32 : args.dtype();
  const int64_t period = args.count() - (args.symmetric() ? 1 : 0);
  const DType index = index_dtype(static_cast<double>(args.count() + 1) *
                                  static_cast<double>(args.coefficients().size() + 8));
  // Counted in half steps from the peak, the terms all have one sign.
  const Operand from_peak = b.sub(b.mul(b.iota(args.count(), index), 2), period);
  Operand sum = b.expand(b.cast(args.coefficients()[0], dtype), {args.count()});
  for (int64_t k = 1; k < std::ssize(args.coefficients()); ++k) {
    const Operand wave =
        cosine_of_steps(b, b.mul(from_peak, k), std::max<int64_t>(2 * period, 1), dtype);
    sum = b.add(sum, b.mul(wave, args.coefficients()[k]));
  }
  return args.coefficients().size() == 1 ? b.copy(sum) : sum;
}

}  // namespace opdock::decompositions
