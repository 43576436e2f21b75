// Chains of elementwise calls take one launch, and give the bits that the separate kernels do.
#include "support/chains.hpp"

namespace opdock::test {

Device chain_device() { return Device("gpusim:0"); }

namespace {

using Tensors = std::vector<Tensor>;

uint64_t steps_of_chain(const Tensors& inputs, const Chain& chain) {
  return check_chain(inputs, chain).info().step_count;
}

TEST_CASE("a chain rounds each value to its dtype, for whole packs and for their tails") {
  const Chain chain = [](const Tensors& in) -> Tensors {
    const Tensor gate = gelu(in[0] * 0.3 - in[1], GeluApproximation::tanh);
    const Tensor is_inside = logical_and(less(gate, in[1]), logical_not(is_nan(in[0])));
    const Tensor turned = atan2(sin(gate), pow(in[1], in[0]));
    return {where(is_inside, turned, hard_sigmoid(gate, 0.3, 0.4)), is_inside, gate};
  };
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    for (const int64_t length : {1, 8, 2061}) {
      INFO(name_of(dtype), " ", length);
      CHECK(steps_of_chain({chain_input({length}, dtype), chain_input({length}, dtype)}, chain) ==
            1);
    }
  }
}

TEST_CASE("a chain casts the integers that it reads, but computes on none") {
  for (const DType dtype : {DType::u8, DType::i16, DType::i64, DType::boolean}) {
    CHECK(steps_of_chain({chain_input({3, 50}, dtype)}, [](const Tensors& in) {
            return Tensors{cast((1 - cast(in[0], DType::f32)) * -1e4, DType::f16)};
          }) == 1);
  }
  // An f32 could not hold these.
  CHECK(steps_of_chain({chain_input({40})}, [](const Tensors& in) {
          const Tensor large = cast(abs(in[0]) * 1e9, DType::i64) + 1;
          return Tensors{large, cast(in[0], DType::f64) / 3};
        }) == 5);
}

TEST_CASE("a chain takes broadcast and crossed operands, and keeps channels last") {
  const Tensors inputs{chain_input({2, 5, 7, 12}), chain_input({12, 1, 1}), chain_input({7, 5})};
  CHECK(steps_of_chain(inputs, [](const Tensors& in) {
          const Tensor image = permute(in[0], {0, 3, 1, 2});
          return Tensors{permute(relu(image * in[1] - transpose(in[2])), {0, 2, 3, 1})};
        }) == 1);
}

TEST_CASE("a chain with many live values takes smaller blocks, and a long one is cut") {
  CHECK(steps_of_chain({chain_input({2500})}, [](const Tensors& in) {
          Tensors terms{exp(in[0])};
          while (terms.size() < 40) terms.push_back(sqrt(terms.back()));
          Tensor result = in[0];
          for (; !terms.empty(); terms.pop_back()) result = terms.back() - result;
          return Tensors{result};
        }) == 2);
}

/// A chain adds a norm's squares otherwise than the kernel, so its results may differ by a
/// rounding.
uint64_t steps_with_norm(const char* device, const Tensors& inputs, const Chain& chain) {
  Recorder recorder;
  Tensors placeholders;
  for (const Tensor& input : inputs)
    placeholders.push_back(recorder.input("", input.shape(), input.dtype()));
  const Tensors outputs = chain(placeholders);
  const Plan plan = recorder.prepare(outputs, {Device(device), 1, Fallback::error});
  const Tensors actual = plan.run(inputs);
  const Tensors expected =
      recorder.prepare(outputs, {.device = Device("reference"), .rewrites = false}).run(inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const double tolerance = outputs[i].dtype() == DType::f16 ? 0x1p-9 : 0x1p-21;
    CHECK(Numbers(actual[i]).is_within(tolerance, Numbers(expected[i])));
  }
  return plan.info().step_count;
}

TEST_CASE("a chain takes in a norm of short rows, with its residual, casts and gain") {
  const Chain widened = [](const Tensors& in) -> Tensors {
    const Tensor sum = in[0] + cast(in[1], DType::f32);
    return {in[2] * cast(rms_norm(sum), DType::f16), sum};
  };
  for (const char* device : {"gpusim:0", "gpusim:1"}) {
    for (const int64_t length : {8, 24, 576, 2048, 12, 2056}) {
      INFO(device, " ", length);
      const Tensors inputs{chain_input({3, length}), chain_input({3, length}, DType::f16),
                           chain_input({length}, DType::f16)};
      Tensors finite;
      for (const Tensor& input : inputs) finite.push_back(where(less(abs(input), 9), input, 1));
      const uint64_t steps = length % 8 == 0 && length <= 2048 ? 1 : 3;
      CHECK(steps_with_norm(device, finite, widened) == steps);
      CHECK(steps_with_norm(device, inputs, widened) == steps);
    }
  }
}

TEST_CASE("a norm in a chain takes a weight, any layout, and squares beyond the range of f32") {
  const Tensor sizes = tensor({1e30F, 1.0F, 1e-30F}, {3, 1, 1}, chain_device());
  const Tensor x = chain_input({3, 16, 50}) * sizes;
  for (const Tensor& weight : {chain_input({16}), chain_input({1})}) {
    CHECK(steps_with_norm("gpusim:0", {x, weight}, [](const Tensors& in) {
            return Tensors{transpose(abs(rms_norm(transpose(in[0], 1, 2), in[1], -1, 0)), 1, 2)};
          }) == 1);
  }
  // Over two axes it keeps its kernel.
  CHECK(steps_with_norm("gpusim:0", {chain_input({2, 3, 8})}, [](const Tensors& in) {
          return Tensors{abs(rms_norm(in[0], {}, 1))};
        }) == 2);
}

TEST_CASE("batch_norm with constant statistics is one launch") {
  const Tensor ones = full({6}, 1.5, DType::f16, chain_device());
  Recorder recorder;
  const Tensor y = batch_norm(recorder.input("x", {2, 6, 9}, DType::f16), ones, ones, ones, ones);
  CHECK(recorder.prepare({y}, {chain_device()}).info().step_count == 1);
}

}  // namespace
}  // namespace opdock::test
