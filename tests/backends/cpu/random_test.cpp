#include <doctest/doctest.h>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases draws{"random_uniform", "random_normal"};

TEST_CASE("draws depend only on their position, across batches and threads") {
  draws.for_each([](const std::string& op, DType dtype) {
    const Array key = Array::random(DType::i64, {2}, Layout::dense, {-9e18, 9e18});
    for (const int64_t count : {0, 1, 3, 129, 513, 20011})
      check_agreement(op, {key, Value(Shape{count}), Value(dtype)}, random_manner());
  });
}

}  // namespace
}  // namespace opdock::test
