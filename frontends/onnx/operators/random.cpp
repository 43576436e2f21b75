// Operators that draw random numbers.
#include <fmt/core.h>

#include <bit>

#include "operators/conversion.hpp"
#include "operators/slabs.hpp"

namespace opdock::onnx {
namespace {

void check_drawn_dtype(const Attributes& attributes) { attributes.dtype("dtype", DType::f32); }

/// The result's shape and dtype are attributes, or else those of the input.
template <Tensor (*draw)(const NodeCall&, Ints, DType)>
Results drawn(const NodeCall& call) {
  const Tensor& model = call.input(0);
  if (!model && !call.has("shape")) reject("the attribute 'shape' is missing");
  const DType dtype = call.dtype("dtype", model ? model.dtype() : DType::f32);
  return {as_dtype(draw(call, model ? model.shape().to_vector() : call.integers("shape"), dtype),
                   dtype)};
}

/// The usual 1 and 0 cost no pass over the draws.
Tensor stretched(const Tensor& draws, double factor, double shift) {
  return factor == 1 && shift == 0 ? draws : widened_if_half(draws) * factor + shift;
}

// Drawn in the result's dtype, so that rounding cannot make a 1.
Tensor uniform_draws(const NodeCall& call, Ints shape, DType dtype) {
  const double low = call.real("low", 0.0F);
  const Tensor shares = random_uniform(call.random_key(), shape, dtype);
  return stretched(shares, call.real("high", 1.0F) - low, low);
}

Tensor normal_draws(const NodeCall& call, Ints shape, DType dtype) {
  const DType wide = is_half(dtype) ? DType::f32 : dtype;
  return stretched(random_normal(call.random_key(), shape, wide), call.real("scale", 1.0F),
                   call.real("mean", 0.0F));
}

Tensor bernoulli_draws(const NodeCall& call, Ints shape, DType /*dtype*/) {
  const Tensor chances = widened_if_half(call.input(0));
  return less(random_uniform(call.random_key(), shape, chances.dtype()), chances);
}

/// Each sample is the first class whose running total of weights is above a uniform draw. A binary
/// search finds it without a tensor of samples times classes.
Tensor drawn_classes(const NodeCall& call, const Tensor& logits, const Tensor& draws) {
  const int64_t last = logits.shape()[1] - 1;
  const Tensor totals = cumsum(exp(logits - max(logits, {1}, true)), 1);
  const Tensor targets = draws * slice(totals, 1, last);
  Tensor passed = expand(call.scalar(0, DType::i64), draws.shape());
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(last))); step > 0;
       step /= 2) {
    const Tensor further = minimum(passed + step, last);
    passed = where(less_equal(gather(totals, further - 1, 1), targets), further, passed);
  }
  return passed;
}

Results multinomial(const NodeCall& call) {
  const Tensor logits = widened_if_half(call.input(0));
  if (logits.rank() != 2)
    reject(fmt::format("the input must be [batch, classes], but is {}", to_string(logits.shape())));
  const DType dtype = call.dtype("dtype", DType::i32);
  if (dtype != DType::i32 && dtype != DType::i64)
    reject(fmt::format("dtype must be i32 or i64, not {}", name_of(dtype)));
  const Tensor draws = random_uniform(
      call.random_key(), {logits.shape()[0], call.integer("sample_size", 1)}, logits.dtype());
  // The weights, and their running totals.
  const double bytes = 2 * static_cast<double>(logits.element_count()) *
                       static_cast<double>(size_of(logits.dtype()));
  return {in_slabs(logits.shape()[0], 0, bytes, [&](int64_t begin, int64_t end) {
    return as_dtype(drawn_classes(call, slice(logits, 0, begin, end), slice(draws, 0, begin, end)),
                    dtype);
  })};
}

constexpr Translation random_row(Translation row) {
  row.check = check_drawn_dtype;
  row.takes_random_key = true;
  return row;
}

}  // namespace

Translations random_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      random_row({"Bernoulli", 15, drawn<bernoulli_draws>, {data}, "dtype seed"}),
      random_row({"Multinomial", 7, multinomial, {data}, "dtype seed sample_size"}),
      random_row({"RandomNormal", 6, drawn<normal_draws>, {}, "dtype seed mean scale shape"}),
      random_row({"RandomNormalLike", 6, drawn<normal_draws>, {layout}, "dtype seed mean scale"}),
      random_row({"RandomUniform", 6, drawn<uniform_draws>, {}, "dtype seed low high shape"}),
      random_row({"RandomUniformLike", 6, drawn<uniform_draws>, {layout}, "dtype seed low high"}),
  };
  return table;
}

}  // namespace opdock::onnx
