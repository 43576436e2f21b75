#include <doctest/doctest.h>

#include <limits>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases products{"matmul", "gemm", "fused_matmul"};

/// Addends are absent, a row, a column or whole. gemm gets coefficients of 1 or others.
void check_product(const std::string& op, const Array& a, const Array& b, Manner manner) {
  if (op == "matmul") {
    check_agreement(op, {a, b}, manner);
    return;
  }
  const int64_t rows = a.shape[a.shape.size() - 2];
  const int64_t columns = b.shape.back();
  const auto addend = [&]() -> Argument {
    if (random_integer(0, 4) == 0) return Value();
    const Shape shapes[] = {{columns}, {rows, 1}, {rows, columns}};
    const Layout layout = random_integer(0, 1) == 0 ? Layout::dense : random_choice(input_layouts);
    return Array::random(a.dtype, random_choice(shapes), layout);
  };
  if (op == "fused_matmul") {
    check_agreement(op, {a, b, addend(), addend(), random_activation()}, manner);
    return;
  }
  check_agreement(op,
                  {a, b, addend(), Value(random_choice({1.0, 1.0, -0.5})),
                   Value(random_choice({1.0, 1.0, 0.0, 2.0}))},
                  manner);
}

Array operand(DType dtype, const Shape& shape, Layout layout = Layout::dense) {
  return Array::random(dtype, shape, layout, {-2, 2});
}

TEST_CASE("products are right at every length of each axis") {
  products.for_each([](const std::string& op, DType dtype) {
    for (int64_t length = 0; length <= 130; ++length) {
      const Manner manner{.output = Layout::dense, .planned = length % 2 == 1};
      check_product(op, operand(dtype, {length, 3}), operand(dtype, {3, 2}), manner);
      check_product(op, operand(dtype, {2, length}), operand(dtype, {length, 3}), manner);
      check_product(op, operand(dtype, {2, 3}), operand(dtype, {3, length}), manner);
    }
  });
}

TEST_CASE("products take any layouts, with weights constant or not") {
  products.for_each([](const std::string& op, DType dtype) {
    for (const Layout left : input_layouts) {
      for (const Layout right : input_layouts) {
        Manner manner = random_manner();
        manner.planned = random_integer(0, 1) == 1;
        const Shape weights[] = {{9, 19}, {2, 1, 9, 19}, {3, 9, 19}, {2, 3, 9, 19}};
        check_product(op, operand(dtype, {2, 3, 7, 9}, left),
                      operand(dtype, random_choice(weights), right), manner);
      }
    }
  });
}

TEST_CASE("every shape of tile is right, with the rows that are streamed") {
  for (int64_t rows = 1; rows <= 14; ++rows) {
    for (const int64_t columns : {7, 8, 16, 27, 48, 64, 77, 280}) {
      check_product("fused_matmul", operand(DType::f32, {rows, 77}),
                    operand(DType::f32, {77, columns}), {.planned = true});
    }
    check_product("fused_matmul", operand(DType::f32, {rows, 701}), operand(DType::f32, {701, 259}),
                  {.planned = true});
  }
}

TEST_CASE("products of a matrix and a vector are right on either side, in either layout") {
  const DType f32 = DType::f32;
  for (const Layout layout : {Layout::dense, Layout::transposed, Layout::gapped}) {
    for (const Shape& matrix : {Shape{70, 4133}, Shape{4133, 70}, Shape{5, 67, 35}}) {
      const int64_t rows = matrix[matrix.size() - 2];
      for (const int64_t vectors : {1, 2}) {
        check_product("fused_matmul", operand(f32, {vectors, rows}), operand(f32, matrix, layout),
                      {});
      }
      check_product("fused_matmul", operand(f32, matrix, layout), operand(f32, {matrix.back(), 1}),
                    {.planned = true});
    }
  }
}

TEST_CASE("activations pass NaN on, in every path") {
  std::vector<double> addends(267);
  for (size_t i = 0; i < addends.size(); i += 5)
    addends[i] = std::numeric_limits<double>::quiet_NaN();
  for (const char* activation : {"relu", "relu6", "gelu", "gelu_tanh", "silu", "hard_swish"}) {
    for (const int64_t rows : {1, 7}) {
      for (const bool planned : {false, true}) {
        const Array a = Array::random(DType::f32, {rows, 9});
        const Array addend = Array::of(DType::f32, {267}, addends);
        check_agreement("fused_matmul",
                        {a, operand(DType::f32, {9, 267}), Value(), addend, Value(activation)},
                        {.planned = planned});
      }
    }
  }
}

TEST_CASE("the workspace of many small products does not grow with their number") {
  const auto arena_for = [](int64_t batch) {
    Recorder recorder;
    const Tensor x = recorder.input("x", {batch, 9, 9});
    return recorder.prepare({call("matmul", {x, x})}, {cpu()}).info().arena_bytes;
  };
  CHECK(arena_for(10000) == arena_for(1000));
}

