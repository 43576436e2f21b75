#include <doctest/doctest.h>

#include <limits>

#include "agreement.hpp"
#include "coverage.hpp"

namespace opdock::test {
namespace {

const Cases attentions{"attention"};
const Cases fused_attentions{"fused_attention"};

/// The arguments of a call, with two heads in each of two groups unless changed.
struct Attention {
  Attention(int64_t queries, int64_t keys, int64_t size, int64_t value_size,
            Layout layout = Layout::dense, DType dtype = DType::f32)
      : query(Array::random(dtype, {1, 4, queries, size}, layout, {-1, 1})),
        key(Array::random(dtype, {1, 2, keys, size}, layout, {-1, 1})),
        value(Array::random(dtype, {1, 2, keys, value_size}, layout, {-1, 1})) {}

  void check(Manner manner = random_manner()) const {
    check_agreement("attention",
                    {query, key, value, mask, bias, Value(scale), Value(softcap), Value(causal),
                     Value(offset), key_counts},
                    manner);
  }

  void check_fused() const {
    for (const bool nan_to_zero : {false, true}) {
      check_agreement("fused_attention",
                      {query, key, value, mask, bias, Value(0.7),
                       Value(random_choice({1.0, 3.0, 4.0})), Value(nan_to_zero)},
                      random_manner());
    }
  }

  Array query;
  Array key;
  Array value;
  Argument mask = Value();
  Argument bias = Value();
  Argument key_counts = Value();
  double scale = 0;
  double softcap = 0;
  bool causal = false;
  int64_t offset = 0;
};

TEST_CASE("attention is right for any number of queries, keys and elements") {
  for (int64_t count = 0; count <= 35; ++count) {
    Attention(count, 7, 5, 3).check();
    for (const int64_t queries : {1, 9}) {
      Attention(queries, count, 4, 2).check();
      Attention(queries, 3, count, 3 * count + 1).check();
    }
  }
}

TEST_CASE("attention takes any layouts, and masks and biases that broadcast") {
  attentions.for_each([](const std::string& /*op*/, DType dtype) {
    for (const Layout layout : input_layouts) {
      for (const int64_t queries : {2, 19}) {
        Attention call(queries, 18, 17, 9, layout, dtype);
        const Shape shapes[] = {{18}, {queries, 1}, {queries, 18}, {4, 1, 18}, {4, queries, 18}};
        call.mask = Array::random(DType::boolean, random_choice(shapes), layout);
        call.bias = Array::random(dtype, random_choice(shapes), random_choice(input_layouts));
        call.softcap = static_cast<double>(random_integer(0, 2));
        call.check();
      }
    }
  });
  Attention(5, 6, 4, 4).check({.planned = true});
}

TEST_CASE("attention reads only the keys that are counted") {
  for (const double count : {-3, 0, 1, 7, 130, 300, 999}) {
    for (const int64_t queries : {1, 5, 40}) {
      Attention call(queries, 300, 5, 9);
      call.key_counts = Array::of(DType::i64, {1}, {count});
      call.check();
      call.causal = true;
      call.offset = random_integer(-2, 2);
      call.mask = Array::random(DType::boolean, {queries, 300});
      call.check();
    }
  }
}

TEST_CASE("fused attention takes any layouts, and passes on the special values of hidden keys") {
  fused_attentions.for_each([](const std::string& /*op*/, DType dtype) {
    for (const Layout layout : input_layouts) {
      for (const int64_t queries : {2, 19}) {
        const int64_t keys = random_choice({0, 3, 18, 140});
        Attention call(queries, keys, 5, 9, layout, dtype);
        call.mask = Array::random(DType::boolean, {queries, keys}, layout);
        call.bias = Array::random(dtype, {4, 1, keys}, random_choice(input_layouts));
        call.check_fused();
        if (keys == 0) continue;
        std::vector<double> values(2 * keys * 9, 0.5);
        values[0] = std::numeric_limits<double>::infinity();
        values[10] = std::numeric_limits<double>::quiet_NaN();
        call.value = Array::of(dtype, {1, 2, keys, 9}, values);
        call.check_fused();
      }
    }
  });
}

TEST_CASE("causal attention hides the future, across blocks of keys and threads") {
  for (const int64_t offset : {-40, -17, -1, 0, 100, 127, 260, 300}) {
    Attention call(offset == 100 ? 65 : 35, 290, 4, 3);
    call.causal = true;
    call.offset = offset;
    call.scale = 4;
    call.check();
  }
}

TEST_CASE("masks and biases that heads share may differ between samples, or change nothing") {
  constexpr int64_t queries = 131;
  constexpr int64_t keys = 133;
  Attention call(1, 1, 1, 1);
  call.query = Array::random(DType::f32, {2, 2, queries, 2}, Layout::dense, {-1, 1});
  call.key = Array::random(DType::f32, {2, 1, keys, 2}, Layout::padded_rows, {-1, 1});
  call.value = Array::random(DType::f32, {2, 1, keys, 3}, Layout::transposed, {-1, 1});
  for (const int64_t rows : {int64_t{1}, queries}) {
    // Only two elements of each have an effect, one in each sample.
    const int64_t count = rows * keys;
    std::vector<double> bias(2 * count, 0);
    std::vector<double> mask(2 * count, 1);
    bias[count / 2] = bias[2 * count - 1] = 3;
    mask[count - 2] = mask[count + 127] = 0;
    call.bias = Array::of(DType::f32, {2, 1, rows, keys}, bias);
    call.mask = Array::of(DType::boolean, {2, 1, rows, keys}, mask);
    call.check();
  }
}

TEST_CASE("attention treats extreme biases and queries as the reference does") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double lowest = std::numeric_limits<float>::lowest();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  for (const int64_t queries : {3, 12}) {
    for (const int64_t keys : {5, 140}) {
      for (const double special : {-infinity, lowest, infinity, nan}) {
        // The first query has it for every key, the second for all but the last, the third for one.
        std::vector<double> bias(queries * keys, 0);
        std::fill_n(bias.begin(), 2 * keys - 1, special);
        bias[2 * keys + 1] = special;
        Attention call(queries, keys, 1, 3);
        call.bias = Array::of(DType::f32, {queries, keys}, bias);
        call.check();
        call.check_fused();
        if (special == lowest) continue;
        call.query = Array::of(DType::f32, {1}, {special}).viewed({1, 4, queries, 1}, {0, 0, 0, 0});
        call.key = Array::random(DType::f32, {1, 2, keys, 1}, Layout::dense, {0.5, 1});
        call.check();
        call.check_fused();
      }
    }
  }
}

TEST_CASE("the error of attention does not grow with the number of keys") {
  Attention call(1, 1, 1, 1);
  call.key = call.value = Array::of(DType::f32, {1}, {0.9}).viewed({1, 2, 20011, 1}, {0, 0, 0, 0});
  call.check();
}

TEST_CASE("a new output of attention keeps each query's heads together") {
  const Tensor x = Array::random(DType::f32, {2, 3, 5, 4}).on(cpu());
  CHECK(call("attention", {x, x, x}).strides() == Ints{60, 4, 12, 1});
}

}  // namespace
}  // namespace opdock::test
