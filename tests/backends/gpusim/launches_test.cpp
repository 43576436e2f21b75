// How many launches the layers of common models take, once their products are merged.
#include <opdock/opdock.hpp>

#include "support/array.hpp"
#include "support/checks.hpp"

namespace opdock::test {
namespace {

constexpr int64_t tokens = 8;
constexpr int64_t head_count = 2;
constexpr int64_t features = 64;

Device simulator() { return Device("gpusim:0"); }

Tensor parameter(const Shape& shape, DType dtype = DType::f32, Range range = {-0.25, 0.25}) {
  return Array::random(dtype, shape, Layout::dense, range).on(simulator());
}

Tensor linear(const Tensor& x, int64_t columns) {
  return matmul(x, parameter({x.shape().back(), columns})) + parameter({columns});
}

/// The steps of the plan, whose results must be those of the calls as they were recorded.
uint64_t launches_of(const std::function<Tensor(const Tensor&)>& model, const Shape& shape) {
  Recorder recorder;
  const Tensor y = model(recorder.input("x", shape, DType::f32));
  const Plan plan = recorder.prepare({y}, {simulator(), 1, Fallback::error});
  const Plan recorded = recorder.prepare({y}, {.device = simulator(), .rewrites = false});
  const Tensor x = parameter(shape, DType::f32, {-2, 2});
  const Tensor expected = recorded.run({x})[0];
  CHECK(max(abs(plan.run({x})[0] - expected)).item<float>() <=
        1e-5 * max(abs(expected)).item<float>());
  return plan.info().step_count;
}

Tensor split_heads(const Tensor& x) {
  return permute(reshape(x, {1, tokens, head_count, features / head_count}), {0, 2, 1, 3});
}

Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value) {
  const Tensor scores = matmul(split_heads(query), transpose(split_heads(key), 2, 3)) / 5.5 +
                        parameter({1, 1, 1, tokens});
  const Tensor mixed = matmul(softmax(scores, -1), split_heads(value));
  return reshape(permute(mixed, {0, 2, 1, 3}), {1, tokens, features});
}

/// As in BERT.
Tensor encoder_layer(const Tensor& x) {
  const auto normalized = [](const Tensor& y) {
    return layer_norm(y, parameter({features}), parameter({features}));
  };
  const Tensor query = linear(x, features);
  const Tensor key = linear(x, features);
  const Tensor value = linear(x, features);
  const Tensor attended = normalized(linear(attend(query, key, value), features) + x);
  return normalized(linear(gelu(linear(attended, 2 * features)), features) + attended);
}

TEST_CASE("an encoder's layer takes six launches beside those of its attention") {
  const Shape shape{1, tokens, features};
  // The product after it shows whether its result has to be copied.
  const uint64_t of_attention =
      launches_of([](const Tensor& x) { return linear(attend(x, x, x), features); }, shape) - 1;
  const uint64_t of_layer = 6 + of_attention;
  CHECK(launches_of(encoder_layer, shape) == of_layer);
  CHECK(launches_of([](const Tensor& x) { return encoder_layer(encoder_layer(x)); }, shape) ==
        2 * of_layer);
}

TEST_CASE("a gated layer is one product and one chain, whatever its activation") {
  const std::function<Tensor(const Tensor&)> activations[] = {
      [](const Tensor& x) { return silu(x); }, [](const Tensor& x) { return minimum(relu(x), 6); },
      [](const Tensor& x) { return gelu(x, GeluApproximation::tanh); }};
  for (const auto& activate : activations) {
    const auto gated = [&](const Tensor& x) { return activate(linear(x, 24)) * linear(x, 24); };
    CHECK(launches_of(gated, {3, 200}) == 2);
    const auto bare = [&](const Tensor& x) {
      return activate(matmul(x, parameter({200, 24}))) * matmul(x, parameter({200, 24}));
    };
    CHECK(launches_of(bare, {3, 200}) == 2);
  }
}

TEST_CASE("quantized products of one input are merged as they are stored") {
  const auto product = [](const Tensor& x, int64_t columns) {
    return block_matmul(x, parameter({columns, 2, 16}, DType::u8, {0, 255}),
                        parameter({columns, 2}), parameter({columns, 2}, DType::u8, {0, 15}));
  };
  const auto one = [&](const Tensor& x) { return exp(product(x, 9) / 64); };
  const auto two = [&](const Tensor& x) { return product(x, 8) / 64 * product(x, 1); };
  CHECK(launches_of(two, {2, 64}) == launches_of(one, {2, 64}));
}

TEST_CASE(
    "products stay apart if their inputs, their kinds of bias or their weights' kinds differ") {
  const std::function<Tensor(const Tensor&)> others[] = {
      [](const Tensor& x) { return linear(transpose(x), 16); },
      [](const Tensor& x) { return matmul(x, parameter({16, 16})); },
      [](const Tensor& x) { return matmul(x, parameter({16, 16})) + parameter({1}); },
      [](const Tensor& x) { return matmul(x, x) + parameter({16}); },
      [](const Tensor& x) { return linear(x, 16) + x; }};
  for (const auto& other : others)
    CHECK(launches_of([&](const Tensor& x) { return linear(x, 16) * other(x); }, {16, 16}) == 3);
}

}  // namespace
}  // namespace opdock::test
