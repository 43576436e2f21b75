// The simulated hardware.
#pragma once

#include <array>
#include <opdock/sdk/loop_nest.hpp>

namespace sample {

using Function = double (*)(double a, double b);

/// For each place of `outer`: maps the inputs at each place of `inner`, and folds the results.
/// Operand 0 is the output; 1 and 2 are the inputs.
struct Instruction {
  Function map;
  Function fold;
  opdock::sdk::LoopNest outer;
  opdock::sdk::LoopNest inner;
  std::array<uint32_t, 3> tensors;
  opdock::DType input_dtype;
  opdock::DType output_dtype;
  /// Where the inputs start in their tensors, in bytes.
  uint64_t offset = 0;

  void execute(const std::vector<std::byte*>& addresses) const {
    const std::byte* a = addresses[tensors[1]] + offset;
    const std::byte* b = addresses[tensors[2]] + offset;
    const int64_t count = outer.size();
    const int64_t terms = inner.size();
    for (int64_t i = 0; i < count; ++i) {
      const opdock::sdk::Offsets at = outer.at(i);
      double result = 0;
      for (int64_t k = 0; k < terms; ++k) {
        const opdock::sdk::Offsets further = inner.at(k);
        const double term = map(load(a + at[1] + further[1]), load(b + at[2] + further[2]));
        result = k == 0 ? term : fold(result, term);
      }
      store(static_cast<float>(result), addresses[tensors[0]] + at[0]);
    }
  }

 private:
  float load(const std::byte* place) const {
    if (input_dtype == opdock::DType::f32) return *reinterpret_cast<const float*>(place);
    return static_cast<float>(*reinterpret_cast<const opdock::Float16*>(place));
  }

  void store(float value, std::byte* place) const {
    if (output_dtype == opdock::DType::f32) {
      *reinterpret_cast<float*>(place) = value;
    } else {
      *reinterpret_cast<opdock::Float16*>(place) = opdock::Float16(value);
    }
  }
};

}  // namespace sample
