// The body of a Loop, a Scan or a SequenceMap, as those operators drive it.
#pragma once

#include <opdock/cpp/plan.hpp>

#include "operators/node_call.hpp"

namespace opdock::onnx {

/// It lives for all rounds of a loop, and keeps what one round has prepared for the next.
class LoopBody {
 public:
  LoopBody() = default;
  LoopBody(const LoopBody&) = delete;
  LoopBody& operator=(const LoopBody&) = delete;
  virtual ~LoopBody() = default;

  /// Those of the model.
  virtual const PlanOptions& options() const = 0;
  /// The caller sets each input before each round.
  virtual NodeValue& input(size_t index) = 0;
  /// Runs one round. `destinations` are empty, or have a tensor or an absent one for each output.
  /// The body writes an output there if it can, and `output` is then that very tensor.
  virtual void run(List<Tensor> destinations) = 0;
  /// Valid until an input is set.
  virtual const NodeValue& output(size_t index) const = 0;
};

/// Throws unless the graph in that attribute has so many inputs, besides captures, and outputs.
void check_nested_graph(const Attributes& attributes, std::string_view name, size_t inputs,
                        size_t outputs);

/// The value in the form that suits many rounds: small integers on the host, and any other tensor
/// where a plan reads it without a copy.
NodeValue as_loop_input(NodeValue value, const PlanOptions& options);

/// An eager copy within the model's device, under the model's threads and fallback policy.
void copy_on_device(const Tensor& target, const Tensor& source, const PlanOptions& options);

}  // namespace opdock::onnx
