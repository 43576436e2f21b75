// Takes each way through the portable GPU kernels, at both warp widths. The sizes are chosen for
// gpusim's two multiprocessors: see Note [Teams].
#include <doctest/doctest.h>

#include <opdock/opdock.hpp>

#include "support/checks.hpp"
#include "support/difference.hpp"

namespace opdock::test {
namespace {

std::vector<Device> devices() {
  set_fallback(Fallback::error);
  return {Device("gpusim:0"), Device("gpusim:1")};
}

std::string describe(const std::string& op, const std::vector<Argument>& args, Device device) {
  std::string text = op + " on " + device.name();
  for (const Argument& arg : args) {
    if (const auto* array = std::get_if<Array>(&arg)) text += ", " + array->text();
  }
  return text;
}

/// The output is the kernel's choice, unless a layout is given.
void check(const std::string& op, const std::vector<Argument>& args,
           std::optional<Layout> output = {}) {
  const Tensor expected = call(op, values_on(reference(), args), reference());
  for (const Device device : devices()) {
    Tensor out;
    if (output) out = Array(expected.dtype(), expected.shape().to_vector(), *output).on(device);
    out = Operator(op)(values_on(device, args), {out}, device)[0];
    const std::string difference = first_difference(op, args, expected, out);
    CHECK_MESSAGE(difference.empty(), difference, " in ", describe(op, args, device));
  }
}

/// One value throughout, whose roundings all pull the same way.
Array repeated(double value, const Shape& shape) {
  return Array::of(DType::f32, {1}, {value}).viewed(shape, Shape(shape.size()));
}

TEST_CASE("a pack is moved whole, repeated, or element by element") {
  for (const DType dtype : {DType::boolean, DType::i8, DType::f16, DType::f32, DType::i64}) {
    for (const Layout layout : input_layouts) {
      const Array a = Array::random(dtype, {3, 37}, layout);
      check("add", {a, Array::random(dtype, {37})}, random_choice(output_layouts));
      check("less", {Array::random(dtype, {3, 1}), a});
    }
  }
}

TEST_CASE("a walk takes twelve axes that cannot be merged") {
  const Array x = Array::random(DType::f32, Shape(12, 2), Layout::transposed);
  check("copy", {x});
  check("sum", {x, Value(Ints{0, 2, 4, 6, 8, 10})});
}

TEST_CASE("transposes take partial tiles of every element size") {
  for (const DType dtype : {DType::u8, DType::bf16, DType::f32, DType::f64}) {
    check("copy", {Array::random(dtype, {70, 3, 67}, Layout::transposed)});
    check("copy", {Array::random(dtype, {2, 17, 5, 7})}, Layout::channels_last);
  }
}

TEST_CASE("take moves the widest word that its slices allow") {
  const Array indices = Array::random(DType::i64, {2, 3}, Layout::dense, {-5, 4});
  for (const int64_t width : {1, 2, 3, 4, 8, 16, 48}) {
    for (const Layout layout : {Layout::dense, Layout::offset, Layout::padded_rows}) {
      check("take", {Array::random(DType::u8, {5, width}, layout, {0, 255}), indices});
    }
  }
}

TEST_CASE("concat and pad take more boxes than one launch holds") {
  const Array x = Array::random(DType::f16, {2, 3, 2, 8});
  check("pad", {x, Value(Ints{1, 2, 1, 8, 2, 1, 1, 8}), Array::of(DType::f16, {}, {7})});
  check("pad", {x, Value(Ints{0, 0, 1, 1, 0, 0, 0, 2})}, Layout::padded_rows);
  const auto joined = [](Device device) {
    const Tensor row = reshape(iota(96, DType::u8, device), {2, 48});
    std::vector<Tensor> parts;
    for (const int64_t width : {16, 8, 4, 0, 2, 1, 1, 32, 48})
      parts.push_back(slice(row, 1, 0, width));
    return Numbers(concat(parts, 1));
  };
  CHECK(joined(devices()[0]) == joined(reference()));
}

Array unit_values(DType dtype, const Shape& shape, Layout layout = Layout::dense) {
  return Array::random(dtype, shape, layout, {-1, 1});
}

/// Queries, keys and values for two samples, with two groups of three heads.
std::vector<Argument> heads(DType dtype, int64_t queries, int64_t keys, int64_t size,
                            int64_t value_size, Layout layout = Layout::dense) {
  return {Array::random(dtype, {2, 6, queries, size}, layout),
          unit_values(dtype, {2, 2, keys, size}, layout),
          unit_values(dtype, {2, 2, keys, value_size}, layout)};
}

std::vector<Argument> followed_by(std::vector<Argument> args, const std::vector<Argument>& more) {
  args.insert(args.end(), more.begin(), more.end());
  return args;
}

TEST_CASE("attention takes prompts in tiles, on tensor cores where the rows are whole chunks") {
  const Array counts = Array::of(DType::i64, {2}, {70, 9});
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
    const std::vector<Argument> masked{Array::random(DType::boolean, {2, 1, 23, 75}),
                                       Array::random(dtype, {6, 1, 75}), Value(0.3), Value(2.0)};
    const std::vector<Argument> causal{Value(),     Value(),  Value(0.0), Value(0.0),
                                       Value(true), Value(0), counts};
    check("attention", followed_by(heads(dtype, 23, 75, 24, 16), masked));
    check("attention", followed_by(heads(dtype, 23, 75, 8, 72), causal));
    check("attention", followed_by(heads(dtype, 7, 75, 40, 8, Layout::offset), causal));
  }
  check("attention", heads(DType::f16, 1, 5, 264, 136), Layout::gapped);
}

TEST_CASE("attention for a token splits the keys in use, and reads no others") {
  constexpr int64_t capacity = 600;
  // Only values in whole chunks go to tensor cores.
  for (const auto& [dtype, value_size] :
       {std::pair{DType::f16, 10}, {DType::f32, 10}, {DType::f16, 16}, {DType::bf16, 72}}) {
    for (const int64_t count : {0, 100, 129, 590}) {
      // The reference does not read the unused part either.
      const auto cache = [&](int64_t size) {
        std::vector<double> values(capacity * size, std::numeric_limits<double>::quiet_NaN());
        for (int64_t i = 0; i < count * size; ++i)
          values[i] = static_cast<double>(random_integer(-64, 64)) / 64;
        return Array::of(dtype, {1, 1, capacity, size}, values);
      };
      check("attention", {Array::random(dtype, {1, 3, 2, 24}), cache(24), cache(value_size),
                          Value(), Value(), Value(0.0), Value(0.0), Value(true), Value(0),
                          Array::of(DType::i64, {1}, {static_cast<double>(count)})});
    }
  }
}

TEST_CASE("attention for a few tokens takes more rows than tensor cores hold at once") {
  constexpr DType dtype = DType::f16;
  check("attention", {Array::random(dtype, {1, 7, 3, 8}), unit_values(dtype, {1, 1, 300, 8}),
                      unit_values(dtype, {1, 1, 300, 8}), Array::random(DType::boolean, {3, 300}),
                      Array::random(dtype, {7, 1, 300})});
}

TEST_CASE("attention keeps its precision over many keys, and its range over large values") {
  for (const int64_t queries : {1, 17}) {
    for (const double value : {0.7, 3e38}) {
      const int64_t keys = value < 1 ? 20000 : 100;
      check("attention", {repeated(0.1, {1, 1, queries, 1}), repeated(0.3, {1, 1, keys, 1}),
                          repeated(value, {1, 1, keys, queries == 1 ? 128 : 1})});
    }
  }
}

TEST_CASE("attention over 8,192 tokens holds no memory beside its operands") {
  const auto temporary_bytes = [](int64_t queries, DType dtype) {
    Recorder recorder;
    const Tensor query = recorder.input("query", {1, 9, queries, 64}, dtype);
    const Tensor key = recorder.input("key", {1, 3, 8192, 64}, dtype);
    const Tensor result = attention(query, key, key, {}, {}, 0, 0, true);
    return recorder.prepare({result}, {devices()[0]}).info().arena_bytes;
  };
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
    CHECK(temporary_bytes(8192, dtype) == 0);
    // A token's splits leave partial results, which are fewer than the scores of one head.
    CHECK(temporary_bytes(1, dtype) < 8192 * sizeof(float));
  }
}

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

