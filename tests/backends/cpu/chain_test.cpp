// Chains of elementwise calls run as one step, and give the bits that the separate steps do.
#include "support/chains.hpp"

using namespace opdock;
using namespace opdock::test;

Device opdock::test::chain_device() { return Device("cpu"); }

TEST_CASE("a chain is one step in every float dtype, for any length and on two threads") {
  const Chain chain = [](const std::vector<Tensor>& in) -> std::vector<Tensor> {
    const Tensor y = tanh(in[0] * in[1] + 0.1);
    return {where(less(y, in[1]), y * y, hard_sigmoid(y, 0.3, 0.4)) - leaky_relu(in[0], 0.25), y};
  };
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16, DType::f64}) {
    for (const int64_t length : {1, 7, 64, 1025, 40001}) {
      INFO(name_of(dtype), " ", length);
      const std::vector inputs{chain_input({length}, dtype), chain_input({length}, dtype)};
      CHECK(check_chain(inputs, chain, 2).info().step_count == 1);
    }
  }
}

TEST_CASE("neighbouring steps that share a loop, or nearly could, give the same bits") {
  const Chain chains[] = {
      [](const auto& in) { return std::vector{minimum(maximum(in[0], in[1]), in[2])}; },
      [](const auto& in) { return std::vector{(in[0] - in[1] - in[2]) * in[0] + in[1]}; },
      [](const auto& in) { return std::vector{in[2] - (in[0] - in[1] + in[2])}; },
      [](const auto& in) { return std::vector{in[2] - (in[0] - in[1])}; },
      [](const auto& in) { return std::vector{in[0] / (abs(in[0]) + 1)}; },
      [](const auto& in) { return std::vector{in[1] / (abs(in[0]) + 1)}; },
      [](const auto& in) { return std::vector{where(greater(in[0], in[1]), in[0], in[2])}; },
      [](const auto& in) { return std::vector{where(greater(in[0], in[1]), in[1], in[2])}; },
      [](const auto& in) { return std::vector{equal(abs(in[0]), in[1])}; },
      [](const auto& in) {
        const Tensor product = in[0] * in[1];
        return std::vector{product + product};
      },
      [](const auto& in) {
        const Tensor product = in[0] * in[1];
        return std::vector{product + in[2], product};
      },
  };
  for (const DType dtype : {DType::f32, DType::f16, DType::i8, DType::u8}) {
    for (const int64_t length : {3, 1061}) {
      const Tensor x = chain_input({length + 2}, dtype);
      const std::vector inputs{copy(slice(x, 0, 0, length)), copy(slice(x, 0, 1, length + 1)),
                               copy(slice(x, 0, 2))};
      INFO(name_of(dtype), " ", length);
      for (const Chain& chain : std::span(chains).first(is_float(dtype) ? std::size(chains) : 1))
        CHECK(check_chain(inputs, chain).info().step_count == 1);
    }
  }
}

TEST_CASE("a chain takes casts, promotion and comparisons") {
  const Plan plan = check_chain(
      {chain_input({3, 500}), chain_input({3, 500}, DType::i8), chain_input({3, 500}, DType::f16)},
      [](const std::vector<Tensor>& in) -> std::vector<Tensor> {
        const Tensor wide = cast(in[0] * in[1], DType::i64) + in[1];
        const Tensor is_above = greater(wide, in[2]);
        return {cast(wide, DType::bf16) * is_above, is_above, cast(wide * 0.37, DType::f16)};
      });
  CHECK(plan.info().step_count == 1);
}

TEST_CASE("an intermediate of a chain reaches a step outside it, whose result comes back") {
  const Plan plan = check_chain({chain_input({9, 300})}, [](const std::vector<Tensor>& in) {
    const Tensor y = abs(in[0]) + 1;
    return std::vector{sqrt(y / max(y, {1}, true))};
  });
  CHECK(plan.info().step_count == 3);
}

TEST_CASE("a small operand of a chain is computed at its own size") {
  const Plan plan = check_chain(
      {chain_input({40, 70}), chain_input({70}), chain_input({40, 1}, DType::i32)},
      [](const std::vector<Tensor>& in) { return std::vector{abs(in[0] * exp(-in[1]) + in[2])}; });
  CHECK(plan.info().step_count == 3);
  const std::string text = plan.explain().text();
  CHECK(text.find("f32[70] -> f32[70]") != std::string::npos);
  CHECK(text.find("i32[40, 1] -> f32[40, 1]") != std::string::npos);

  const Plan expanded = check_chain({chain_input({40, 70}), chain_input({70}, DType::i32)},
                                    [](const std::vector<Tensor>& in) {
                                      return std::vector{abs(in[0] * expand(in[1], {40, 70})) + 1};
                                    });
  CHECK(expanded.explain().text().find("i32[1, 70] -> f32[1, 70]") != std::string::npos);
}

