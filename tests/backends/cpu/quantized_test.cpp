// The 8-bit products, the products with compressed weights, and the conversions around them.
#include <doctest/doctest.h>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases conversions{"quantize", "dequantize"};
const Cases block_quantization{"quantize_blocks"};
const Cases integer_matmuls{"int_matmul", "scaled_matmul", "quantized_matmul"};
const Cases integer_convolutions{"int_conv", "quantized_conv"};
const Cases block_products{"block_matmul", "block_matmul_int8"};
const Cases widening_products{"widening_matmul"};

using Arguments = std::vector<Argument>;

Layout any_layout() {
  return random_integer(0, 1) == 0 ? Layout::dense : random_choice(input_layouts);
}

Manner any_manner() {
  return random_integer(0, 1) == 0 ? Manner{.planned = true} : random_manner();
}

Array bytes(DType dtype, const Shape& shape, Layout layout = any_layout()) {
  return Array::random(dtype, shape, layout, dtype == DType::u8 ? Range{0, 255} : Range{-128, 127});
}

Argument perhaps(const Array& array) {
  return random_integer(0, 2) == 0 ? Argument(Value()) : array;
}

Value random_bool() { return random_integer(0, 1) == 0; }

void append_epilogue(Arguments& args, int64_t rows, int64_t columns) {
  const Shape shapes[] = {{columns}, {rows, 1}, {rows, columns}};
  for (int i = 0; i < 2; ++i)
    args.push_back(
        perhaps(Array::random(DType::f32, random_choice(shapes), any_layout(), {-1, 1})));
  args.emplace_back(random_activation());
}

/// Those of an integer operator, up to its window.
Arguments integer_arguments(const std::string& op, const Array& a, const Array& b,
                            int64_t channels) {
  const Shape each = random_integer(0, 2) == 0 ? Shape{} : Shape{channels};
  const bool requantizes = op.starts_with("quantized");
  Arguments args{a, b};
  if (op == "scaled_matmul")
    args.emplace_back(Array::random(DType::f32, each, any_layout(), {1e-6, 1e-5}));
  if (requantizes) {
    args.emplace_back(Array::random(DType::f32, each, any_layout(), {2e-4, 2e-3}));
    args.emplace_back(bytes(a.dtype, {}, Layout::dense));
  }
  args.insert(args.end(), {perhaps(bytes(a.dtype, {}, Layout::dense)),
                           perhaps(bytes(DType::i8, each)), random_bool()});
  if (op == "scaled_matmul") append_epilogue(args, a.shape[a.shape.size() - 2], channels);
  if (requantizes)
    args.insert(args.end(),
                {perhaps(Array::random(DType::i32, {channels}, any_layout(), {-2e4, 2e4})),
                 Value(random_choice({"none", "relu"}))});
  return args;
}

TEST_CASE("quantize and dequantize are right at every length") {
  conversions.for_each([](const std::string& op, DType dtype) {
    for (int64_t length = 1; length <= 70; ++length) {
      const Shape shape{3, length};
      const Array x = op == "quantize" ? Array::sprinkled(DType::f32, shape, any_layout(), 9)
                                       : Array::sprinkled(dtype, shape, any_layout(), 9);
      const Shape each = random_choice({Shape{}, Shape{length}, Shape{3, 1}});
      check_agreement(op,
                      {x, Array::random(DType::f32, each, Layout::dense, {0.01, 0.1}),
                       Array::random(dtype, each, Layout::dense, {-100, 100})},
                      random_manner());
    }
  });
}

TEST_CASE("a block's scale follows its largest magnitude, and NaN") {
  block_quantization.for_each([](const std::string& op, DType dtype) {
    const auto check = [&](const Array& x) {
      const std::vector<Tensor> expected = Operator(op)({x.on(reference())}, {}, reference());
      const std::vector<Tensor> found = Operator(op)({x.on(cpu())}, {}, cpu());
      CHECK(same_bytes(bytes_of(found[0]), bytes_of(expected[0])));
      CHECK(first_difference(op, {x}, expected[1], found[1]) == "");
    };
    for (const int64_t size : {1, 7, 16, 32, 45, 128})
      check(Array::sprinkled(dtype, {2, 19, size}, Layout::dense, 200));
    check(Array::of(dtype, {1, 32}, std::vector<double>(32, 0.0)));
  });
}

TEST_CASE("8-bit matrix products are exact at every length of each axis") {
  integer_matmuls.for_each([](const std::string& op, DType dtype) {
    const auto check = [&](const Shape& a, const Shape& b) {
      check_agreement(op, integer_arguments(op, bytes(dtype, a), bytes(DType::i8, b), b.back()),
                      any_manner());
    };
    for (int64_t length = 1; length <= 70; ++length) {
      check({length, 5}, {5, 3});
      check({2, length}, {length, 3});
      check({7, 6}, {6, length});
    }
    check({2, 215, 70}, {70, 131});
    check({3, 9, 300}, {3, 300, 70});
    check({1, 700}, {700, 400});
  });
}

TEST_CASE("sums of the largest products do not saturate, whether a weight is narrow or not") {
  integer_matmuls.for_each([](const std::string& op, DType dtype) {
    if (op != "int_matmul") return;
    for (const double weight : {-128, 127, -65, 65, -64, 64}) {
      const Array a =
          Array::of(dtype, {7, 40}, std::vector<double>(280, dtype == DType::u8 ? 255 : 127));
      check_agreement(op, {a, Array::of(DType::i8, {40, 9}, std::vector<double>(360, weight))},
                      {.planned = true});
    }
  });
}

