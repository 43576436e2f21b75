// One run of a model, stage by stage. See Note [Stages].
#pragma once

#include <functional>
#include <span>

#include "running/stage_cache.hpp"

namespace opdock::onnx {

/// Sees each plan before it runs. `is_whole` says that the model is this one plan.
using PlanVisitor = std::function<void(const Plan&, List<od_tensor*> inputs, bool is_whole)>;

/// What all procedures of one run share.
struct RunContext {
  const PlanOptions& options;
  StageCache& stages;
  /// It may be empty.
  const PlanVisitor& visit;
};

/// `inputs` are in the graph's order; an absent one has its default, and integers on the host
/// may change from run to run within one plan. `outputs` are treated as by
/// od_plan_run.
void run_model(const Procedure& procedure, const RunContext& context, std::vector<NodeValue> inputs,
               std::span<od_tensor*> outputs);
/// The same. The first outputs may be given, and the others are made.
std::vector<Tensor> run_model(const Procedure& procedure, const RunContext& context,
                              std::vector<NodeValue> inputs, std::vector<Tensor> outputs);
/// The same for a model whose outputs may be containers. All are made.
std::vector<NodeValue> run_model_for_values(const Procedure& procedure, const RunContext& context,
                                            std::vector<NodeValue> inputs);

/// The plan, if that is the whole model. Else the error says where the data has to be seen.
Plan only_plan(const Procedure& procedure, const RunContext& context,
               const std::vector<Tensor>& inputs);

}  // namespace opdock::onnx
