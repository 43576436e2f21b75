// opdock ops --model: whether a model will run, and the kernels to write next.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <opdock/onnx.hpp>

#include "command/commands.hpp"
#include "command/detours.hpp"
#include "command/inputs.hpp"
#include "command/made_up_inputs.hpp"
#include "command/outlook.hpp"
#include "command/report.hpp"
#include "files/path.hpp"

namespace opdock::tools {
namespace {

/// A kernel, and what it saves once those before it are written.
struct Advice {
  std::string op;
  Cost cost;
  size_t step_count = 0;
  /// The number of steps that it improves, by their operator and their present route.
  std::map<std::pair<std::string, od_route>, size_t> improved;
  /// Primitives that would, together, bring its steps from the host instead.
  std::set<std::string> alternative;
  /// The number of steps that need it as a primitive, even if they need others too.
  size_t demand = 0;
};

class Ranking {
 public:
  /// Takes the kernel that saves most, again and again, so that no step is counted twice.
  explicit Ranking(std::vector<Detour> detours) : open_(std::move(detours)) {
    while (!open_.empty()) {
      std::set<std::string> candidates;
      for (const Detour& detour : open_) {
        candidates.insert(detour.op);
        candidates.merge(unwritten(detour));
      }
      Advice best;
      for (const std::string& op : candidates) {
        Advice advice = weigh(op);
        if (advice.step_count != 0 && (best.op.empty() || merit(advice) > merit(best)))
          best = std::move(advice);
      }
      accept(best.op);
      advice_.push_back(std::move(best));
    }
  }

  const std::vector<Advice>& advice() const { return advice_; }
  std::vector<std::string_view> dtypes_of(const Advice& advice) const {
    std::vector<std::string_view> names;
    for (const DType dtype : written_.at(advice.op)) names.push_back(name_of(dtype));
    return names;
  }

 private:
  static std::tuple<double, size_t, size_t> merit(const Advice& advice) {
    return {advice.cost.ms, advice.step_count, advice.demand};
  }

  std::set<std::string> unwritten(const Detour& detour) const {
    std::set<std::string> names;
    for (const auto& [op, dtypes] : detour.primitives) {
      if (!written_.contains(op)) names.insert(op);
    }
    return names;
  }

  bool ends(const std::string& op, const Detour& detour) const {
    return detour.op == op || unwritten(detour) == std::set{op};
  }

  Advice weigh(const std::string& op) const {
    Advice advice{.op = op};
    for (const Detour& detour : open_) {
      advice.demand += detour.primitives.count(op);
      if (!ends(op, detour)) continue;
      advice.cost.ms += detour.cost.ms;
      advice.cost.transfers += detour.cost.transfers;
      advice.cost.bytes += detour.cost.bytes;
      ++advice.step_count;
      ++advice.improved[{detour.op, detour.route}];
      if (!detour.primitives.contains(op)) advice.alternative.merge(unwritten(detour));
    }
    return advice;
  }

  void accept(const std::string& op) {
    std::vector<Detour> ended;
    std::vector<Detour> left;
    for (Detour& detour : open_) (ends(op, detour) ? ended : left).push_back(std::move(detour));
    open_ = std::move(left);
    for (Detour& detour : ended) {
      if (detour.op == op) detour.primitives = {{op, {detour.dtype}}};
      for (auto& [name, dtypes] : detour.primitives) written_[name].merge(dtypes);
    }
  }

  std::vector<Detour> open_;
  Kernels written_;
  std::vector<Advice> advice_;
};

Json to_json(const Ranking& ranking) {
  Json kernels = Json::array();
  for (const Advice& advice : ranking.advice()) {
    Json improved = Json::array();
    for (const auto& [step, count] : advice.improved) {
      improved.push_back(
          {{"operator", step.first}, {"route", od_route_name(step.second)}, {"steps", count}});
    }
    kernels.push_back({{"name", advice.op},
                       {"dtypes", ranking.dtypes_of(advice)},
                       {"saved_ms", advice.cost.ms},
                       {"saved_transfers", advice.cost.transfers},
                       {"saved_bytes", advice.cost.bytes},
                       {"improves", improved},
                       {"or_primitives", advice.alternative}});
  }
  return kernels;
}

void print(const Ranking& ranking, double total_ms) {
  Table table{{"kernel", "dtypes", "saves ms", "share", "transfers", "bytes", "steps now"}};
  for (const Advice& advice : ranking.advice()) {
    std::vector<std::string> steps;
    steps.reserve(advice.improved.size());
    for (const auto& [step, count] : advice.improved)
      steps.push_back(fmt::format("{} {} ({})", count, step.first, od_route_name(step.second)));
    std::string text = fmt::to_string(fmt::join(steps, ", "));
    if (!advice.alternative.empty())
      text += fmt::format("; or write {}", fmt::join(advice.alternative, " "));
    table.push_back({advice.op, fmt::to_string(fmt::join(ranking.dtypes_of(advice), " ")),
                     fmt::format("{:.3f}", advice.cost.ms),
                     fmt::format("{:.0f}%", 100 * advice.cost.ms / total_ms),
                     fmt::to_string(advice.cost.transfers), fmt::to_string(advice.cost.bytes),
                     text});
  }
  print_table(table);
}

}  // namespace

int check_model(const Options& options) {
  const Model model(Path(options.subject),
                    {Device(options.device), 0, Fallback::allow, !options.no_rewrites});
  NamedTensors inputs = read_inputs(model, options.assignments);
  make_up_inputs(model, options.shapes, inputs);
  const Outlook outlook = outlook_of(model, inputs);
  if (!options.json) std::cout << outlook.text(model.device()) << std::flush;
  Json report{{"version", report_version},
              {"model", options.subject},
              {"device", model.device().name()},
              {"one_plan", outlook.is_one_plan},
              {"on_host", outlook.on_host}};
  if (options.device.empty()) {
    std::cout << (options.json
                      ? to_text(report)
                      : "Add --device to time its steps and rank the kernels to write next.\n");
    return 0;
  }
  const Survey survey = survey_detours(model, inputs);
  const Ranking ranking(survey.detours);
  if (options.json) {
    report.update({{"steps", survey.step_count},
                   {"total_ms", survey.total_ms},
                   {"kernels", to_json(ranking)}});
    std::cout << to_text(report);
    return 0;
  }
  std::cout << fmt::format("{} steps take {:.3f} ms on {}; new kernels would improve {} of them.\n",
                           survey.step_count, survey.total_ms, model.device().name(),
                           survey.detours.empty() ? "none" : fmt::to_string(survey.detours.size()));
  if (survey.detours.empty()) return 0;
  std::cout << "Each row counts on those above it.\n\n";
  print(ranking, survey.total_ms);
  return 0;
}

}  // namespace opdock::tools
