// Records a formula, and compares its rewritten plan with the plan as it was recorded.
#pragma once

#include <functional>
#include <opdock/opdock.hpp>
#include <string>
#include <vector>

namespace opdock::test {

/// A recording, with values for its inputs.
class Scene {
 public:
  /// Between -2 and 2.
  static Tensor constant(Ints shape, DType dtype = DType::f32);
  Tensor input(Ints shape, DType dtype = DType::f32) { return input(constant(shape, dtype)); }
  Tensor input(const Tensor& value);

  /// The operators that the rewritten plan applies to its inputs, such as "matmul add". Checks that
  /// its results are those of the recorded plan.
  std::string rewritten(const std::vector<Tensor>& outputs, const char* device = "reference");

  Recorder recorder;
  std::vector<Tensor> values;
};

using Formula = std::function<Tensor(Scene&)>;

/// The formula becomes `operators`. But when any value within it is an output too, the rest of the
/// formula still reads that value.
void check_fuses(const Formula& formula, const std::string& operators);
/// No call of the formula changes.
void check_stays(const Formula& formula, const char* device = "reference");

}  // namespace opdock::test
