// Attention reaches the stand-in for a library, which is wrong for huge scores. This needs
// OPDOCK_FAST_PATHS=always.
#include <cstring>
#include <opdock/opdock.hpp>

#include "library_check.hpp"

namespace opdock::test {
namespace {

constexpr int64_t positions = 19;
constexpr int64_t head_size = 16;

/// Of 2 samples, with the heads of a position side by side.
Array random_heads(DType dtype, int64_t heads) {
  const int64_t width = heads * head_size;
  return Array::random(dtype, {2, positions, width}, Layout::dense, {-1, 1})
      .viewed({2, heads, positions, head_size}, {positions * width, head_size, width, 1});
}

/// Sets the last element of the last head, at `position`.
void plant(Array& heads, int64_t position, float number) {
  const std::vector<size_t> places = heads.places();
  const size_t place = places[places.size() - 1 - (positions - 1 - position) * head_size];
  const uint16_t bits = heads.dtype == DType::f16 ? Float16(number).bits : BFloat16(number).bits;
  std::memcpy(&heads.bytes[place], &bits, sizeof(bits));
}

struct Prompt {
  explicit Prompt(DType dtype)
      : query(random_heads(dtype, 4)), key(random_heads(dtype, 2)), value(random_heads(dtype, 2)) {}

  std::vector<Argument> causal() const {
    return {query, key, value, Value(), Value(), Value(0.25), Value(0.0), Value(true)};
  }

  Array query;
  Array key;
  Array value;
};

}  // namespace

TEST_CASE("scores that are too large for a library are computed again") {
  for (const char* device : {"gpusim:0", "gpusim:1"}) {
    // The last query has two huge scores, of which the larger must get all the weight.
    for (const auto& [dtype, query, key] :
         {std::tuple(DType::f16, 0x1p15F, 0x1p15F), std::tuple(DType::bf16, 0x1p40F, 0x1p9F),
          std::tuple(DType::bf16, -1.0F, -0x1p40F)}) {
      Prompt prompt(dtype);
      plant(prompt.query, positions - 1, query);
      plant(prompt.key, positions - 2, key / 2);
      plant(prompt.key, positions - 1, key);
      CHECK(checked_on(device, "attention", prompt.causal()) == "");
    }
  }
}

TEST_CASE("a query that is not finite gives a row of NaN, whatever a library makes of it") {
  for (const float number : {-INFINITY, INFINITY, NAN}) {
    Prompt prompt(DType::f16);
    plant(prompt.query, 0, number);
    CHECK(checked_on("gpusim:0", "attention", prompt.causal()) == "");
  }
}

TEST_CASE("a library's result stands up to the bound, and each run of a plan decides anew") {
  const Device device("gpusim:0");
  const Shape shape{1, 1, positions, head_size};
  const auto filled = [&](double first, double others) {
    std::vector<double> numbers(positions * head_size, others);
    numbers[0] = first;
    return Array::of(DType::f16, shape, numbers).on(device);
  };
  // With a scale of 1/4, these queries and keys score 2^22.
  constexpr double bound = 1024;
  const Tensor query = filled(bound, bound);
  const Tensor value = Array::random(DType::f16, shape).on(device);
  Recorder recorder;
  const Plan plan = recorder.prepare(
      {attention(query, recorder.input("key", shape, DType::f16), value, {}, {}, 0.25)}, {device});

  // The stand-in's cap, which levels these scores, shows whose result it is.
  for (const double first : {bound - 1, bound + 1, bound - 1, bound + 1, bound - 1}) {
    const Tensor key = filled(first, bound);
    const Numbers capped(attention(query, key, value, {}, {}, 0.25, 0x1p20));
    const Numbers exact(
        attention(query.to(reference()), key.to(reference()), value.to(reference()), {}, {}, 0.25));
    REQUIRE(!capped.is_within(0.01, exact));
    CHECK(Numbers(plan.run({key})[0]) == (first > bound ? exact : capped));
  }
}

}  // namespace opdock::test
