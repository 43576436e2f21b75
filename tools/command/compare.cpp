#include "command/compare.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

namespace opdock::tools {
namespace {

constexpr size_t most_reported = 5;

/// The value of each placeholder that a later call still needs.
using Values = std::map<const od_tensor*, Tensor>;

std::span<od_tensor* const> tensors_in(const od_value& arg) {
  if (arg.kind == OD_VALUE_TENSOR) return {&arg.as.tensor, 1};
  if (arg.kind == OD_VALUE_TENSORS) return {arg.as.tensors, arg.count};
  return {};
}

/// As a plan of one call, so that its constants are packed as they are in the whole plan.
std::vector<Tensor> run_alone(const od_recorded_call& call, const Values& values, Device device) {
  Recorder recorder;
  recorder.label(call.label);
  std::vector<od_value> args(call.args, call.args + call.arg_count);
  std::vector<std::vector<od_tensor*>> lists(args.size());
  std::vector<Tensor> placeholders;
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < args.size(); ++i) {
    for (od_tensor* tensor : tensors_in(call.args[i])) {
      if (const auto known = values.find(tensor); known != values.end()) {
        inputs.push_back(known->second);
        tensor = placeholders
                     .emplace_back(recorder.input("", inputs.back().shape(), inputs.back().dtype()))
                     .raw();
      }
      lists[i].push_back(tensor);
    }
    if (args[i].kind == OD_VALUE_TENSOR) args[i].as.tensor = lists[i][0];
    if (args[i].kind == OD_VALUE_TENSORS) args[i].as.tensors = lists[i].data();
  }
  std::vector<od_tensor*> handles(call.result_count);
  check(od_call(call.op, nullptr, args.data(), call.arg_count, handles.data(), call.result_count));
  std::vector<Tensor> results;
  results.reserve(handles.size());
  for (od_tensor* handle : handles) results.push_back(Tensor::adopt(handle));
  return recorder.prepare(results, {device, 0, Fallback::allow}).run(inputs);
}

/// Integers must be equal. A float may be off by a share of its own size, plus a smaller share of
/// the tensor's largest, since a sum that cancels is only as exact as its terms.
template <class T>
std::string disagreement(const std::vector<T>& ours, const std::vector<T>& theirs) {
  const auto number = [](T element) {
    return static_cast<std::conditional_t<Half<T>, float, T>>(element);
  };
  const double share = std::is_integral_v<T> ? 0 : Half<T> ? 2e-2 : 1e-3;
  double largest = 0;
  for (const T element : theirs) {
    const auto size = std::abs(static_cast<double>(number(element)));
    if (std::isfinite(size)) largest = std::max(largest, size);
  }
  size_t wrong = 0;
  size_t first = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    const auto a = static_cast<double>(number(ours[i]));
    const auto b = static_cast<double>(number(theirs[i]));
    const bool agrees = number(ours[i]) == number(theirs[i]) || (std::isnan(a) && std::isnan(b)) ||
                        std::abs(a - b) < share * (std::abs(b) + largest / 10);
    if (!agrees && wrong++ == 0) first = i;
  }
  if (wrong == 0) return "";
  return fmt::format("{} of {} elements differ; element {} is {} against {}", wrong, ours.size(),
                     first, number(ours[first]), number(theirs[first]));
}

}  // namespace

bool compare_steps(const Plan& plan, const NamedTensors& inputs, Device other,
                   std::ostream& stream) {
  const od_plan_info& info = plan.info();
  const Device device(info.device);
  Values values;
  for (uint32_t i = 0; i < info.input_count; ++i)
    values[info.inputs[i]] = inputs.at(info.input_names[i]);
  std::map<const od_tensor*, uint32_t> last_use;
  for (uint32_t step = 0; step < info.call_count; ++step) {
    for (const od_value& arg : std::span(info.calls[step]->args, info.calls[step]->arg_count)) {
      for (const od_tensor* tensor : tensors_in(arg)) last_use[tensor] = step;
    }
  }

  size_t disagreeing = 0;
  for (uint32_t step = 0; step < info.call_count; ++step) {
    const od_recorded_call& call = *info.calls[step];
    const std::vector<Tensor> ours = run_alone(call, values, device);
    const std::vector<Tensor> theirs = run_alone(call, values, other);
    std::string problem;
    for (size_t i = 0; i < ours.size(); ++i) {
      values[call.results[i]] = theirs[i];
      if (!problem.empty()) continue;
      problem = visit_dtype(ours[i].dtype(), [&]<class T>(T) {
        return disagreement(ours[i].values<T>(), theirs[i].values<T>());
      });
    }
    if (!problem.empty() && ++disagreeing <= most_reported) {
      stream << fmt::format("step {}, {} ({}): {}\n", step, od_operator_name(call.op), call.label,
                            problem);
    }
    std::erase_if(values, [&](const auto& entry) { return last_use[entry.first] <= step; });
  }
  stream << fmt::format("{} of {} steps disagree between {} and {}\n", disagreeing, info.call_count,
                        device.name(), other.name());
  return disagreeing == 0;
}

}  // namespace opdock::tools
