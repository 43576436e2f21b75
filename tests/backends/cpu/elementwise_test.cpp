#include <doctest/doctest.h>

#include <cstring>
#include <numbers>

#include "agreement.hpp"
#include "coverage.hpp"
#include "support/schema_entry.hpp"

namespace opdock::test {
namespace {

const Cases functors{"@functors", "bitwise_or", "bitwise_xor", "shift_left", "shift_right",
                     "acos",      "ceil",       "round",       "expm1"};

/// `layout_of(i)` is that of tensor number i.
template <class LayoutOf>
std::vector<Argument> random_arguments(const std::string& op, DType dtype, const Shape& shape,
                                       LayoutOf layout_of) {
  std::vector<Argument> args;
  for (const TensorArgument& tensor : tensors_of(op)) {
    args.emplace_back(
        Array::random(tensor.dtype.value_or(dtype), shape, layout_of(args.size()), tensor.domain));
  }
  return args;
}

Layout dense(size_t /*tensor*/) { return Layout::dense; }
Layout any_layout(size_t /*tensor*/) { return random_choice(input_layouts); }

void check_unary(const std::string& op, const Array& x) {
  if (tensors_of(op).size() != 1) return;
  check_agreement(op, {x});
  if (op == "gelu") check_agreement(op, {x, Value("tanh")});
  if (op == "hard_sigmoid") check_agreement(op, {x, Value(-0.75), Value(0.25)});
}

TEST_CASE("functors are right at every length, and write nothing past the end") {
  functors.for_each([](const std::string& op, DType dtype) {
    std::vector<Argument> args = random_arguments(op, dtype, {130}, dense);
    for (int64_t length = 0; length <= 130; ++length) {
      for (Argument& arg : args) std::get<Array>(arg).shape = {length};
      check_agreement(op, args, {.output = Layout::dense});
    }
  });
}

TEST_CASE("functors take any layouts") {
  functors.for_each([](const std::string& op, DType dtype) {
    check_agreement(op, random_arguments(op, dtype, {}, dense));
    for (const Layout layout : input_layouts) {
      const auto same = [&](size_t /*tensor*/) { return layout; };
      check_agreement(op, random_arguments(op, dtype, {2, 5, 3, 7}, same));
      check_agreement(op, random_arguments(op, dtype, {3, 1, 19}, any_layout), random_manner());
    }
    for (const Layout layout : output_layouts) {
      const auto same = [&](size_t /*tensor*/) { return layout; };
      check_agreement(op, random_arguments(op, dtype, {3, 2, 17}, same), {.in_place = true});
    }
    check_agreement(op, random_arguments(op, dtype, {3, 37}, any_layout), {.planned = true});
  });
}

TEST_CASE("layouts hold across tiles and threads") {
  for (const DType dtype : {DType::u8, DType::f16, DType::f32, DType::i64}) {
    for (const Layout layout : input_layouts) {
      for (const Shape& shape :
           {Shape{3, 67, 45}, Shape{2, 2500}, Shape{700, 3}, Shape{259, 389}}) {
        const auto second = [&](size_t tensor) { return tensor == 1 ? layout : Layout::dense; };
        check_agreement("sub", random_arguments("sub", dtype, shape, second), random_manner());
      }
    }
    check_agreement("where", random_arguments("where", dtype, {3, 181, 183}, any_layout));
    check_agreement("add", random_arguments("add", dtype, {100003}, dense), {.in_place = true});
  }
}

TEST_CASE("functors are right for each special value, and each pair of them") {
  functors.for_each([](const std::string& op, DType dtype) {
    const Array values = Array::special_values(dtype);
    const int64_t count = values.shape[0];
    check_unary(op, values);
    std::vector<Argument> args = random_arguments(op, dtype, {count, count}, dense);
    if (args.size() == 1) return;
    args[args.size() - 2] = values.viewed({count, count}, {1, 0});
    args.back() = values.viewed({count, count}, {0, 1});
    check_agreement(op, args);
  });
}

TEST_CASE("unary functors are right for every half, and across the whole range of f32") {
  Array floats(DType::f32, {65536});
  uint32_t bits = 0;
  for (const size_t place : floats.places()) {
    std::memcpy(&floats.bytes[place], &bits, sizeof(bits));
    bits += 65537;
  }
  functors.for_each([&](const std::string& op, DType dtype) {
    if (is_half(dtype)) check_unary(op, Array::every_half(dtype));
    if (dtype == DType::f32) check_unary(op, floats);
  });
}

TEST_CASE("functions of f64 are right over each range that has its own method") {
  for (const char* op : {"exp", "expm1", "log", "tanh", "sin", "cos"}) {
    for (const double reach : {1e-310, 1e-8, 2.0, 50.0, 750.0, 2e6, 1e300})
      check_unary(op, Array::random(DType::f64, {4000}, Layout::dense, {-reach, reach}));
  }
  std::vector<double> right_angles;
  for (int count = 1; count < 1'100'000; count += 1 + count / 200)
    right_angles.push_back(count * (std::numbers::pi / 2));
  for (const char* op : {"sin", "cos"})
    check_unary(op, Array::of(DType::f64, {std::ssize(right_angles)}, right_angles));
}

TEST_CASE("powers, remainders, angles and quotients are right for operands far apart") {
  for (const double left : {1e-38, 2.0, 1e4, 2e9}) {
    for (const double right : {1e-3, 3.0, 200.0, 2e9}) {
      const auto check = [&](const char* op, DType dtype) {
        check_agreement(op, {Array::random(dtype, {3000}, Layout::dense, {-left, left}),
                             Array::random(dtype, {3000}, Layout::dense, {-right, right})});
      };
      for (const char* op : {"pow", "trunc_mod", "atan2"}) check(op, DType::f32);
      check("trunc_mod", DType::f64);
      check("trunc_div", DType::i32);
    }
  }
  // These quotients lie on whole numbers, or round to them.
  std::vector<double> multiples(3000);
  for (size_t i = 0; i < multiples.size(); ++i) multiples[i] = 0.1 * static_cast<double>(i * i);
  for (const DType dtype : {DType::f32, DType::f64}) {
    check_agreement("trunc_mod",
                    {Array::of(dtype, {3000}, multiples), Array::of(dtype, {1}, {0.1})});
  }
}

TEST_CASE("GELU is right wherever it bends") {
  check_unary("gelu", Array::random(DType::f32, {50000}, Layout::dense, {-7, 7}));
}

const Cases optimizer_steps{"lerp", "addcmul", "addcdiv"};

TEST_CASE("the steps of optimizers take any layouts, with a number or a tensor as their factor") {
  optimizer_steps.for_each([](const std::string& op, DType dtype) {
    for (int i = 0; i < 24; ++i) {
      const Shape shape{random_choice({1, 3, 70}), random_choice({1, 37, 2100})};
      const auto operand = [&](double lowest, double highest) {
        return Array::random(dtype, shape, random_choice(input_layouts), {lowest, highest});
      };
      Manner manner = random_manner();
      manner.in_place = i % 3 == 0;
      std::vector<Argument> args{manner.in_place ? Array::random(dtype, shape) : operand(-4, 4),
                                 operand(-4, 4)};
      if (op != "lerp") args.emplace_back(operand(0.25, 4));
      args.push_back(i % 2 == 0 ? Argument(Value(0.375)) : operand(0, 0.5));
      check_agreement(op, args, manner);
    }
  });
}

TEST_CASE("a number is an operand") {
  for (const DType dtype : {DType::f16, DType::f32, DType::f64, DType::i32}) {
    const Array x = Array::sprinkled(dtype, {5, 301}, Layout::dense, 10);
    for (const int exponent : {0, 1, 2, 3, 4, -1}) check_agreement("pow", {x, Value(exponent)});
    check_agreement("sub", {Value(3), x});
  }
}

TEST_CASE("a new output follows the layout of the inputs") {
  const Tensor image = Array::random(DType::f32, {2, 8, 3, 5}, Layout::channels_last).on(cpu());
  const Tensor bias = Array::random(DType::f32, {8, 1, 1}).on(cpu());
  CHECK(call("add", {bias, image}).strides() == image.strides());
}

}  // namespace
}  // namespace opdock::test
