// opdock ops --model: whether a model will run, and the kernels to write next.
#include <fmt/format.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <opdock/onnx.hpp>

#include "command/commands.hpp"
#include "command/detours.hpp"
#include "command/outlook.hpp"
#include "command/ranking.hpp"
#include "command/report.hpp"
#include "files/json_text.hpp"
#include "files/path.hpp"
#include "inputs/inputs.hpp"
#include "inputs/made_up_inputs.hpp"

namespace opdock::tools {
namespace {

std::vector<std::string_view> names_of(const std::set<DType>& dtypes) {
  std::vector<std::string_view> names;
  names.reserve(dtypes.size());
  for (const DType dtype : dtypes) names.push_back(name_of(dtype));
  return names;
}

Json to_json(const std::vector<Advice>& ranking) {
  Json kernels = Json::array();
  for (const Advice& advice : ranking) {
    Json improved = Json::array();
    for (const auto& [step, count] : advice.improved) {
      improved.push_back(
          {{"operator", step.first}, {"route", od_route_name(step.second)}, {"steps", count}});
    }
    Json primitives = Json::array();
    Json primitive_dtypes = Json::object();
    for (const auto& [name, dtypes] : advice.alternative) {
      primitives.push_back(name);
      primitive_dtypes[name] = names_of(dtypes);
    }
    kernels.push_back({{"name", advice.op},
                       {"dtypes", names_of(advice.dtypes)},
                       {"saved_ms", advice.cost.ms},
                       {"saved_transfers", advice.cost.transfers},
                       {"saved_bytes", advice.cost.bytes},
                       {"improves", improved},
                       {"or_primitives", primitives},
                       {"or_primitive_dtypes", primitive_dtypes}});
  }
  return kernels;
}

void print(const std::vector<Advice>& ranking, double total_ms) {
  Table table{{"kernel", "dtypes", "saves ms", "share", "transfers", "bytes", "steps now"}};
  for (const Advice& advice : ranking) {
    std::vector<std::string> steps;
    steps.reserve(advice.improved.size());
    for (const auto& [step, count] : advice.improved)
      steps.push_back(fmt::format("{} {} ({})", count, step.first, od_route_name(step.second)));
    std::string text = fmt::to_string(fmt::join(steps, ", "));
    const char* lead = "; or write";
    for (const auto& [name, dtypes] : advice.alternative) {
      text += fmt::format("{} {} ({})", std::exchange(lead, ","), name,
                          fmt::join(names_of(dtypes), " "));
    }
    table.push_back({advice.op, fmt::to_string(fmt::join(names_of(advice.dtypes), " ")),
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
                    {open_device(options), 0, Fallback::allow, !options.no_rewrites});
  NamedValues inputs = read_inputs(model, options.assignments, &std::cerr);
  make_up_inputs(model, options.shapes, inputs, &std::cerr);
  const Outlook outlook = outlook_of(model, inputs);
  if (!options.json) std::cout << outlook.text(model.device()) << std::flush;
  Json report{{"version", report_version},       {"model", options.subject},
              {"device", model.device().name()}, {"one_plan", outlook.is_one_plan},
              {"on_host", outlook.on_host},      {"calls_without_room", outlook.without_room}};
  if (options.device.empty()) {
    std::cout << (options.json
                      ? to_text(report)
                      : "Add --device to time its steps and rank the kernels to write next.\n");
    return 0;
  }
  const Survey survey = survey_detours(model, inputs);
  const std::vector<Advice> ranking = rank_kernels(survey.detours);
  if (options.json) {
    report.update({{"steps", survey.step_count},
                   {"total_ms", survey.total_ms},
                   {"kernels", to_json(ranking)}});
    std::cout << to_text(report);
    return 0;
  }
  size_t improved = 0;
  for (const Advice& advice : ranking) improved += advice.step_count;
  std::cout << fmt::format("{} steps take {:.3f} ms on {}; new kernels would improve {} of them.\n",
                           survey.step_count, survey.total_ms, model.device().name(),
                           improved == 0 ? "none" : fmt::to_string(improved));
  if (ranking.empty()) return 0;
  std::cout << "Each row counts on those above it.\n\n";
  print(ranking, survey.total_ms);
  return 0;
}

}  // namespace opdock::tools
