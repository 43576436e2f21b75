// Enlarges lines of f32 that are dense. The inputs of a vector of outputs then lie close together,
// so one load and a permutation fetch each of their taps.
#pragma once

#include <cstdint>

namespace opdock::cpu {

/// The outputs are taken a vector at a time, and the last vector ends with the last output. For
/// each vector and tap there is a start in the line, and for each lane a place after it and a
/// weight.
struct LineTaps {
  int64_t outputs;
  int64_t width;
  const int64_t* starts;
  const int32_t* places;
  const float* weights;
};

struct LineBlender {
  void (*blend)(float* out, const float* x, const LineTaps& taps);
  int64_t lanes;
};

LineBlender find_line_blender();

}  // namespace opdock::cpu
