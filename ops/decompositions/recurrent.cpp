#include <opdock/generated/definitions/recurrent.hpp>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {
namespace {

/// The steps of a recurrent layer, and what lstm and gru share in taking them.
class Recurrence {
 public:
  /// The inputs of all steps are projected in one product.
  template <class Args>
  Recurrence(Builder& b, const Args& args, Operand bias)
      : b_(b), reverse_(args.reverse()), size_(args.out().extent(2)) {
    const Operand x = args.x();
    // Each step is a dozen calls, all of which are held in memory.
    if (x.extent(0) > 65536) sdk::decline("it unrolls at most 65,536 steps; split the sequence");
    const Operand rows = b.reshape(widened(b, x), {x.extent(0) * x.extent(1), x.extent(2)});
    const Operand product = b.gemm(rows, b.transpose(args.input_weight()), bias);
    projected_ = b.reshape(product, {x.extent(0), x.extent(1), product.extent(1)});
    out_ = b.allocate(product.dtype(), args.out().shape());
    if (args.lengths()) {
      is_taken_ = b.less(b.reshape(b.iota(x.extent(0)), {x.extent(0), 1, 1}),
                         b.reshape(args.lengths(), {x.extent(1), 1}));
    }
  }

  Operand first_state(Operand given) {
    return given ? widened(b_, given)
                 : b_.copy(b_.expand(b_.cast(0, out_.dtype()), out_.shape().last(2)));
  }

  /// Moves on to the next step, if there is one.
  bool advance() {
    step_ = reverse_ ? out_.extent(0) - 1 - done_ : done_;
    return done_++ < out_.extent(0);
  }

  Operand projected() { return b_.select(projected_, 0, step_); }

  /// Some neighbouring gates, along the last axis.
  Operand gates(Operand all, int64_t first, int64_t count = 1) {
    return b_.slice(all, -1, first * size_, (first + count) * size_);
  }

  /// `next` for the samples that take this step, and `state` for the others.
  Operand updated(Operand state, Operand next) {
    return is_taken_ ? b_.where(b_.select(is_taken_, 0, step_), next, state) : next;
  }

  void record(Operand hidden) { b_.copy_into(b_.select(out_, 0, step_), hidden); }
  Operand out() { return is_taken_ ? b_.where(is_taken_, out_, 0) : out_; }

 private:
  Builder& b_;
  bool reverse_;
  int64_t size_;
  Operand projected_;
  Operand out_;
  Operand is_taken_;
  int64_t done_ = 0;
  int64_t step_ = 0;
};

}  // namespace

std::array<Operand, 3> lstm(const sdk::LstmArgs& args, Builder& b) {
  Recurrence layer(b, args, args.bias());
  const Operand weight = b.transpose(widened(b, args.hidden_weight()));
  Operand hidden = layer.first_state(args.hidden());
  Operand cell = layer.first_state(args.cell());
  while (layer.advance()) {
    const Operand sums = b.gemm(hidden, weight, layer.projected());
    const Operand shares = b.sigmoid(layer.gates(sums, 0, 3));
    const Operand kept = b.mul(layer.gates(shares, 2), cell);
    const Operand added = b.mul(layer.gates(shares, 0), b.tanh(layer.gates(sums, 3)));
    cell = layer.updated(cell, b.add(kept, added));
    hidden = layer.updated(hidden, b.mul(layer.gates(shares, 1), b.tanh(cell)));
    layer.record(hidden);
  }
  return {layer.out(), hidden, cell};
}

std::array<Operand, 2> gru(const sdk::GruArgs& args, Builder& b) {
  Recurrence layer(b, args, args.input_bias());
  const Operand weight = b.transpose(widened(b, args.hidden_weight()));
  const Operand bias = widened(b, args.hidden_bias());
  const auto through_gates = [&](Operand state, int64_t first, int64_t count) {
    return b.gemm(state, layer.gates(weight, first, count),
                  bias ? layer.gates(bias, first, count) : Operand());
  };
  Operand hidden = layer.first_state(args.hidden());
  while (layer.advance()) {
    const Operand from_x = layer.projected();
    const Operand from_hidden = through_gates(hidden, 0, args.reset_first() ? 2 : 3);
    const Operand shares =
        b.sigmoid(b.add(layer.gates(from_x, 0, 2), layer.gates(from_hidden, 0, 2)));
    const Operand reset = layer.gates(shares, 1);
    const Operand recalled = args.reset_first() ? through_gates(b.mul(reset, hidden), 2, 1)
                                                : b.mul(reset, layer.gates(from_hidden, 2));
    const Operand fresh = b.tanh(b.add(layer.gates(from_x, 2), recalled));
    hidden =
        layer.updated(hidden, b.add(fresh, b.mul(layer.gates(shares, 0), b.sub(hidden, fresh))));
    layer.record(hidden);
  }
  return {layer.out(), hidden};
}

}  // namespace opdock::decompositions