TEST_CASE("a bad index is reported by the next synchronisation, and only once") {
  for (const Device device : devices()) {
    const Tensor x = tensor({1.0F, 2.0F, 3.0F}, device);
    CHECK_FAILS(take(x, tensor<int64_t>({0, -4}, device)).values<float>(), "-4", OD_OUT_OF_RANGE);
    CHECK_VALUES(take(x, tensor<int64_t>({0, -1}, device)), 1, 3);
  }
}

TEST_CASE("scatter keeps the order of repeated indices, with one thread for a lane or many") {
  // Few turns; batches, or last writers; a lane that is sorted; lanes to fill the device.
  for (const Shape& shape : {Shape{5, 3}, Shape{300, 2}, Shape{4100, 1}, Shape{33, 4100}}) {
    const Array indices = Array::random(DType::i64, shape, Layout::transposed, {-21, 20});
    for (const DType dtype : {DType::i8, DType::f16, DType::f32}) {
      if (shape[0] * shape[1] > 1000 && dtype != DType::f32) continue;
      const Array x = Array::random(dtype, {21, shape[1] + 1});
      const Array updates = Array::random(dtype, shape, Layout::offset, {-2, 2});
      for (const char* reduction : {"replace", "add", "min"}) {
        check("scatter", {x, indices, updates, Value(0), Value(reduction)});
      }
    }
  }
}