TEST_CASE("8-bit convolutions are exact for any window") {
  integer_convolutions.for_each([](const std::string& op, DType dtype) {
    for (int round = 0; round < 150; ++round) {
      const bool is_depthwise = round % 3 == 0;
      const int64_t groups = is_depthwise ? random_integer(2, 140) : random_choice({1, 1, 2, 3});
      const int64_t channels = is_depthwise ? 1 : random_choice({1, 3, 4, 9, 17, 70});
      const int64_t filters = groups * (is_depthwise ? 1 : random_choice({1, 5, 20}));
      const int64_t axes = round % 10 == 1 ? 3 : round % 10 == 2 ? 1 : 2;
      Shape x{random_integer(1, 2), groups * channels};
      Shape weight{filters, channels};
      Shape strides, dilations, pads;
      for (int64_t axis = 0; axis < axes; ++axis) {
        weight.push_back(random_integer(1, 5 - axes));
        dilations.push_back(random_choice({1, 1, 2}));
        strides.push_back(random_integer(1, 2));
        x.push_back((weight.back() - 1) * dilations.back() +
                    random_integer(1, round % 25 == 0 ? 14 : 4));
        pads.insert(pads.end(), {random_integer(0, 2), random_integer(0, 1)});
      }
      const Layout layout = round % 2 == 0 ? Layout::channels_last : any_layout();
      Arguments args =
          integer_arguments(op, bytes(dtype, x, layout), bytes(DType::i8, weight), filters);
      args.insert(args.end(), {Value(strides), Value(pads), Value(dilations), Value(groups)});
      check_agreement(op, args, any_manner());
    }
  });
}

TEST_CASE("products with block-quantized weights are right for any bits, block size and rows") {
  block_products.for_each([](const std::string& op, DType dtype) {
    for (const int64_t bits : {2, 4, 8}) {
      for (const int64_t size : {16, 32, 48, 256}) {
        for (const int64_t rows : {1, 2, 3, 5, 13, size == 16 ? 200 : 7}) {
          const int64_t blocks = random_integer(1, size == 256 ? 2 : 9);
          const int64_t columns = rows == 1 ? 300 : random_choice({1, 15, 64, 70});
          Arguments args;
          if (op == "block_matmul") {
            args = {Array::random(dtype, {rows, blocks * size}, any_layout(), {-1, 1})};
          } else {
            args = {bytes(DType::i8, {rows, blocks, size}),
                    Array::random(dtype, {rows, blocks}, any_layout(), {0, 0.008})};
          }
          args.insert(args.end(),
                      {bytes(DType::u8, {columns, blocks, size * bits / 8},
                             random_choice({Layout::dense, Layout::transposed})),
                       Array::random(dtype, {columns, blocks}, any_layout(), {-0.002, 0.002}),
                       perhaps(Array::random(DType::u8, {columns, blocks}, any_layout(),
                                             {0, (1 << bits) - 1.0})),
                       Value(bits)});
          if (dtype == DType::f32) append_epilogue(args, rows, columns);
          check_agreement(op, args, any_manner());
        }
      }
    }
  });
}

TEST_CASE("scales whose low halves are 0 give the same results, and can be read back") {
  const Tensor x = Array::random(DType::f32, {5, 96}).on(cpu());
  const Tensor packed = bytes(DType::u8, {7000, 3, 16}, Layout::dense).on(cpu());
  const Tensor scales = call("cast", {Array::random(DType::bf16, {7000, 3}).on(cpu()), DType::f32});
  const Tensor stored = weight(scales.shape(), DType::f32, cpu(),
                               [&](std::span<std::byte> target) { scales.read(target); });
  for (const bool in_integers : {false, true}) {
    const auto product = [&](const Tensor& rows, const Tensor& its_scales) {
      if (!in_integers) return call("block_matmul", {rows, packed, its_scales});
      const std::vector<Tensor> parts =
          Operator("quantize_blocks")({call("reshape", {rows, Value(Shape{5, 3, 32})})});
      return call("block_matmul_int8", {parts[0], parts[1], packed, its_scales});
    };
    Recorder recorder;
    const Plan plan =
        recorder.prepare({product(recorder.input("x", x.shape()), stored)}, {.device = cpu()});
    CHECK(same_bytes(bytes_of(plan.run({x})[0]), bytes_of(product(x, scales))));
    CHECK(same_bytes(bytes_of(stored), bytes_of(scales)));
  }
}

TEST_CASE("the largest sums of a block do not saturate") {
  for (const int64_t bits : {2, 4, 8}) {
    const auto full = [](DType dtype, const Shape& shape, double value) {
      return Array::of(dtype, shape,
                       std::vector<double>(static_cast<size_t>(element_count(shape)), value));
    };
    check_agreement("block_matmul_int8",
                    {full(DType::i8, {2, 1, 256}, -128), full(DType::f32, {2, 1}, 1),
                     full(DType::u8, {3, 1, 32 * bits}, 255), full(DType::f32, {3, 1}, 1), Value(),
                     Value(bits)});
  }
}

TEST_CASE("products with weights of halves are right for any size") {
  widening_products.for_each([](const std::string& op, DType dtype) {
    for (const int64_t rows : {1, 3, 4, 20}) {
      for (const int64_t terms : {0, 1, 37, 128, 300}) {
        const int64_t columns = random_choice({1, 15, 64, 200});
        Arguments args{Array::random(DType::f32, {rows, terms}, any_layout(), {-1, 1}),
                       Array::random(dtype, {terms, columns}, any_layout(), {-0.06, 0.06})};
        append_epilogue(args, rows, columns);
        check_agreement(op, args, any_manner());
      }
    }
  });
}

}  // namespace
}  // namespace opdock::test
