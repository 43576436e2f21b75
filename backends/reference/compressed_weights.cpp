#include "kernels/compressed_weights.hpp"

#include <optional>
#include <span>

#include "activation.hpp"

namespace opdock::reference::kernels {
namespace {

template <class Args>
int64_t block_size_of(const Args& args) {
  return args.weight().extent(-1) * 8 / args.bits();
}

/// The row of the dequantized weight that has these leading indices.
template <class Args>
std::vector<double> dequantized_row(const Args& args, Index index) {
  const int64_t bits = args.bits();
  const int64_t size = block_size_of(args);
  std::vector<double> row;
  row.reserve(args.weight().extent(-2) * size);
  for (int64_t block = 0; block < args.weight().extent(-2); ++block) {
    index.push_back(block);
    const double scale = load<double>(args.scales(), index);
    const int64_t zero =
        args.zero_points() ? load<int64_t>(args.zero_points(), index) : int64_t{1} << (bits - 1);
    index.push_back(0);
    const Line<int64_t> bytes(args.weight(), index, index.size() - 1);
    index.resize(index.size() - 2);
    for (int64_t first_bit = 0; first_bit < size * bits; first_bit += bits) {
      const int64_t number = bytes[first_bit / 8] >> first_bit % 8 & ((1 << bits) - 1);
      row.push_back(static_cast<double>(number - zero) * scale);
    }
  }
  return row;
}

/// An element of the result is the sum of the products of `inputs(index)` and `weights(column)`.
template <class Args, class Inputs, class Weights>
void multiply_rows(const Args& args, int64_t terms, Inputs inputs, Weights weights) {
  std::optional<decltype(inputs(Index()))> x;
  for_each_index(args.out().shape(), [&](const Index& index) {
    // The columns of a row come one after another.
    if (index.back() == 0) x = inputs(index);
    const auto weight = weights(index.back());
    Sum<double> products;
    for (int64_t k = 0; k < terms; ++k) products.add((*x)[k], weight[k]);
    double sum = products.value();
    if (args.bias()) sum = after_step(args.out(), sum) + load<double>(args.bias(), index);
    store(args.out(), index, finish_fused(args, index, sum));
  });
}

template <class Args, class Inputs>
void multiply_by_blocks(const Args& args, int64_t terms, Inputs inputs) {
  multiply_rows(args, terms, inputs,
                [&](int64_t column) { return dequantized_row(args, {column}); });
}

/// What quantize_blocks and its scale make of a block.
void round_to_int8(std::span<double> block) {
  double largest = 0;
  for (const double x : block) {
    if (beats_as_largest(std::abs(x), largest)) largest = std::abs(x);
  }
  const double scale = static_cast<float>(largest / 127);
  for (double& x : block) {
    const double steps = std::nearbyint(static_cast<float>(x / scale));
    x = (std::isnan(steps) ? 0 : std::clamp(steps, -128.0, 127.0)) * scale;
  }
}

/// The row of x at `index`, with each step rounded as a call of its own would be.
std::vector<double> after_prologue(const sdk::FusedBlockMatmulArgs& args, Index index) {
  std::vector<double> row(args.x().extent(-1));
  int64_t& k = index.back();
  long double squares = 0;
  for (k = 0; k < std::ssize(row); ++k) {
    row[k] = load<double>(args.x(), index);
    squares += row[k] * row[k];
  }
  for (k = 0; k < std::ssize(row); ++k) {
    if (args.norm_weight()) {
      const long double root = std::sqrt(squares / row.size() + args.epsilon());
      row[k] = static_cast<float>(row[k] / root * load<double>(args.norm_weight(), {k}));
    }
    if (args.gate()) {
      const double gate = activated(load<double>(args.gate(), index), args.gate_activation());
      row[k] = static_cast<float>(row[k] * static_cast<float>(gate));
    }
  }
  const int64_t size = block_size_of(args);
  for (k = 0; args.quantize_x() && k < std::ssize(row); k += size)
    round_to_int8(std::span(row).subspan(k, size));
  return row;
}

}  // namespace

void dequantize_blocks(const sdk::DequantizeBlocksArgs& args) {
  const Ints shape = args.out().shape();
  for_each_index(shape.first(shape.size() - 1), [&](Index index) {
    const std::vector<double> row = dequantized_row(args, index);
    for (int64_t& k = index.emplace_back(); k < shape.back(); ++k) store(args.out(), index, row[k]);
  });
}

void block_matmul(const sdk::BlockMatmulArgs& args) {
  multiply_by_blocks(args, args.x().extent(-1),
                     [&](const Index& index) { return row_of<double>(args.x(), index); });
}

void quantize_blocks(const sdk::QuantizeBlocksArgs& args) {
  for_each_index(args.scales().shape(), [&](const Index& block) {
    Index index = block;
    int64_t& place = index.emplace_back();
    double largest = 0;
    for (place = 0; place < args.x().extent(-1); ++place) {
      const double magnitude = std::abs(load<double>(args.x(), index));
      if (beats_as_largest(magnitude, largest)) largest = magnitude;
    }
    const double scale = static_cast<float>(largest / 127);
    store(args.scales(), block, scale);
    for (place = 0; place < args.x().extent(-1); ++place) {
      const auto quotient = static_cast<float>(load<double>(args.x(), index) / scale);
      store(args.values(), index, static_cast<double>(std::nearbyint(quotient)));
    }
  });
}

void block_matmul_int8(const sdk::BlockMatmulInt8Args& args) {
  const int64_t size = block_size_of(args);
  multiply_by_blocks(args, args.x().extent(-2) * size, [&](Index index) {
    std::vector<double> row;
    for (int64_t block = 0; block < args.x().extent(-2); ++block) {
      index.back() = block;
      const double scale = load<double>(args.x_scales(), index);
      index.push_back(0);
      const Line<double> values = row_of<double>(args.x(), index);
      index.pop_back();
      for (int64_t k = 0; k < size; ++k) row.push_back(values[k] * scale);
    }
    return row;
  });
}

void fused_block_matmul(const sdk::FusedBlockMatmulArgs& args) {
  multiply_by_blocks(args, args.x().extent(-1),
                     [&](const Index& index) { return after_prologue(args, index); });
}

void widening_matmul(const sdk::WideningMatmulArgs& args) {
  multiply_rows(
      args, args.x().extent(-1),
      [&](const Index& index) { return row_of<double>(args.x(), index); },
      [&](int64_t column) { return Line<double>(args.weight(), {0, column}, 0); });
}

}  // namespace opdock::reference::kernels
