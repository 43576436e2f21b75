#include <opdock/generated/definitions/algebra.hpp>
#include <string>

#include "decompositions/precision.hpp"

namespace opdock::decompositions {
namespace {

/// An operand of einsum, with a letter for each axis.
struct EinsumTerm {
  Operand value;
  std::string letters;

  int64_t axis_of(char letter) const { return static_cast<int64_t>(letters.find(letter)); }
};

std::string letters_among(std::string letters, const std::string& others, bool are_there = true) {
  std::erase_if(letters, [&](char letter) {
    return (others.find(letter) != std::string::npos) != are_there;
  });
  return letters;
}

/// Contracts the terms in pairs, until one is left.
class Contraction {
 public:
  Contraction(const sdk::EinsumArgs& args, Builder& builder) : b_(builder) {
    const std::string equation = args.equation();
    const std::vector<Operand> operands = args.operands();
    output_ = equation.substr(equation.find('>') + 1);
    count_uses(output_, 1);
    for (size_t start = 0; const Operand operand : operands) {
      const std::string letters = equation.substr(start, operand.shape().size());
      start += letters.size() + 1;
      for (size_t axis = 0; axis < letters.size(); ++axis)
        extents_[letters[axis]] = operand.shape()[axis];
      count_uses(letters, 1);
      // A product of two is rounded once as it is.
      terms_.push_back({operands.size() > 2 ? widened(b_, operand) : operand, letters});
    }
  }

  Operand result() {
    for (EinsumTerm& term : terms_) sum_own_axes(term);
    while (terms_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      terms_[first] = product(terms_[first], terms_[second]);
      terms_.erase(terms_.begin() + static_cast<ptrdiff_t>(second));
    }
    return arranged(terms_[0], output_);
  }

 private:
  void count_uses(const std::string& letters, int64_t change) {
    for (const char letter : letters) uses_[letter] += change;
  }

  std::vector<int64_t> shape_of(const std::string& letters) const {
    std::vector<int64_t> shape;
    shape.reserve(letters.size());
    for (const char letter : letters) shape.push_back(extents_[letter]);
    return shape;
  }

  Operand arranged(const EinsumTerm& term, const std::string& letters) {
    std::vector<int64_t> order;
    order.reserve(letters.size());
    for (const char letter : letters) order.push_back(term.axis_of(letter));
    return b_.permute(term.value, order);
  }

  void sum_own_axes(EinsumTerm& term) {
    std::vector<int64_t> axes;
    for (const char letter : term.letters) {
      if (uses_[letter] == 1) axes.push_back(term.axis_of(letter));
    }
    if (axes.empty()) return;
    term.value = b_.sum(widened(b_, term.value), axes);
    std::erase_if(term.letters, [&](char letter) { return uses_[letter] == 1; });
  }

  /// Those that both terms have, and nothing else has.
  std::string inner_letters(const EinsumTerm& left, const EinsumTerm& right) const {
    std::string letters = letters_among(left.letters, right.letters);
    std::erase_if(letters, [&](char letter) { return uses_[letter] > 2; });
    return letters;
  }

  double size_of_product(const EinsumTerm& left, const EinsumTerm& right) const {
    const std::string all = left.letters + letters_among(right.letters, left.letters, false);
    double size = 1;
    for (const char letter : letters_among(all, inner_letters(left, right), false))
      size *= static_cast<double>(extents_[letter]);
    return size;
  }

  /// Among the first few terms, so that the search stays short however many there are.
  std::pair<size_t, size_t> cheapest_pair() const {
    std::pair<size_t, size_t> best{0, 1};
    double least = size_of_product(terms_[0], terms_[1]);
    for (size_t second = 2; second < std::min<size_t>(terms_.size(), 32); ++second) {
      for (size_t first = 0; first < second; ++first) {
        const double size = size_of_product(terms_[first], terms_[second]);
        if (size < least) best = {first, second};
        least = std::min(least, size);
      }
    }
    return best;
  }

  /// The axes of `batch` as they are, and then two that hold the others.
  Operand as_matrices(const EinsumTerm& term, const std::string& batch, const std::string& rows,
                      const std::string& columns) {
    std::vector<int64_t> shape = shape_of(batch);
    shape.insert(shape.end(), {element_count(shape_of(rows)), element_count(shape_of(columns))});
    return b_.reshape(arranged(term, batch + rows + columns), shape);
  }

