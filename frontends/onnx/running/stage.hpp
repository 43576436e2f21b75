// Note [Stages]
// A plan has fixed shapes and no branches. So a procedure is traced in stages, each of which goes
// on until the data has to be seen: for a shape, for an argument that must be known, for control
// flow, for a fresh random key, or to look into a container. Most models are one stage.
//
// Between stages, each live value is either a constant, which the next stage builds in, or a
// variable, which the executor holds for one run. A stage is cached under a key: the stage before
// it, and the dtypes and shapes of the variables that do not follow from that one.
#pragma once

#include <memory>
#include <opdock/cpp/plan.hpp>
#include <optional>
#include <vector>

#include "running/host_prologue.hpp"

namespace opdock::onnx {

using StageKey = std::vector<int64_t>;
/// Sorted by value.
using Constants = std::vector<std::pair<ValueId, NodeValue>>;

/// Where one input of a stage's plan comes from.
struct StageInput {
  /// An axis along which a window moves.
  struct WindowAxis {
    size_t axis;
    Register first;
    int64_t step;
  };

  /// The tensor of a variable, or else the integers in a register.
  ValueId variable = no_value;
  Register integers = no_register;
  /// Unless these are empty, the plan gets only a window of the variable, as a view.
  std::vector<int64_t> window_shape{};
  std::vector<WindowAxis> window_axes{};
};

struct Stage {
  enum class End : uint8_t {
    /// The procedure is complete. A model's plan then gives its outputs, in their order.
    done,
    /// The instruction before `stop` has outputs whose shapes depend on the data.
    data_dependent_shape,
    /// The instruction at `stop` must know the elements of `wanted`.
    known_values,
    /// The instruction at `stop` is one that the executor runs: control flow, a random key, or a
    /// node on a container that the tracer cannot see into.
    executor_instruction,
  };

  /// An output of a loop's body that the plan computes, and so can write to a given place.
  struct DirectOutput {
    size_t output;
    size_t result;
    DType dtype;
    std::vector<int64_t> shape;
  };

  /// A sequence whose tensors the plan gives, one after another.
  struct SequenceResult {
    ValueId value;
    size_t length;
  };

  /// Where one of a model's outputs comes from.
  struct ModelOutput {
    enum class Source : uint8_t { plan, plan_sequence, variable, empty_optional };
    Source source = Source::plan;
    size_t length = 1;
    ValueId variable = no_value;
  };

  StageKey key;
  /// Never used twice, so that it can stand in a key for all that led here.
  int64_t serial = 0;

  HostPrologue prologue;
  /// Empty if there is nothing to compute.
  std::optional<Plan> plan;
  std::vector<StageInput> inputs;
  /// The variables that the plan's outputs become.
  std::vector<ValueId> results;
  /// Those that its further outputs become.
  std::vector<SequenceResult> sequence_results;
  /// For a model's last stage, which has none of those.
  std::vector<ModelOutput> model_outputs;
  std::vector<DirectOutput> direct_outputs;
  /// The variables that get the content of a register, and those that get that of another variable.
  std::vector<std::pair<ValueId, Register>> host_results;
  std::vector<std::pair<ValueId, ValueId>> aliases;
  /// The variables that nothing reads after this stage, and those that something does.
  std::vector<ValueId> dead;
  std::vector<ValueId> live;

  End end = End::done;
  size_t stop = 0;
  std::vector<ValueId> wanted;
  /// The values that are not as they were folded at load, and the live constants among them.
  ValueSet changed;
  Constants constants;
};

using StageRef = std::shared_ptr<const Stage>;

}  // namespace opdock::onnx