TEST_CASE("a chain keeps channels-last data so") {
  const Plan plan = check_chain(
      {chain_input({2, 9, 11, 24}), chain_input({24, 1, 1})}, [](const std::vector<Tensor>& in) {
        return std::vector{permute(abs(permute(in[0], {0, 3, 1, 2}) * in[1]), {0, 2, 3, 1})};
      });
  CHECK(plan.info().step_count == 1);
}

TEST_CASE("a chain reads and writes operands that lie across each other") {
  const Plan plan =
      check_chain({chain_input({70, 45}, DType::f16), chain_input({45, 141})},
                  [](const std::vector<Tensor>& in) {
                    return std::vector{abs(slice(in[1], 1, 1, 141, 2) - transpose(in[0])) * 3};
                  });
  CHECK(plan.info().step_count == 1);
}

TEST_CASE("a chain whose operands have too many layouts runs as separate steps") {
  const Plan plan = check_chain({chain_input({2, 2, 2, 2})}, [](const std::vector<Tensor>& in) {
    Tensor total = in[0];
    for (std::vector<int64_t> order{0, 1, 2, 3}; std::ranges::next_permutation(order).found;)
      total = total + permute(in[0], order);
    return std::vector{total};
  });
  CHECK(plan.explain().text().find("region: its operands have over") != std::string::npos);
}

TEST_CASE("a long chain with many live values is cut into a few steps") {
  const Plan plan = check_chain({chain_input({3000})}, [](const std::vector<Tensor>& in) {
    std::vector<Tensor> terms;
    terms.reserve(100);
    for (int i = 0; i < 100; ++i) terms.push_back(i == 0 ? abs(in[0]) : terms.back() * 0.99);
    Tensor total = in[0];
    for (const Tensor& term : terms) total = term - total;
    return std::vector{total};
  });
  CHECK(plan.info().step_count == 4);
}

namespace {

/// Whole numbers, whose sums are exact in any order.
Tensor whole_input(Ints shape) {
  const Tensor places = iota(element_count(shape), DType::i64, chain_device());
  return reshape(cast(trunc_mod(places * places, 19) - 9, DType::f32), shape);
}

}  // namespace

TEST_CASE("a large sum or mean ends the chain that makes its terms") {
  const std::vector inputs{whole_input({20, 70, 50}), whole_input({70, 1})};
  for (const std::vector<int64_t>& axes :
       std::vector<std::vector<int64_t>>{{0}, {1}, {2}, {0, 2}, {0, 1, 2}}) {
    for (const uint32_t threads : {1U, 3U}) {
      const auto steps_of = [&](const Chain& chain) {
        const Plan plan = check_chain(inputs, chain, threads);
        CHECK(plan.info().arena_bytes < inputs[0].byte_count() / 2);
        return plan.info().step_count;
      };
      CHECK(steps_of([&](const auto& in) { return std::vector{sum(abs(in[0]), axes)}; }) == 1);
      CHECK(steps_of([&](const auto& in) {
              return std::vector{mean(transpose(in[0], 0, 2) * in[1] + 1, axes, true)};
            }) == 1);
    }
  }
}

TEST_CASE("chains that differ only in the axis of their sums share no kernel") {
  const Plan plan = check_chain({whole_input({300, 300})}, [](const std::vector<Tensor>& in) {
    const Tensor shifted = concat({slice(in[0], 0, 1), slice(in[0], 0, 0, 1)}, 0);
    return std::vector{sum(abs(in[0]), {0}), sum(abs(shifted), {1})};
  });
  CHECK(plan.explain().text().find("in region 2") != std::string::npos);
}

TEST_CASE("a sum stays out of a chain whose values have other readers") {
  const Plan plan = check_chain({whole_input({300, 300})}, [](const std::vector<Tensor>& in) {
    const Tensor y = abs(in[0]) + 1;
    return std::vector{y, sum(y * y, {1})};
  });
  CHECK(plan.info().step_count == 2);
}

TEST_CASE("the sum of a chain is found though a partial sum overflows, and passes infinity on") {
  std::vector<float> values(1 << 16);
  std::fill_n(values.begin(), 100, 0x1p127F);
  std::fill_n(values.begin() + 100, 99, -0x1p127F);
  values.back() = INFINITY;
  const Tensor x = tensor(values, {2, 1 << 15}, chain_device());
  const Plan plan = check_chain({x}, [](const auto& in) { return std::vector{sum(-in[0], {1})}; });
  CHECK(plan.info().step_count == 1);
  CHECK(plan.run({x})[0].values<float>() == std::vector{-0x1p127F, -INFINITY});
}
