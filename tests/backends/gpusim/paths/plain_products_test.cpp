// Matrix products without tensor cores.
#include "check.hpp"

namespace opdock::test {
namespace {

TEST_CASE("products are tiled or thin, whichever way their operands lie") {
  const Shape sizes[] = {{70, 83, 66}, {9, 0, 70}, {1, 300, 70}, {70, 300, 1}, {1, 5000, 1}};
  for (const Shape& size : sizes) {
    for (const Layout layout : {Layout::dense, Layout::transposed}) {
      const Array a = Array::random(DType::f32, {size[0], size[1]}, layout);
      const Array b = Array::random(DType::f32, {size[1], size[2]}, layout);
      check("gemm", {a, b, Array::random(DType::f32, {size[2]}), Value(0.5), Value(2.0)}, layout);
    }
  }
  for (const DType dtype : {DType::i32, DType::i64, DType::f16, DType::bf16, DType::f64}) {
    check("matmul", {Array::random(dtype, {2, 1, 13, 19}), Array::random(dtype, {3, 19, 45})});
  }
}

TEST_CASE("a tile keeps the terms that would each round away beside a large one") {
  std::vector<double> row(256, 0x1p-24);
  for (size_t i = 0; i < row.size(); i += 64) row[i] = 1;
  const Array a = Array::of(DType::f32, {256}, row).viewed({32, 256}, {0, 1});
  check("matmul", {a, repeated(1, {256, 32})});
}

}  // namespace
}  // namespace opdock::test
