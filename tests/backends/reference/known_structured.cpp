#include "known_values.hpp"

namespace opdock::test {

std::vector<Known> known_structured() {
  using enum DType;
  const Tensor m = reals({1, 2, 3, 4, 5, 6}, {2, 3});
  const Tensor image = reals({1, 2, 3, 4, 5, 6, 7, 8, 9}, {1, 1, 3, 3});
  const Tensor line = reals({2, 4, -6, 10, 1}, {1, 1, 5});
  const Tensor swap = reals({0, 1, 1, 0}, {2, 2});
  const Value none;
  return {
      {"sum", {m}, {21}},
      {"sum", {m, Ints{0}}, {5, 7, 9}},
      {"sum", {reals({}, {2, 0}), Ints{1}}, {0, 0}},
      {"sum", {expand(of(f16, {1}), {4096})}, {4096}},
      {"sum", {of(u8, {200, 200})}, {400}},
      {"mean", {m, Ints{-1}}, {2, 5}},
      {"mean", {reals({}, {0})}, {nan}},
      {"max", {reals({1, nan, 3, -5, -4, -6}, {2, 3}), Ints{1}}, {nan, -4}},
      {"min", {reals({1, nan, 3, -5, -4, -6}, {2, 3}), Ints{1}}, {nan, -6}},
      {"argmax", {reals({1, 7, 7, 9, nan, nan}, {2, 3})}, {1, 1}},
      {"argmax", {expand(reals({3}), {1000})}, {0}},
      {"matmul", {m, transpose(m)}, {14, 32, 32, 77}},
      {"matmul", {reals({1, -1}), m}, {-3, -3, -3}},
      {"matmul", {reshape(m, {2, 1, 3}), reals({1, 0, 1})}, {4, 10}},
      {"matmul", {reals({}, {2, 0}), reals({}, {0, 1})}, {0, 0}},
      {"matmul", {of(i32, {65536, 3}), of(i32, {65536, -1})}, {-3}},
      {"gemm", {swap, m, reals({1, 0, -1}), 2, 10}, {18, 10, 2, 12, 4, -4}},
      {"gemm", {swap, swap, reals({nan}), 1, 0}, {1, 0, 0, 1}},
      {"conv", {image, reals({1, 0, 0, 10}, {1, 1, 2, 2}), reals({0.5})}, {51.5, 62.5, 84.5, 95.5}},
      {"conv",
       {image, reals({1, 1, 1, 1}, {1, 1, 2, 2}), none, Ints{2, 2}, Ints{1, 0, 0, 1}},
       {3, 3, 24, 15}},
      {"conv", {line, reals({1, 100}, {1, 1, 2}), none, none, none, Ints{3}}, {1002, 104}},
      {"conv",
       {reshape(m, {1, 2, 3}), reals({1, 2, 3, 4}, {4, 1, 1}), none, Ints{2}, none, none, 2},
       {1, 3, 2, 6, 12, 18, 16, 24}},
      {"conv", {reshape(m, {1, 3, 2, 1, 1}), reals({1, 10, 100}, {1, 3, 1, 1, 1})}, {531, 642}},
      {"max_pool", {image, Ints{2, 2}}, {5, 6, 8, 9}},
      {"max_pool", {line, Ints{2}, Ints{2}, none, none, true}, {4, 10, 1}},
      {"max_pool", {-line, Ints{2}, Ints{2}, Ints{1, 1}, none, true}, {-2, 6, -1}},
      {"max_pool", {reals({1, nan, 2, 3}, {1, 1, 4}), Ints{2}}, {nan, nan, 3}},
      {"softmax", {reals({1000, 1000, -inf, 0}, {2, 2})}, {0.5, 0.5, 0, 1}},
      {"softmax", {reals({0, 1}), 0}, {0.2689414213699951, 0.7310585786300049}, 1e-14},
      {"softmax", {reals({-inf, -inf, 1, nan}, {2, 2})}, {nan, nan, nan, nan}},
      {"layer_norm", {of(f32, {9999, 10001, 9999, 10001}), none, none, -1, 0}, {-1, 1, -1, 1}},
      {"layer_norm",
       {reals({0, 6, 6, 0}, {2, 2}), reals({10, 20}), reals({1}), 0, 16},
       {-5, 13, 7, -11},
       1e-15},
      {"copy", {transpose(m)}, {1, 4, 2, 5, 3, 6}},
      {"iota", {3, f16}, {0, 1, 2}},
      {"gather", {m, of(i32, {2, -3, 1, 1}, {2, 2}), 1}, {3, 1, 5, 5}},
      {"take", {m, of(i64, {-1, 0}), 1}, {3, 1, 6, 4}},
      {"take", {m, 1}, {4, 5, 6}},
      {"concat", {std::vector{m, swap, reals({}, {2, 0})}, 1}, {1, 2, 3, 0, 1, 4, 5, 6, 1, 0}},
      {"pad", {swap, Ints{1, 0, 0, 1}, 7}, {7, 7, 7, 0, 1, 7, 1, 0, 7}},
      {"pad", {reals({5}), Ints{1, 2}}, {0, 5, 0, 0}},
      {"reshape", {transpose(m), Ints{2, -1}}, {1, 4, 2, 5, 3, 6}},
      {"permute", {reshape(m, {1, 2, 3}), Ints{2, 0, -2}}, {1, 4, 2, 5, 3, 6}},
      {"transpose", {m, 0, 1}, {1, 4, 2, 5, 3, 6}},
      {"slice", {m, 1, -100, 100, 2}, {1, 3, 4, 6}},
      {"select", {m, 1, -1}, {3, 6}},
      {"expand", {reals({1, 2}, {2, 1}), Ints{2, 2}}, {1, 1, 2, 2}},
  };
}

}  // namespace opdock::test
