#include "command/detours.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "command/outlook.hpp"
#include "command/profile.hpp"
#include "entries/entries.hpp"

namespace opdock::tools {
namespace {

/// A kernel or a transfer.
struct Launch {
  std::string name;
  std::string label;
  bool is_transfer;
  bool is_on_device;
  double ms;
};

struct Timing {
  double ms = std::numeric_limits<double>::infinity();
  std::vector<Launch> launches;
};

/// On a device with streams but no clock, the trace sees only the queueing. The rest of the time,
/// spent waiting, is shared evenly.
std::vector<Launch> read_launches(const std::string& trace, double total_ms, Device device) {
  const Json document = Json::parse(trace);
  std::vector<Launch> launches;
  double unseen_ms = total_ms;
  for (const Json& event : document["traceEvents"]) {
    const bool is_transfer = event["cat"] == "transfer";
    if (!times_work(event)) continue;
    launches.push_back({event["name"], event["args"]["label"], is_transfer,
                        !is_transfer && event["args"]["device"] == device.name(),
                        event["dur"].get<double>() / 1000});
    unseen_ms -= launches.back().ms;
  }
  unseen_ms = std::max(unseen_ms, 0.0);
  for (Launch& launch : launches) launch.ms += unseen_ms / static_cast<double>(launches.size());
  return launches;
}

/// The fastest of a few runs, since other work on the machine only ever adds time.
Timing time_step(const Steps::Alone& step, Device device) {
  using Clock = std::chrono::steady_clock;
  constexpr int most_runs = 5;
  constexpr double enough_ms = 50;
  Timing best;
  std::string best_trace;
  double spent_ms = 0;
  for (int run = 0; run < most_runs && spent_ms < enough_ms; ++run) {
    device.synchronize();
    start_trace();
    const Clock::time_point start = Clock::now();
    const std::vector<Tensor> results = step.plan.run(step.inputs);
    device.synchronize();
    const double ms = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
    std::string trace = stop_trace();
    spent_ms += ms;
    if (ms >= best.ms) continue;
    best.ms = ms;
    best_trace = std::move(trace);
  }
  best.launches = read_launches(best_trace, best.ms, device);
  return best;
}

/// The call that a new kernel should take over: the step's own, or a copy or cast that it needs.
std::optional<size_t> find_detour(const Explanation& explanation) {
  size_t own = 0;
  while (own < explanation.size() && explanation[own].route == OD_ROUTE_NONE) ++own;
  if (own == explanation.size() || lacks_room(explanation[own])) return std::nullopt;
  for (size_t i = own; i < explanation.size() && (i == own || explanation[i].depth > 0); ++i) {
    if (explanation[i].route == OD_ROUTE_HOST) return i;
  }
  const bool is_view = schema_of(explanation[own].operator_name).kind == schema::Kind::view;
  const od_route route = explanation[own].route;
  if (route == OD_ROUTE_KERNEL || route == OD_ROUTE_REGION || is_view) return std::nullopt;
  return own;
}

/// A kernel saves all that happens off the device. On the device it takes as long as the kernel
/// that it replaces, or else as the dearest operator of the decomposition.
Cost cost_of(const od_decision& decision, const std::vector<Launch>& launches) {
  Cost cost{.bytes = decision.bytes_moved};
  std::map<std::string, double> on_device;
  for (const Launch& launch : launches) {
    if (launch.label != decision.label) continue;
    if (launch.is_on_device) {
      on_device[launch.name] += launch.ms;
    } else {
      cost.ms += launch.ms;
      cost.transfers += launch.is_transfer ? 1 : 0;
    }
  }
  if (decision.route == OD_ROUTE_HOST || on_device.empty()) return cost;
  if (on_device.erase(decision.operator_name) == 0) {
    on_device.erase(std::ranges::max_element(
        on_device, [](const auto& a, const auto& b) { return a.second < b.second; }));
  }
  for (const auto& [name, ms] : on_device) cost.ms += ms;
  return cost;
}

void add_steps(const Model::Stage& stage, Device device, Survey& survey) {
  const Explanation whole = stage.plan.explain();
  std::vector<bool> has_room;
  for (size_t i = 0; i < whole.size(); ++i) {
    if (whole[i].depth == 0) has_room.push_back(!lacks_room(whole[i]));
  }
  for (Steps steps(stage); !steps.done();) {
    const Steps::Alone step = steps.prepare(device);
    const std::vector<Tensor> results = step.plan.run(step.inputs);
    const Timing timing = time_step(step, device);
    ++survey.step_count;
    survey.total_ms += timing.ms;
    const Explanation explanation = step.plan.explain();
    const std::optional<size_t> index = find_detour(explanation);
    if (index && has_room.at(steps.position())) {
      const od_decision& decision = explanation[*index];
      const bool may_decompose = decision.route == OD_ROUTE_HOST && decision.depth == 0;
      survey.detours.push_back({decision.operator_name, static_cast<DType>(decision.dtype),
                                decision.route, cost_of(decision, timing.launches),
                                may_decompose ? missing_primitives(steps, device) : Kernels()});
    }
    steps.advance(results);
  }
}

}  // namespace

Survey survey_detours(const Model& model, const NamedValues& inputs) {
  Survey survey;
  for (const Model::Stage& stage : model.stages_of_values(inputs))
    add_steps(stage, model.device(), survey);
  return survey;
}

}  // namespace opdock::tools
