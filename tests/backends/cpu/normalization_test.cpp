#include <doctest/doctest.h>

#include <limits>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases normalizations{"softmax", "log_softmax", "layer_norm", "rms_norm"};

const Cases group_norms{"group_norm"};

/// A weight and a bias are each present or not, in any layout.
void check_normalization(const std::string& op, const Array& x, int64_t axis, Manner manner = {}) {
  if (op.ends_with("softmax")) {
    check_agreement(op, {x, Value(axis)}, manner);
    return;
  }
  const auto affine = [&]() -> Argument {
    if (random_integer(0, 3) == 0) return Value();
    return Array::random(x.dtype, Shape(x.shape.begin() + axis, x.shape.end()),
                         random_choice(input_layouts), {-2, 2});
  };
  std::vector<Argument> args{x, affine(), Value(axis), Value(1e-3)};
  if (op == "layer_norm") args.insert(args.begin() + 2, affine());
  check_agreement(op, args, manner);
}

TEST_CASE("normalisations are right at every length") {
  normalizations.for_each([](const std::string& op, DType dtype) {
    for (int64_t length = 0; length <= 130; ++length) {
      check_normalization(op, Array::random(dtype, {3, length}), 1, {.output = Layout::dense});
    }
  });
}

TEST_CASE("normalisations take any axis of any layout") {
  normalizations.for_each([](const std::string& op, DType dtype) {
    for (const Layout layout : input_layouts) {
      for (int64_t axis = 0; axis < 3; ++axis) {
        check_normalization(op, Array::random(dtype, {3, 21, 37}, layout), axis, random_manner());
      }
    }
    check_normalization(op, Array::random(dtype, {5, 19}), 1, {.in_place = true});
    check_normalization(op, Array::random(dtype, {5, 19}), 1, {.planned = true});
    check_normalization(op, Array::random(dtype, {67, 384}), 1);
    check_normalization(op, Array::random(dtype, {67, 384}, Layout::transposed), 1);
    check_normalization(op, Array::random(dtype, {2, 20011}, Layout::gapped), 1);
  });
}

TEST_CASE("group_norm gives each channel its own weight and bias, on several threads") {
  group_norms.for_each([](const std::string& op, DType dtype) {
    const Array values = Array::random(dtype, {12});
    for (const int groups : {1, 4, 12}) {
      const Array x = Array::random(dtype, {2, 12, 31, 37}, random_choice(input_layouts));
      check_agreement(op, {x, Value(groups), values, Array::random(dtype, {12})}, random_manner());
      check_agreement(op, {x, Value(groups), Value(), values});
    }
  });
}

TEST_CASE("softmax of short rows leaves the later rows alone, in place too") {
  for (int64_t length = 1; length <= 16; ++length) {
    for (const bool in_place : {false, true})
      check_normalization("softmax", Array::random(DType::f32, {21, length}), 1,
                          {.in_place = in_place});
  }
}

TEST_CASE("softmax down columns is right at every width, and across strips and threads") {
  for (int64_t width = 15; width <= 50; ++width) {
    check_normalization("softmax", Array::random(DType::f32, {2, width % 7 + 2, width}), 1,
                        {.output = Layout::padded_rows});
  }
  check_normalization("softmax", Array::random(DType::f32, {3, 2085}), 0);
  check_normalization("softmax", Array::random(DType::f32, {2, 13, 1039}), 1);
  const Array tall = Array::random(DType::f32, {2, 16}).viewed({5003, 16}, {0, 1});
  check_normalization("softmax", tall, 0);
}

TEST_CASE("a special value spoils its own lane only") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  normalizations.for_each([&](const std::string& op, DType dtype) {
    for (const double special :
         {infinity, -infinity, std::numeric_limits<double>::quiet_NaN(), -60000.0}) {
      for (const int64_t length : {3, 8, 43}) {
        std::vector<double> values((length + 2) * length, 1);
        for (int64_t i = 0; i < length; ++i)
          values[i * length + i] = values[length * length + i] = special;
        const Array x = Array::of(dtype, {length + 2, length}, values);
        check_normalization(op, x, 1);
        if (op == "softmax") check_normalization(op, x.viewed({length, length}, {length, 1}), 0);
      }
    }
  });
}

TEST_CASE("normalisations are accurate far from zero") {
  normalizations.for_each([](const std::string& op, DType dtype) {
    if (is_half(dtype)) return;
    for (const double mean : {0.5, 0.6, 3.0, 30.0, 10000.0}) {
      check_normalization(op, Array::random(dtype, {4, 77}, Layout::dense, {mean - 1, mean + 1}),
                          1);
    }
  });
}

}  // namespace
}  // namespace opdock::test
