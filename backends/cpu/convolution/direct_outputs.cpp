#include "convolution/direct_outputs.hpp"

#include <algorithm>

namespace opdock::cpu::winograd {

void DirectOutputs::add(const ProductRow& output, const float* const* corner) {
  outputs_[count_] = output;
  for (int tap = 0; tap < taps; ++tap)
    windows_[count_][tap] = corner[tap / 3 * input_side + tap % 3];
  if (++count_ == capacity) flush();
}

void DirectOutputs::flush() {
  if (count_ == 0) return;
  constexpr int64_t pass_terms = 256;
  for (int tap = 0; tap < taps; ++tap) {
    // A pixel lies in the input or in the zeros that stand for padding, so distances are taken
    // between addresses.
    const float* const first = windows_[0][tap];
    for (int i = 0; i < count_; ++i) {
      outputs_[i].a =
          reinterpret_cast<intptr_t>(windows_[i][tap]) - reinterpret_cast<intptr_t>(first);
    }
    for (int64_t channel = 0; channel < channels_; channel += pass_terms) {
      const Run run{0, tap * channels_ + channel};
      ProductStrip pass = strip_;
      pass.a = reinterpret_cast<const std::byte*>(first + channel);
      pass.runs = &run;
      pass.runs_end = &run + 1;
      pass.run_length = std::min(pass_terms, channels_ - channel);
      pass.epilogue.accumulates = run.term != 0;
      if (run.term + pass.run_length != taps * channels_) pass.epilogue.keep_sums_only();
      loops_.multiply(pass, outputs_.data(), count_);
    }
  }
  count_ = 0;
}

}  // namespace opdock::cpu::winograd
