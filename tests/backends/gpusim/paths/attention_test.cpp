// Attention, for prompts and for single tokens.
#include "check.hpp"

namespace opdock::test {
namespace {

/// Queries, keys and values for two samples, with two groups of three heads.
std::vector<Argument> heads(DType dtype, int64_t queries, int64_t keys, int64_t size,
                            int64_t value_size, Layout layout = Layout::dense) {
  return {Array::random(dtype, {2, 6, queries, size}, layout),
          unit_values(dtype, {2, 2, keys, size}, layout),
          unit_values(dtype, {2, 2, keys, value_size}, layout)};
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

}  // namespace
}  // namespace opdock::test
