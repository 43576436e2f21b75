#include <doctest/doctest.h>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases products{"matmul", "gemm"};

/// gemm gets an addend that is absent, a row, a column or whole, and coefficients of 1 or others.
void check_product(const std::string& op, const Array& a, const Array& b, Manner manner) {
  if (op == "matmul") {
    check_agreement(op, {a, b}, manner);
    return;
  }
  const int64_t rows = a.shape[a.shape.size() - 2];
  const int64_t columns = b.shape.back();
  Argument c = Value();
  if (random_integer(0, 4) != 0) {
    const Shape shapes[] = {{columns}, {rows, 1}, {rows, columns}};
    c = Array::random(a.dtype, random_choice(shapes), random_choice(input_layouts));
  }
  check_agreement(
      op,
      {a, b, c, Value(random_choice({1.0, 1.0, -0.5})), Value(random_choice({1.0, 1.0, 0.0, 2.0}))},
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
    check_product("matmul", operand(f32, {401, 20}), operand(f32, {20, 301}), {.planned = planned});
    check_product("matmul", operand(f32, {1, 2100}), operand(f32, {2100, 1001}),
                  {.planned = planned});
    check_product("matmul", operand(f32, {2, 130, 128}), operand(f32, {2, 128, 129}),
                  {.planned = planned});
    check_product("matmul", operand(f32, {2, 130, 128}, Layout::channels_last),
                  operand(f32, {128, 129}), {.planned = planned});
  }
  check_product("matmul", operand(DType::f64, {41, 300}), operand(DType::f64, {300, 75}), {});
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

}  // namespace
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

}  // namespace opdock::test
