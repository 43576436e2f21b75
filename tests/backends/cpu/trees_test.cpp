#include <doctest/doctest.h>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases ensembles{"tree_ensemble"};

/// Some nodes have a feature or children out of range, and some roots are no nodes.
std::vector<Argument> random_trees(DType dtype, int64_t rows, int64_t trees, bool takes_max) {
  const int64_t nodes = random_choice({1, 9, 200});
  const auto layout = [] { return random_choice(input_layouts); };
  return {Array::sprinkled(dtype, {rows, 9}, layout(), 2),
          Array::random(DType::i32, {nodes, 3}, layout(), {-1, 10}),
          Array::sprinkled(dtype, {nodes}, layout(), 2),
          Array::random(dtype, {nodes, random_integer(1, 6)}, layout()),
          Array::random(DType::i32, {random_integer(1, 3), trees}, layout(), {-1, 30}),
          Value(random_choice({0, 2, 65536})),
          Value(takes_max ? "max" : "sum")};
}

TEST_CASE("tree_ensemble takes any table, with special features and thresholds") {
  ensembles.for_each([](const std::string& op, DType dtype) {
    for (int i = 0; i < 40; ++i) {
      const auto args =
          random_trees(dtype, random_choice({1, 7, 8, 21}), random_integer(0, 20), i % 3 == 0);
      check_agreement(op, args, i % 2 == 0 ? random_manner() : Manner{.planned = true});
    }
  });
}

TEST_CASE("tree_ensemble shares many blocks of rows between threads") {
  for (int i = 0; i < 3; ++i)
    check_agreement("tree_ensemble", random_trees(DType::f32, 3203, 3, false), {.planned = i == 0});
}

}  // namespace
}  // namespace opdock::test