TEST_CASE("matmul takes vectors") {
  check_agreement("matmul", {operand(DType::f32, {33}), operand(DType::f32, {2, 33, 5})});
  check_agreement("matmul", {operand(DType::f32, {2, 5, 33}), operand(DType::f32, {33})});
  check_agreement("matmul", {operand(DType::f32, {33}), operand(DType::f32, {33})});
}

TEST_CASE("integer products wrap") {
  for (const DType dtype : {DType::i32, DType::i64, DType::u32, DType::u64}) {
    check_agreement("matmul", {Array::sprinkled(dtype, {5, 70}, Layout::dense, 2),
                               Array::sprinkled(dtype, {70, 67}, Layout::dense, 2)});
  }
}

TEST_CASE("large products are right across blocks and threads") {
  const DType f32 = DType::f32;
  for (const bool planned : {false, true}) {
    for (const Layout layout :
         {Layout::dense, Layout::transposed, Layout::padded_rows, Layout::gapped}) {
      check_product("gemm", operand(f32, {41, 700}, layout), operand(f32, {700, 75}, layout),
                    {.output = layout, .planned = planned});
    }
    check_product("fused_matmul", operand(f32, {9, 400}), operand(f32, {400, 601}),
                  {.planned = planned});
    check_product("matmul", operand(f32, {401, 20}), operand(f32, {20, 301}), {.planned = planned});
    check_product("matmul", operand(f32, {1, 2100}), operand(f32, {2100, 1001}),
                  {.planned = planned});
    check_product("matmul", operand(f32, {2, 130, 128}), operand(f32, {2, 128, 129}),
                  {.planned = planned});
    check_product("matmul", operand(f32, {2, 130, 128}, Layout::channels_last),
                  operand(f32, {128, 129}), {.planned = planned});
  }
  // These are packed a pass at a time.
  for (const Layout layout : {Layout::dense, Layout::transposed}) {
    check_product("fused_matmul", operand(f32, {2, 5, 700}), operand(f32, {2, 700, 1101}, layout),
                  {});
    check_product("matmul", operand(f32, {7, 4500}, layout), operand(f32, {4500, 70}), {});
  }
  check_product("matmul", operand(DType::f64, {41, 300}), operand(DType::f64, {300, 75}), {});
}

TEST_CASE("products in f64 and integers are right across their blocks, passes and methods") {
  struct Sizes {
    int64_t rows, terms, columns;
  };
  for (const DType dtype : {DType::f64, DType::i32, DType::i64}) {
    for (const auto [rows, terms, columns] : {Sizes{253, 17, 9},
                                              {7, 129, 513},
                                              {7, 641, 5},
                                              {3, 2000, 3},
                                              {5, 0, 5},
                                              {9, 31, 1},
                                              {9, 32, 1},
                                              {2, 301, 9},
                                              {40, 40, 170}}) {
      for (const Layout layout : {Layout::dense, Layout::transposed}) {
        check_product("matmul", operand(dtype, {rows, terms}),
                      operand(dtype, {terms, columns}, layout), random_manner());
      }
    }
  }
}

TEST_CASE("plans of different shapes may share a constant") {
  const Array weights = operand(DType::f32, {40, 40});
  const Tensor constant = weights.on(cpu());
  const Tensor transposed = call("transpose", {constant});
  for (const Shape& shape : {Shape{1, 40}, Shape{3, 7, 40}, Shape{1500, 40}}) {
    for (const Tensor& b : {constant, transposed}) {
      // Each row of a picks one row of b, so the result is exact.
      const Tensor first = call("equal", {call("iota", {40}, cpu()), 3});
      const Tensor a = call("expand", {call("cast", {first, DType::f32}), shape});
      Recorder recorder;
      const Plan plan =
          recorder.prepare({call("matmul", {recorder.input("a", shape), b})}, {.device = cpu()});
      CHECK(bytes_of(plan.run({a})[0]) ==
            bytes_of(call("expand", {call("select", {b, 0, 3}), shape})));
    }
  }
}

TEST_CASE("plans for other batches and lengths share the packed weights") {
  const Tensor weights = zeros({1024, 1024}, DType::f32, cpu());
  const auto plan_for = [&](int64_t batch, int64_t length) {
    Recorder recorder;
    return recorder.prepare({call("matmul", {recorder.input("x", {batch, length, 1024}), weights})},
                            {cpu()});
  };
  const Plan first = plan_for(1, 16);
  cpu().release_cache();
  const uint64_t before = cpu().memory_usage().reserved_bytes;
  const Plan second = plan_for(4, 37);
  CHECK(cpu().memory_usage().reserved_bytes == before);
}

}  // namespace
}  // namespace opdock::test
