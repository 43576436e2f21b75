#include "ops/rewriting.hpp"

#include <set>

#include "mocks/mock_devices.hpp"
#include "support/array.hpp"

namespace opdock::test {
namespace {

using TensorSet = std::set<const od_tensor*>;

std::span<const od_recorded_call* const> calls_of(const Plan& plan) {
  return {plan.info().calls, plan.info().call_count};
}

bool reads_any(const od_recorded_call& call, const TensorSet& tensors) {
  for (const od_value& arg : std::span(call.args, call.arg_count)) {
    if (arg.kind == OD_VALUE_TENSOR && tensors.contains(arg.as.tensor)) return true;
    for (uint32_t i = 0; arg.kind == OD_VALUE_TENSORS && i < arg.count; ++i) {
      if (tensors.contains(arg.as.tensors[i])) return true;
    }
  }
  return false;
}

std::string operators_on_inputs(const Plan& plan) {
  TensorSet varying(plan.info().inputs, plan.info().inputs + plan.info().input_count);
  std::string names;
  for (const od_recorded_call* call : calls_of(plan)) {
    if (!reads_any(*call, varying)) continue;
    varying.insert(call->results, call->results + call->result_count);
    names += (names.empty() ? "" : " ") + std::string(od_operator_name(call->op));
  }
  return names;
}

/// A few dozen roundings of the largest element, since sums may cancel.
bool agree_but_for_rounding(const Tensor& actual, const Tensor& expected) {
  const Numbers wanted(expected);
  double largest = 1;
  for (const double value : wanted.values)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const double share = expected.dtype() == DType::f64 ? 1e-14
                       : is_half(expected.dtype())    ? 1e-2
                                                      : 4e-6;
  return actual.dtype() == expected.dtype() && actual.shape() == expected.shape() &&
         std::ranges::equal(Numbers(actual).values, wanted.values, [&](double a, double b) {
           return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= share * largest;
         });
}

PlanOptions planned_on(const char* device, bool rewrites) {
  return {open(device), 0, Fallback::allow, rewrites};
}

}  // namespace

Tensor Scene::constant(Ints shape, DType dtype) {
  return Array::random(dtype, shape.to_vector(), Layout::dense, {-2, 2}).on(open("reference"));
}

Tensor Scene::input(const Tensor& value) {
  values.push_back(value);
  return recorder.input("", value.shape(), value.dtype());
}

std::string Scene::rewritten(const std::vector<Tensor>& outputs, const char* device) {
  const Plan plan = recorder.prepare(outputs, planned_on(device, true));
  const std::vector<Tensor> actual = plan.run(values);
  const std::vector<Tensor> expected =
      recorder.prepare(outputs, planned_on(device, false)).run(values);
  for (size_t i = 0; i < outputs.size(); ++i) {
    CHECK_MESSAGE(agree_but_for_rounding(actual[i], expected[i]),
                  (plan.explain().text() + actual[i].text() + "\n" + expected[i].text()));
    CHECK(plan.info().outputs[i] == outputs[i].raw());
  }
  return operators_on_inputs(plan);
}

void check_fuses(const Formula& formula, const std::string& operators) {
  Scene scene;
  const Tensor result = formula(scene);
  const Plan recorded = scene.recorder.prepare({result}, planned_on("reference", false));
  INFO("recorded: " << operators_on_inputs(recorded));
  CHECK(scene.rewritten({result}) == operators);
  for (const od_recorded_call* call : calls_of(recorded)) {
    const Tensor within = Tensor::share(call->results[0]);
    if (within.raw() == result.raw()) continue;
    const std::string name = od_operator_name(call->op);
    INFO("also an output: " << name);
    scene.rewritten({result, within});
    // Looking through a view repeats no work.
    if (name == "reshape" || name == "permute" || name == "transpose") continue;
    const Plan plan = scene.recorder.prepare({result, within}, planned_on("reference", true));
    CHECK(std::ranges::any_of(calls_of(plan), [&](const od_recorded_call* reader) {
      return reads_any(*reader, {within.raw()});
    }));
  }
}

void check_stays(const Formula& formula, const char* device) {
  Scene scene;
  const Tensor result = formula(scene);
  CHECK(scene.rewritten({result}, device) ==
        operators_on_inputs(scene.recorder.prepare({result}, planned_on(device, false))));
}

}  // namespace opdock::test
