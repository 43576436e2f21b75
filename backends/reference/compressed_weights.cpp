#include "kernels/compressed_weights.hpp"

#include <span>
#include <utility>

#include "activation.hpp"

namespace opdock::reference::kernels {
namespace {

template <class Args>
int64_t block_size_of(const Args& args) {
  return args.weight().extent(-1) * 8 / args.bits();
}

/// The element of the dequantized weight at `index`.
template <class Args>
double weight_at(const Args& args, Index index) {
  const int64_t bits = args.bits();
  const int64_t first_bit = index.back() % block_size_of(args) * bits;
  index.back() /= block_size_of(args);
  const double scale = load<double>(args.scales(), index);
  const int64_t zero =
      args.zero_points() ? load<int64_t>(args.zero_points(), index) : int64_t{1} << (bits - 1);
  index.push_back(first_bit / 8);
  const int64_t number = load<int64_t>(args.weight(), index) >> first_bit % 8 & ((1 << bits) - 1);
  return static_cast<double>(number - zero) * scale;
}

/// `term(index, k)` gives the two factors of term k of an element of the result.
template <class Args, class Term>
void multiply_rows(const Args& args, int64_t terms, Term term) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    Sum<double> products;
    for (int64_t k = 0; k < terms; ++k) {
      const auto [x, weight] = term(index, k);
      products.add(x, weight);
    }
    double sum = products.value();
    if (args.bias()) sum = after_step(args.out(), sum) + load<double>(args.bias(), index);
    store(args.out(), index, finish_fused(args, index, sum));
  });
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
  for (k = 0; args.quantizes() && k < std::ssize(row); k += size)
    round_to_int8(std::span(row).subspan(k, size));
  return row;
}

}  // namespace

void dequantize_blocks(const sdk::DequantizeBlocksArgs& args) {
  for_each_index(args.out().shape(),
                 [&](const Index& index) { store(args.out(), index, weight_at(args, index)); });
}

void block_matmul(const sdk::BlockMatmulArgs& args) {
  multiply_rows(args, args.x().extent(-1), [&](Index index, int64_t k) {
    const int64_t column = std::exchange(index.back(), k);
    return std::pair(load<double>(args.x(), index), weight_at(args, {column, k}));
  });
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
  multiply_rows(args, args.x().extent(-2) * size, [&](Index index, int64_t k) {
    const int64_t column = std::exchange(index.back(), k / size);
    const double scale = load<double>(args.x_scales(), index);
    index.push_back(k % size);
    return std::pair(load<double>(args.x(), index) * scale, weight_at(args, {column, k}));
  });
}

void fused_block_matmul(const sdk::FusedBlockMatmulArgs& args) {
  std::vector<double> row;
  multiply_rows(args, args.x().extent(-1), [&](const Index& index, int64_t k) {
    // The columns of a row come one after another.
    if (index.back() == 0 && k == 0) row = after_prologue(args, index);
    return std::pair(row[k], weight_at(args, {index.back(), k}));
  });
}

void widening_matmul(const sdk::WideningMatmulArgs& args) {
  multiply_rows(args, args.x().extent(-1), [&](Index index, int64_t k) {
    const int64_t column = std::exchange(index.back(), k);
    return std::pair(load<double>(args.x(), index), load<double>(args.weight(), {k, column}));
  });
}

}  // namespace opdock::reference::kernels