TEST_CASE("scatter sorts the indices once for the lanes that share them") {
  const Array indices = Array::random(DType::i64, {2, 70}, Layout::dense, {-9, 8});
  const Array shared = indices.viewed({2, 70, 9}, {70, 1, 0});
  for (const DType dtype : {DType::boolean, DType::i8, DType::f16, DType::f64}) {
    const Array x = Array::random(dtype, {2, 9, 10});
    for (const char* reduction : {"add", "mul", "max"}) {
      check("scatter", {x, shared, Array::sprinkled(dtype, shared.shape, Layout::gapped, 60),
                        Value(1), Value(reduction)});
    }
  }
}

TEST_CASE("a batch of scatter keeps apart the targets that share a claim") {
  std::vector<double> indices(40);
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = static_cast<double>(i % 3 * 4093);
  check("scatter", {Array::random(DType::f32, {8200}), Array::of(DType::i64, {40}, indices),
                    Array::random(DType::f32, {40}), Value(0), Value("add")});
}

TEST_CASE("every way of scattering reports a bad index") {
  for (const int64_t count : {4, 400, 4100}) {
    const Device device = devices()[0];
    const Tensor indices = iota(count, DType::i64, device);
    const Tensor updates = iota(count, DType::f16, device);
    for (const auto reduction : {ScatterReduction::replace, ScatterReduction::add}) {
      const Tensor x = slice(updates, 0, 1);
      CHECK_FAILS(Numbers(scatter(x, indices, updates, 0, reduction)),
                  "index " + std::to_string(count - 1), OD_OUT_OF_RANGE);
    }
  }
}

TEST_CASE("teams of every kind reduce") {
  struct Case {
    Shape shape;
    Shape axes;
  };
  const Case cases[] = {{{300, 7}, {1}},           // One thread each.
                        {{21, 70}, {1}},           // Part of a warp.
                        {{3, 3001}, {1}},          // Several warps.
                        {{2, 70001}, {1}},         // Several blocks.
                        {{3, 301}, {0}},           // Packs of outputs, one thread each.
                        {{41, 7}, {0}},            // Their teams within a warp,
                        {{41, 301}, {0}},          // across warps,
                        {{1100, 37}, {0}},         // and across blocks.
                        {{9, 5, 3, 21}, {0, 3}}};  // Terms in several rows.
  for (const auto& [shape, axes] : cases) {
    for (const DType dtype : {DType::f16, DType::f32}) {
      const Array x = Array::random(dtype, shape);
      check("mean", {x, Value(Ints(axes))});
      check("argmax", {x, Value(axes[0])});
    }
    check("min", {Array::random(DType::i16, shape, Layout::dense, {1, 30000}), Value(Ints(axes))});
  }
}

TEST_CASE("cumsum goes along whole lanes or their chunks, in either direction") {
  // One thread for a lane; part of a warp; several warps; chunks; lanes to fill the device.
  for (const Shape& shape :
       {Shape{3, 20}, Shape{3, 101}, Shape{3, 2101}, Shape{3, 17001}, Shape{4100, 33}}) {
    const DType dtype = shape[0] > 3 ? DType::i32 : shape[1] == 101 ? DType::f16 : DType::f32;
    for (const bool backwards : {false, true}) {
      const Array x = Array::random(dtype, shape, backwards ? Layout::transposed : Layout::dense);
      check("cumsum", {x, Value(1), Value(backwards), Value(backwards)});
    }
  }
}

