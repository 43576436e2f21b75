// The cubic filter of resize and grid_sample.
#pragma once

namespace opdock::cpu {

/// Of an element at the distance `d`, which is not negative.
template <class T>
T cubic_weight(T d, T a) {
  if (d >= 2) return 0;
  return (d - 1) * (d < 1 ? ((a + 2) * d - 1) * d - 1 : a * (d - 2) * (d - 2));
}

}  // namespace opdock::cpu
