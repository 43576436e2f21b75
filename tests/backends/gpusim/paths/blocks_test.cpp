// Products with a weight in blocks.
#include "check.hpp"

namespace opdock::test {
namespace {

/// A weight of so many columns and blocks, its scales, its zero points and its bits.
std::vector<Argument> weight_in_blocks(DType dtype, const Shape& shape, int64_t block_size,
                                       int64_t bits, Layout layout = Layout::dense) {
  return {Array::random(DType::u8, {shape[0], shape[1], block_size * bits / 8}, layout, {0, 255}),
          Array::random(dtype, shape, layout, {-0.002, 0.002}),
          Array::random(DType::u8, shape, layout, {0, 255}), Value(bits)};
}

TEST_CASE("a weight in blocks takes several steps of the matrix-vector kernel, or tiles") {
  for (const int64_t bits : {2, 4, 8}) {
    for (const int64_t rows : {2, 9}) {
      constexpr int64_t blocks = 35;
      constexpr int64_t columns = 67;
      const Layout layout = bits == 4 ? Layout::offset : Layout::dense;
      const std::vector<Argument> weight =
          weight_in_blocks(DType::f32, {columns, blocks}, 64, bits, layout);
      const Array x = unit_values(DType::f32, {rows, blocks * 64}, layout);
      check("block_matmul", followed_by({x}, weight));
      check("block_matmul_int8",
            followed_by({Array::random(DType::i8, {rows, blocks, 64}, layout, {-128, 127}),
                         Array::random(DType::f32, {rows, blocks}, layout, {0, 0.008})},
                        weight));
      if (rows > 2) continue;
      check("fused_block_matmul",
            followed_by(followed_by({x}, weight),
                        {Value(), Value(), Value("none"), unit_values(DType::f32, {blocks * 64}),
                         Value(1e-5), unit_values(DType::f32, x.shape), Value("silu")}));
    }
  }
}

TEST_CASE("a weight in blocks meets tensor cores in short tiles, split or not, and in tall ones") {
  struct Sizes {
    int64_t rows, columns, blocks, block_size, bits;
  };
  // An odd number of blocks of 32 ends within a stage.
  for (const auto [rows, columns, blocks, block_size, bits] :
       {Sizes{9, 5, 19, 32, 4}, Sizes{17, 130, 1, 64, 2}, Sizes{67, 9, 19, 32, 8}}) {
    for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
      const Layout layout = random_choice(input_layouts);
      const std::vector<Argument> rest = followed_by(
          weight_in_blocks(dtype, {columns, blocks}, block_size, bits, layout),
          {unit_values(dtype, {columns}), unit_values(dtype, {rows, columns}), Value("relu")});
      check("block_matmul",
            followed_by({unit_values(dtype, {rows, blocks * block_size}, layout)}, rest),
            random_choice(output_layouts));
      if (dtype != DType::f32) continue;
      check("block_matmul_int8",
            followed_by({Array::random(DType::i8, {rows, blocks, block_size}, layout, {-128, 127}),
                         Array::random(DType::f32, {rows, blocks}, layout, {0, 0.008})},
                        rest));
    }
  }
}

TEST_CASE("an x of f32 stays infinite on its way to tensor cores") {
  check("block_matmul",
        followed_by({repeated(std::numeric_limits<double>::infinity(), {9, 32})},
                    {Array::random(DType::u8, {3, 1, 32}, Layout::dense, {129, 255}),
                     repeated(0.001, {3, 1}), Value(), Value(8)}));
}

TEST_CASE("an x of f32 may be too small or too large for tensor cores") {
  // The scales bring the results back into range, and no terms cancel.
  for (const int64_t bits : {2, 4, 8}) {
    for (const double size : {0x1p-120, 0x1p126}) {
      check("block_matmul",
            {Array::random(DType::f32, {9, 128}, Layout::dense, {size / 2, size}),
             Array::random(DType::u8, {5, 2, 8 * bits}, Layout::gapped, {0, 255}),
             Array::random(DType::f32, {5, 2}, Layout::dense, {0.5 / size, 1 / size}),
             Array::of(DType::u8, {1}, {0}).viewed({5, 2}, {0, 0}), Value(bits)});
    }
  }
}

TEST_CASE("the matrix-vector kernel takes x in segments, with teams of a few threads or of warps") {
  for (const auto& [columns, blocks] : {std::pair{5, 261}, std::pair{530, 5}}) {
    const std::vector<Argument> weight = weight_in_blocks(DType::f32, {columns, blocks}, 32, 4);
    check("block_matmul", followed_by({unit_values(DType::f32, {1, blocks * 32})}, weight));
    check("block_matmul_int8",
          followed_by({Array::random(DType::i8, {1, blocks, 32}, Layout::dense, {-128, 127}),
                       Array::random(DType::f32, {1, blocks}, Layout::dense, {0, 0.008})},
                      weight));
  }
}

TEST_CASE("the norm before a weight in blocks takes an x whose squares do not fit in f32") {
  for (const double size : {1e-30, 1.0, 1e30}) {
    const Array x = Array::random(DType::f32, {1, 64}, Layout::dense, {-size, size});
    for (const bool quantize_x : {false, true}) {
      check("fused_block_matmul",
            followed_by(followed_by({x}, weight_in_blocks(DType::f32, {3, 2}, 32, 4)),
                        {Value(), Value(), Value("none"), unit_values(DType::f32, {64}), Value(0.0),
                         Value(), Value("none"), Value(quantize_x)}));
    }
  }
}

TEST_CASE("the norm before a weight in blocks comes before a huge or a tiny gain") {
  for (const auto& [size, gain] : {std::pair{1e11, 1e27}, {1e3, 1e34}, {1e-11, 1e-32}}) {
    const Array x = Array::random(DType::f32, {1, 64}, Layout::dense, {-size, size});
    check("fused_block_matmul",
          followed_by(followed_by({x}, weight_in_blocks(DType::f32, {3, 2}, 32, 4)),
                      {Value(), Value(), Value("none"), repeated(gain, {64}), Value(0.0)}));
  }
}

}  // namespace
}  // namespace opdock::test
