#include "operators/class_pairs.hpp"

#include <algorithm>

#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

/// [classes, classes, rows]: at (i, j), what class i has against class j, and 0 where they are the
/// same. The rows come last, so that kernels work along them.
Tensor against_each_class(const NodeCall& call, const Tensor& of_first, const Tensor& of_second,
                          int64_t classes) {
  const int64_t pairs = of_first.shape()[1];
  std::vector<int64_t> places;
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = 0; j < classes; ++j)
      places.push_back(i == j ? 2 * pairs : pair_of(i, j, classes) + (i < j ? 0 : pairs));
  }
  const Tensor none = expand(call.scalar(0, of_first.dtype()), {1, of_first.shape()[0]});
  return take(concat(std::vector{transpose(of_first), transpose(of_second), none}, 0),
              call.constant(places, {classes, classes}), 0);
}

}  // namespace

int64_t pair_of(int64_t one, int64_t other, int64_t classes) {
  const auto [first, second] = std::minmax(one, other);
  return first * (2 * classes - first - 1) / 2 + second - first - 1;
}

Tensor most_voted(const NodeCall& call, const Tensor& scores, int64_t classes) {
  const Tensor first_wins = greater(scores, 0);
  if (classes == 2) return cast(logical_not(select(first_wins, 1, 0)), DType::i64);
  const Tensor votes = cast(first_wins, DType::f32);
  return argmax(sum(against_each_class(call, votes, 1 - votes, classes), {1}), 0);
}

// The second method of Wu, Lin and Weng, "Probability estimates for multi-class classification by
// pairwise coupling": p minimises p'Qp and sums to 1, which holds where all of Qp equals p'Qp.
// libsvm and ONNX Runtime improve one class after another, and stop some 1e-3 short of the minimum.
// To give their results, each row here takes the same steps and stops at the same point.
Tensor coupled_probabilities(const NodeCall& call, const Tensor& pairwise, int64_t classes) {
  // They allow 100 rounds. Random probabilities for up to 30 classes, mild or extreme, took 4.
  constexpr int rounds = 6;
  const auto count = static_cast<double>(classes);
  const Tensor r = against_each_class(call, pairwise, 1 - pairwise, classes);
  const Tensor diagonal = sum(r * r, {0});
  const Tensor each = iota(classes, DType::i32, call.host());
  const Tensor identity =
      cast(equal(reshape(each, {classes, 1, 1}), reshape(each, {classes, 1})), DType::f32);
  const Tensor q = identity * diagonal - r * transpose(r, 0, 1);

  // These two are [classes, rows].
  Tensor p = expand(call.scalar(1 / count, DType::f32), diagonal.shape());
  Tensor qp = sum(q, {0}) / count;
  Tensor pqp = sum(qp, {0}) / count;
  for (int round = 0; round < rounds; ++round) {
    const Tensor is_done = less(max(abs(qp - pqp), {0}), 0.005 / count);
    for (int64_t i = 0; i < classes; ++i) {
      const Tensor own_q = select(diagonal, 0, i);
      const Tensor own_qp = select(qp, 0, i);
      const Tensor change = where(is_done, 0, (pqp - own_qp) / own_q);
      const Tensor shrink = 1 / (1 + change);
      pqp = (pqp + change * (change * own_q + 2 * own_qp)) * shrink * shrink;
      qp = (qp + change * select(q, 0, i)) * shrink;
      p = (p + change * expand(select(identity, 0, i), p.shape())) * shrink;
    }
  }
  return transpose(p);
}

}  // namespace opdock::onnx
