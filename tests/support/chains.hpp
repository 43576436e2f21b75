// Checks that a plan with chains gives the bits that its separate steps do.
#pragma once

#include <opdock/opdock.hpp>
#include <random>

#include "support/checks.hpp"

namespace opdock::test {

/// The program that includes this defines it.
Device chain_device();

using Chain = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// Of both signs, with a NaN and an infinity now and then.
inline Tensor chain_input(Ints shape, DType dtype = DType::f32) {
  static std::mt19937 engine(static_cast<unsigned>(element_count(shape)));
  std::vector<float> values(static_cast<size_t>(element_count(shape)));
  for (float& value : values) {
    const auto draw = static_cast<int>(engine() % 8000);
    value = draw < 20 ? NAN : draw < 40 ? INFINITY : static_cast<float>(draw - 4000) / 997;
  }
  return cast(tensor(values, shape, chain_device()), dtype);
}

/// Every NaN is made the same one, since which operand's payload survives is left open.
inline std::vector<std::byte> bits_of(const Tensor& result) {
  const Tensor plain = is_float(result.dtype()) ? where(is_nan(result), 12288, result) : result;
  std::vector<std::byte> bytes(plain.byte_count());
  plain.read(bytes);
  return bytes;
}

/// Gives the fused plan.
inline Plan check_chain(const std::vector<Tensor>& inputs, const Chain& chain,
                        uint32_t threads = 1) {
  Recorder recorder;
  std::vector<Tensor> placeholders;
  placeholders.reserve(inputs.size());
  for (const Tensor& input : inputs)
    placeholders.push_back(recorder.input("", input.shape(), input.dtype()));
  const std::vector<Tensor> outputs = chain(placeholders);
  Plan fused = recorder.prepare(outputs, {chain_device(), threads, Fallback::error});
  const Plan separate = recorder.prepare(outputs, {.device = chain_device(), .rewrites = false});
  CHECK(separate.explain().text().find("in region") == std::string::npos);
  const std::vector<Tensor> expected = separate.run(inputs);
  const std::vector<Tensor> actual = fused.run(inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    const bool is_same = bits_of(actual[i]) == bits_of(expected[i]);
    CHECK_MESSAGE(is_same, "output ", i, " of\n", fused.explain().text());
  }
  return fused;
}

}  // namespace opdock::test
