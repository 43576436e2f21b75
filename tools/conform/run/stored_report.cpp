#include "conform/run/stored_report.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "conform/messages.hpp"
#include "conform/patterns.hpp"
#include "conform/reports/wording.hpp"
#include "conform/run/expectations.hpp"
#include "conform/run/verdict.hpp"
#include "files/file.hpp"
#include "schema/json_field.hpp"

namespace opdock::conform {
namespace {

using schema::Field;

template <class T>
T stored_as(const Field& field) {
  try {
    return Json(field.json()).get<T>();
  } catch (const Json::exception& error) {
    field.fail(error.what());
  }
}

std::optional<Level> stored_level(const Field& field) {
  if (field.json().is_null()) return std::nullopt;
  return static_cast<Level>(field.choice({level_names.begin(), level_names.end()}));
}

Result stored_case(const Field& field, const std::vector<Identity>& siblings) {
  const auto outcomes = std::span(outcome_names).first(static_cast<size_t>(Outcome::absent));
  field.at("id").string();
  field.at("suite").choice({suite_names.begin(), suite_names.end()});
  field.at("outcome").choice({outcomes.begin(), outcomes.end()});
  auto result = stored_as<Result>(field);
  const auto sibling = std::ranges::find(siblings, result.device, &Identity::device);
  if (sibling != siblings.end()) result.device_index = 1 + (sibling - siblings.begin());
  return result;
}

Report read_report(const std::string& path) {
  constexpr int64_t format_version = 1;
  const schema::Json json = schema::parse_json(tools::read_file(path), path);
  const Field file(json, path);
  file.check_version(format_version);
  Report report{.subject = stored_as<Identity>(file.at("subject")),
                .siblings = stored_as<std::vector<Identity>>(file.at("siblings")),
                .device_options = file.at("device_options").list_of(&Field::string),
                .kit_version = file.at("kit_version").string(),
                .depth = file.at("depth").string(),
                .seed = static_cast<uint64_t>(file.at("seed").integer()),
                .seconds = file.at("seconds").number(),
                .notes = file.at("notes").list_of(&Field::string),
                .level = stored_level(file.at("level")),
                .required = stored_level(file.at("required")),
                .is_complete = file.at("complete").boolean()};
  for (const Field& each : file.at("cases").items())
    report.results.push_back(stored_case(each, report.siblings));
  return report;
}

}  // namespace

Report stored_report(const Options& options) {
  Report report = read_report(options.from);
  const std::vector<Expectation> expectations =
      options.expect.empty() ? std::vector<Expectation>() : read_expectations(options.expect);
  const bool is_complete = report.is_complete;
  const bool has_every_case = is_complete && options.cases.empty();
  // No list of expected failures makes up for that.
  const bool has_loaded = std::ranges::none_of(report.results, [](const Result& result) {
    return result.id == "abi/loads" && result.outcome != Outcome::passed;
  });

  if (!options.cases.empty()) {
    std::erase_if(report.results, [&](const Result& result) {
      return std::ranges::none_of(
          options.cases, [&](const std::string& each) { return matches(each, result.id); });
    });
    if (is_complete) check_patterns(options.cases, report.results);
  }
  for (Result& result : report.results) excuse(expectations, result);
  const std::vector<std::string> stored_notes = std::exchange(report.notes, {});
  if (is_complete) note_stale(expectations, has_every_case, report);
  std::erase_if(report.notes, [&](const std::string& note) {
    return std::ranges::count(stored_notes, note) != 0;
  });
  report.notes.insert(report.notes.begin(), stored_notes.begin(), stored_notes.end());

  // Only a level shows that the run left no case out.
  const bool had_level = std::exchange(report.level, std::nullopt).has_value();
  judge(report, had_level && has_every_case);
  report.is_complete = is_complete;
  report.succeeded &= is_complete && has_loaded;
  return report;
}

}  // namespace opdock::conform