TEST_CASE("lanes are normalised in registers, in passes, and in several blocks") {
  struct Case {
    Shape shape;
    Layout layout;
  };
  const Case cases[] = {{{70, 9}, Layout::dense},         {{5, 130}, Layout::dense},
                        {{2, 5001}, Layout::dense},       {{2, 33001}, Layout::offset},
                        {{1, 270001}, Layout::dense},     {{70, 100}, Layout::transposed},
                        {{35, 1100}, Layout::transposed}, {{20, 8200}, Layout::transposed}};
  for (const auto& [shape, layout] : cases) {
    const DType dtype = layout == Layout::transposed ? DType::f32 : DType::bf16;
    const Array affine = Array::random(dtype, {shape[1]});
    check("softmax", {Array::random(DType::f32, shape, layout)});
    check("layer_norm", {Array::random(dtype, shape, layout, {990, 1010}), affine, affine});
    if (shape[1] > 100000) continue;
    check("log_softmax", {Array::random(DType::f32, shape, layout, {-200, 7})});
    check("rms_norm", {Array::random(dtype, shape, layout, {1, 4}), affine});
  }
  const Array rows = Array::random(DType::f32, {3, 5, 19}, Layout::padded_rows);
  check("layer_norm", {rows, Array::random(DType::f32, {5, 1}), Value(), Value(1)});
}

TEST_CASE("each group of group_norm has its own weights, in either format") {
  for (const Layout layout : {Layout::dense, Layout::channels_last}) {
    for (const Shape& shape : {Shape{2, 12, 5, 7}, Shape{1, 6, 150, 151}}) {
      const Array affine = Array::random(DType::f32, {shape[1]}, Layout::gapped);
      const Array x = Array::random(DType::f32, shape, layout, {90, 110});
      check("group_norm", {x, Value(3), affine, Array::random(DType::f32, {shape[1]})});
      check("group_norm", {x, Value(shape[1]), Value(), affine});
    }
  }
}

/// For operators whose outputs are exact, and may be several.
void check_exactly(const std::string& op, const std::vector<Argument>& args) {
  const Operator function(op);
  const std::vector<Tensor> expected = function(values_on(reference(), args), {}, reference());
  for (const Device device : devices()) {
    const std::vector<Tensor> actual = function(values_on(device, args), {}, device);
    for (size_t i = 0; i < expected.size(); ++i) {
      const bool is_same =
          actual[i].shape() == expected[i].shape() && bytes_of(actual[i]) == bytes_of(expected[i]);
      CHECK_MESSAGE(is_same, "output ", i, " of ", describe(op, args, device));
    }
  }
}

TEST_CASE("lanes are sorted several to a tile, in tiles again, and by merging") {
  for (const DType dtype : {DType::i8, DType::f16, DType::f64}) {
    check_exactly("sort", {Array::sprinkled(dtype, {70, 11}, Layout::transposed, 5)});
    // Five runs, so that the last has no partner in two of the merges.
    const Array x = Array::sprinkled(dtype, {1, 8300}, Layout::gapped, 50);
    check_exactly("sort", {x, Value(1), Value(dtype == DType::f16)});
    if (dtype != DType::f16) continue;
    for (const int64_t k : {3, 512, 700}) check_exactly("top_k", {x, Value(k)});
  }
  check_exactly("top_k",
                {Array::random(DType::f32, {2100, 2}), Value(600), Value(0), Value(false)});
}

TEST_CASE("nonzero counts in several blocks, and in more than one block can sum at once") {
  check_exactly("nonzero", {Array::random(DType::i8, {7, 31, 29}, Layout::transposed, {-1, 1})});
  const Array sparse = Array::of(DType::f16, {4}, {0, -0.0, std::nan(""), 0});
  std::vector<double> row(2050);
  row[2049] = 1;
  check_exactly("nonzero", {sparse});
  check_exactly("nonzero", {Array::of(DType::u8, {2050}, row).viewed({260, 2050}, {0, 1})});
}

