#include "conform/suites/signatures.hpp"

#include "files/path.hpp"
#include "inputs/inputs.hpp"
#include "inputs/made_up_inputs.hpp"

namespace opdock::conform {
namespace {

/// Absent if a size depends on the data.
std::optional<GivenCall> without_values(const od_recorded_call& call, const schema::Operator& op) {
  GivenCall given{.attributes = std::vector<schema::Attribute>(op.args.size())};
  for (size_t i = 0; i < op.args.size(); ++i) {
    const od_value value = i < call.arg_count ? call.args[i] : od_value{};
    const schema::Argument& arg = op.args[i];
    if (!arg.is_tensor()) {
      given.attributes[i] = value.kind == OD_VALUE_NONE ? arg.default_value : schema::unbox(value);
      continue;
    }
    if (value.kind == OD_VALUE_NONE) continue;
    // A number stands for a constant of rank 0.
    if (value.kind != OD_VALUE_TENSOR && value.kind != OD_VALUE_TENSORS) {
      given.inputs.push_back({i, {}, true});
      continue;
    }
    for (od_tensor* handle : value.kind == OD_VALUE_TENSOR
                                 ? std::span(&value.as.tensor, 1)
                                 : std::span(value.as.tensors, value.count)) {
      const Tensor tensor = Tensor::share(handle);
      if (std::ranges::count(tensor.shape(), OD_DYNAMIC) != 0) return std::nullopt;
      given.inputs.push_back({i, tensor.shape().to_vector(), !tensor.is_placeholder()});
    }
  }
  return given;
}

}  // namespace

std::vector<ModelCall> calls_of(const Subject& subject, const ModelSetup& setup) {
  const Model model(tools::Path(setup.file),
                    {.device = subject.device, .fallback = Fallback::allow});
  NamedValues inputs = tools::read_inputs(model, setup.inputs, nullptr);
  tools::make_up_inputs(model, setup.shapes, inputs, nullptr);
  std::vector<ModelCall> calls;
  for (const Model::Stage& stage : model.stages_of_values(inputs)) {
    const Explanation routes = stage.plan.explain();
    const od_recorded_call* const* next = stage.plan.info().calls;
    for (size_t i = 0; i < routes.size(); ++i) {
      if (routes[i].depth != 0) continue;
      const od_recorded_call& call = **next++;
      const Entry* entry = subject.find(od_operator_name(call.op));
      if (entry == nullptr || entry->schema.kind == schema::Kind::view) continue;
      std::optional<GivenCall> given = without_values(call, entry->schema);
      if (!given) continue;
      const ModelCall found{entry, static_cast<DType>(routes[i].dtype), std::move(*given)};
      if (std::ranges::count(calls, found) == 0) calls.push_back(found);
    }
  }
  return calls;
}

}  // namespace opdock::conform