  /// Along the last axis. Large operands go in slabs, so that their products stay in the cache.
  Operand dot_products(Operand left, Operand right) {
    const auto products = [&](Operand x, Operand y) {
      return b_.mul(widened(b_, x), widened(b_, y));
    };
    constexpr int64_t least_slab = 1 << 18;
    const Ints shape = left.shape().first(left.shape().size() - 1);
    const auto axis = std::ranges::find_if(shape, [](int64_t n) { return n > 1; }) - shape.begin();
    const int64_t slabs = std::min<int64_t>(left.element_count() / least_slab, 16);
    if (slabs <= 1 || axis == std::ssize(shape)) return b_.sum(products(left, right), {-1});
    const Operand sums = b_.allocate(is_half(left.dtype()) ? DType::f32 : left.dtype(), shape);
    const int64_t size = (shape[axis] + slabs - 1) / slabs;
    for (int64_t begin = 0; begin < shape[axis]; begin += size) {
      const auto slab = [&](Operand x) { return b_.slice(x, axis, begin, begin + size); };
      b_.sum_into(slab(sums), products(slab(left), slab(right)), {-1});
    }
    return sums;
  }

  EinsumTerm product(const EinsumTerm& left, const EinsumTerm& right) {
    const std::string inner = inner_letters(left, right);
    const std::string batch =
        letters_among(letters_among(left.letters, right.letters), inner, false);
    const std::string rows = letters_among(left.letters, right.letters, false);
    const std::string columns = letters_among(right.letters, left.letters, false);
    const Operand first = as_matrices(left, batch, rows, inner);
    const Operand second = as_matrices(right, batch, inner, columns);
    count_uses(batch, -1);
    const std::string letters = batch + rows + columns;
    // A matrix product for each number of the result would be mostly overhead.
    const bool is_dots = rows.empty() && columns.empty() && !batch.empty();
    const Operand matrices = inner.empty() ? b_.mul(first, second)
                             : is_dots     ? dot_products(first, b_.transpose(second))
                                           : b_.matmul(first, second);
    return {b_.reshape(matrices, shape_of(letters)), letters};
  }

  Builder& b_;
  std::vector<EinsumTerm> terms_;
  std::string output_;
  /// By letter: its extent, and how many of the terms and the output have it.
  std::array<int64_t, 128> extents_{};
  std::array<int64_t, 128> uses_{};
};

}  // namespace

Operand einsum(const sdk::EinsumArgs& args, Builder& b) { return Contraction(args, b).result(); }

// Each step eliminates the first column, and goes on with a matrix that is one smaller.
Operand det(const sdk::DetArgs& args, Builder& b) {
  const int64_t count = args.out().element_count();
  const int64_t size = args.x().extent(-1);
  Operand rest = b.reshape(widened(b, args.x()), {count, size, size});
  if (size == 0) return b.expand(b.cast(1, rest.dtype()), args.out().shape());
  std::vector<Operand> pivots;
  for (int64_t n = size; n > 1; --n) {
    const Operand row = b.argmax(b.abs(b.slice(rest, 2, 0, 1)), 1, true);
    const Operand chosen = b.cast(row, index_dtype(static_cast<double>(n)));
    const Operand pivot_row = b.gather(rest, b.expand(row, {count, 1, n}), 1);
    const Operand pivot = b.slice(pivot_row, 2, 0, 1);
    pivots.push_back(b.where(b.equal(chosen, 0), pivot, b.neg(pivot)));
    const Operand is_chosen = b.equal(b.slice(b.reshape(places_up_to(b, n), {n, 1}), 0, 1), chosen);
    const Operand others = b.where(is_chosen, b.slice(rest, 1, 0, 1), b.slice(rest, 1, 1));
    // Under a pivot of zero there are only zeros.
    const Operand factors = b.div(b.slice(others, 2, 0, 1), b.where(b.equal(pivot, 0), 1, pivot));
    rest = b.sub(b.slice(others, 2, 1), b.mul(factors, b.slice(pivot_row, 2, 1)));
  }
  pivots.push_back(rest);
  return b.reshape(b.prod(b.concat(pivots, 2), {2}), args.out().shape());
}

}  // namespace opdock::decompositions