TEST_CASE("boxes are suppressed by those of an earlier round of threads") {
  const Array boxes = Array::random(DType::f32, {2, 300, 4}, Layout::dense, {0, 20});
  const Array scores = Array::sprinkled(DType::f32, {2, 1, 300}, Layout::transposed, 40);
  check_exactly("non_max_suppression", {boxes, scores, Value(1000), Value(0.1)});
  check_exactly("non_max_suppression",
                {boxes, scores, Value(9), Value(0.4), Array::of(DType::f32, {}, {1})});
}

TEST_CASE("resize takes packs across its axis, and single elements along it") {
  for (const char* filter : {"nearest", "linear", "cubic"}) {
    const Array x = Array::random(DType::f16, {90, 19});
    check("resize", {x, Value(31), Value(1), Value(filter)});
    check("resize", {x, Value(4), Value(0), Value(filter), Value(Ints{300, -100, 3}), Value(22.5)});
  }
}

TEST_CASE("a transposed convolution has phases with many taps, few or none") {
  for (const int64_t filters : {20, 1}) {
    const Array x = Array::random(DType::f32, {2, 4, 5, 6}, Layout::channels_last);
    const Array weight = Array::random(DType::f32, {4, filters, 4, 2});
    const Array bias = Array::random(DType::f32, {2 * filters});
    check("conv_transpose", {x, weight, bias, Value(Ints{2, 3}), Value(Ints{5, 0, 1, 1}),
                             Value(Ints{1, 2}), Value(2), Value(Ints{1, 2})});
    check("conv_transpose",
          {x, weight, bias, Value(Ints{4, 1}), Value(Ints{}), Value(Ints{2, 3}), Value(2)},
          Layout::padded_rows);
  }
}

TEST_CASE("softmax keeps its accuracy far below the largest element") {
  check("softmax", {Array::random(DType::f32, {40, 50}, Layout::dense, {-80, 7})});
  check("softmax", {Array::random(DType::f64, {40, 50}, Layout::dense, {-600, 7})});
}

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

TEST_CASE("long sums of one value do not drift") {
  for (const Device device : devices()) {
    constexpr int64_t terms = 20000;
    const auto tenths = [&](const Shape& shape) { return repeated(0.1, shape).on(device); };
    const auto ones = [&](const Shape& shape) { return repeated(1, shape).on(device); };
    const Numbers wanted{static_cast<double>(0.1F) * terms};
    for (const Tensor& sums :
         {matmul(tenths({32, terms}), ones({terms, 32})), matmul(tenths({terms}), ones({terms})),
          conv(tenths({1, 1, terms}), ones({1, 1, terms})), sum(tenths({600, terms}), {1})}) {
      CHECK(Numbers(max(sums)).is_within(16 * 0x1p-23, wanted));
    }
  }
}

TEST_CASE("a tile keeps the terms that would each round away beside a large one") {
  std::vector<double> row(256, 0x1p-24);
  for (size_t i = 0; i < row.size(); i += 64) row[i] = 1;
  const Array a = Array::of(DType::f32, {256}, row).viewed({32, 256}, {0, 1});
  check("matmul", {a, repeated(1, {256, 32})});
}

TEST_CASE("a running sum is found though the total of a chunk overflows") {
  // The two positive terms share the first one's pack, or only its warp, its round, or its lane.
  constexpr int64_t length = 17001;
  for (const int64_t gap : {1, 9, 300, 1100, 2500}) {
    std::vector<double> lane(length, 0);
    lane[0] = -0x1p127;
    lane[2 * gap] = lane[2 * gap + 1] = 0x1p127;
    for (const Device device : devices()) {
      const Tensor sums = cumsum(Array::of(DType::f32, {length}, lane).on(device));
      CHECK(Numbers(select(sums, 0, length - 1)) == Numbers{0x1p127});
    }
  }
}

TEST_CASE("convolutions are tiled or direct, over one to three axes") {
  for (const int64_t filters : {40, 2}) {
    for (const Layout layout : {Layout::dense, Layout::channels_last}) {
      const auto check_conv = [&](Shape image, Shape window, Ints strides, Ints pads,
                                  Ints dilations) {
        image.insert(image.begin(), {2, 6});
        window.insert(window.begin(), {filters, 3});
        check("conv", {Array::random(DType::f32, image, layout), Array::random(DType::f32, window),
                       Array::random(DType::f32, {filters}), Value(strides), Value(pads),
                       Value(dilations), Value(2)});
      };
      check_conv({75}, {4}, {2}, {5, 1}, {3});
      check_conv({6, 7}, {3, 2}, {1, 2}, {1, 0, 2, 1}, {1, 2});
      check_conv({3, 4, 3}, {2, 2, 1}, {1, 1, 2}, {1, 0, 1, 0, 1, 0}, {2, 1, 1});
    }
  }
}

TEST_CASE("strips of outputs lie down columns, along rows or across the batch, whole or in part") {
  for (const Shape& shape : {Shape{2, 3, 21, 6}, Shape{1, 3, 2, 37}, Shape{9, 3, 3, 3}}) {
    for (const Layout layout : {Layout::dense, Layout::channels_last, Layout::transposed}) {
      const Array x = Array::random(DType::f32, shape, layout);
      const Value window(Ints{3, 3});
      const Value strides(Ints{2, 1});
      const Value pads(Ints{2, 1, 1, 2});
      const Value dilations(Ints{1, 2});
      check("max_pool", {Array::random(DType::i8, shape, layout), window, strides, pads});
      for (const bool counts_pads : {false, true}) {
        check("avg_pool", {x, window, strides, pads, dilations, Value(true), Value(counts_pads)});
      }
      check("conv", {x, Array::random(DType::f32, {3, 1, 5, 4}), Array::random(DType::f32, {3}),
                     Value(Ints{}), Value(Ints{2, 1, 2, 2}), Value(Ints{}), Value(3)});
    }
  }
}

TEST_CASE("a direct convolution does not multiply its padding by an infinite weight") {
  const double infinity = std::numeric_limits<double>::infinity();
  const Array weight = Array::of(DType::f32, {1, 1, 3}, {infinity, 1, 1});
  for (const Device device : devices()) {
    const Tensor sums = conv(repeated(1, {1, 1, 4}).on(device), weight.on(device), {}, {1}, {1, 1});
    CHECK(Numbers(sums) == Numbers{2, infinity, infinity, infinity});
  }
}

TEST_CASE("every kernel reaches elements that are over 2^32 apart") {
  // Only the pages that are touched take memory.
  constexpr int64_t far = (int64_t{1} << 32) + 8;
  const Device device = devices()[0];
  const Array values = Array::random(DType::f16, {2, 24, 24});
  const Tensor near = values.on(device);
  const Tensor x = empty({far + 24 * 24}, DType::f16, device).view({2, 24, 24}, {far, 24, 1});
  copy_into(x, near);
  const Tensor weight = Array::random(DType::f16, {24, 24, 3}).on(device);
  const std::function<Tensor(const Tensor&)> operations[] = {
      [](const Tensor& t) { return neg(t); },
      [](const Tensor& t) { return copy(permute(t, {0, 2, 1})); },
      [&](const Tensor& t) { return take(t, tensor<int64_t>({1}, device)); },
      [](const Tensor& t) { return max(t, {0}); },
      [](const Tensor& t) { return softmax(t, 0); },
      [](const Tensor& t) { return matmul(t, t); },
      [](const Tensor& t) { return matmul(slice(t, 1, 0, 1), t); },
      [&](const Tensor& t) { return conv(t, weight); },
      [](const Tensor& t) { return max_pool(t, {3}); }};
  for (const auto& operation : operations) CHECK(Numbers(operation(x)) == Numbers(operation(near)));
}

TEST_CASE("kernels loop over what the largest grid does not cover") {
  constexpr int64_t blocks = 65537;
  const Device device = devices()[0];
  const auto check_last = [](const Tensor& result, double wanted) {
    const Tensor flat = reshape(result, {-1});
    CHECK(Numbers(slice(flat, 0, flat.element_count() - 1)) == Numbers{wanted});
  };
  const Tensor numbers = iota(blocks * 256, DType::i32, device);
  constexpr double last = blocks * 256 - 1;
  check_last(numbers, last);
  check_last(max(numbers.view({blocks * 256, 1}, {1, 1}), {1}), last);
  check_last(copy(numbers.view({blocks, 16, 16}, {256, 1, 16})), last);
  // Without terms, the tiles cost the simulator no barriers.
  const Tensor floats = iota(blocks, DType::f32, device);
  const auto matrices = [&](int64_t rows, int64_t columns) {
    return floats.view({blocks, rows, columns}, {1, 0, 0});
  };
  check_last(gemm(matrices(8, 0), matrices(0, 64), matrices(1, 1)), blocks - 1);
}

}  // namespace
}  // namespace opdock::test
