// A whole run: list the cases, run them, shrink the failures, judge and report.
#include <fmt/ranges.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <opdock/cpp/settings.hpp>
#include <set>

#include "conform/patterns.hpp"
#include "conform/reports/reports.hpp"
#include "conform/run/expectations.hpp"
#include "conform/run/report_files.hpp"
#include "conform/run/schedule.hpp"
#include "conform/run/shrink.hpp"
#include "conform/run/stored_report.hpp"
#include "conform/run/subject_file.hpp"
#include "conform/run/verdict.hpp"
#include "conform/suites/suites.hpp"
#include "files/path.hpp"
#include "process/shell_word.hpp"

namespace opdock::conform {
namespace {

bool has_models(const Options& options) { return !options.onnx.empty() || !options.model.empty(); }

class Run {
 public:
  explicit Run(const Options& options)
      : options_(options),
        is_full_(options.level == "full"),
        only_models_(has_models(options) && options.level.empty() && options.require.empty()),
        jobs_(options.in_process  ? 1
              : options.jobs != 0 ? options.jobs
                                  : std::min(threads(), 4U)),
        workplace_(
            {.device_options = options.device_options,
             .companions = options.with,
             .jobs = jobs_,
             .onnx = options.onnx,
             .model = {options.model, options.inputs, options.shapes},
             .has_suites = !only_models_ || (options.model.empty() && !options.cases.empty()),
             .is_full = is_full_,
             .seed = options.seed},
            Workplace::Seconds(options.timeout != 0              ? options.timeout
                               : is_full_ || has_models(options) ? 120
                                                                 : 20)) {}

  Report run() && {
    const auto start = std::chrono::steady_clock::now();
    const std::vector<Expectation> expectations =
        options_.expect.empty() ? std::vector<Expectation>() : read_expectations(options_.expect);
    std::ranges::copy_if(expectations, std::back_inserter(workplace_.setup.bounds),
                         [](const Expectation& each) { return each.bound.has_value(); });
    const std::optional<uint32_t> device_index = locate_subject(options_, workplace_);
    workplace_.is_in_process = options_.in_process;
    report_ = {.subject = workplace_.setup.subject,
               .device_options = options_.device_options,
               .kit_version = od_version(),
               .depth = is_full_ ? "full" : "quick",
               .seed = options_.seed};
    if (!options_.require.empty())
      report_.required = static_cast<Level>(std::ranges::find(level_names, options_.require) -
                                            level_names.begin());

    const bool has_loaded = list_cases(device_index);
    {
      Progress progress(report_.results.size());
      Report empty = report_;
      empty.results.clear();
      InterimReports interim(options_, std::move(empty));
      run_cases(workplace_, jobs_, report_.results, [&](Result& result) {
        excuse(expectations, result);
        if (result.outcome == Outcome::failed) result.repeat = command_for(result, result.id);
        progress.add(result);
        interim.add(result);
      });
    }
    std::erase_if(report_.results,
                  [](const Result& result) { return result.outcome == Outcome::absent; });
    // A case that has no valid call, or that belongs to a full run, shows that only as it runs.
    if (has_loaded) check_patterns(options_.cases, report_.results);
    note_endings();
    const bool ran_everything =
        has_loaded && options_.cases.empty() && options_.left_out.empty() && !only_models_;
    for (Result& result : report_.results) excuse(expectations, result);
    note_stale(expectations, ran_everything, report_);
    gather_notes();
    explain_failures();
    judge(report_, ran_everything && !report_.subject.device.empty());
    // No list of expected failures makes up for that.
    report_.succeeded &= has_loaded;
    report_.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return std::move(report_);
  }

 private:
  /// Gives how many devices the plugin has.
  uint32_t list_cases_of(uint32_t device_index, bool is_one_of_all) {
    const Json answer =
        Worker(workplace_).ask({{"list", options_.cases}, {"device", device_index}});
    const bool is_first = device_index == 0 || !is_one_of_all;
    Identity& identity = is_first ? report_.subject : report_.siblings.emplace_back();
    answer["identity"].get_to(identity);
    const uint32_t count = answer["devices"];
    for (const Json& names : answer["cases"]) {
      const auto names_it = [&](const std::string& pattern) { return matches(pattern, names[0]); };
      if (std::ranges::any_of(options_.left_out, names_it)) continue;
      // The others of the ABI suite are of the whole plugin.
      if (!is_first && names[1] == "abi" && names[0] != "abi/kernels") continue;
      report_.results.push_back({names[0], names[1], names[2], names[3], names[4], device_index,
                                 is_one_of_all && count > 1 ? identity.device : ""});
    }
    return count;
  }

  /// If the plugin does not load, only the ABI suite is listed, and says why.
  bool list_cases(std::optional<uint32_t> device_index) {
    std::vector<Result>& results = report_.results;
    const bool takes_all = !device_index && !options_.in_process;
    try {
      const uint32_t count = list_cases_of(device_index.value_or(0), takes_all);
      for (uint32_t i = 1; takes_all && i < count; ++i) list_cases_of(i, true);
      if (!takes_all && count > 1 && options_.cases.empty()) {
        report_.notes.push_back(fmt::format(
            "this is one of the plugin's {} devices; --plugin without --device tests them all",
            count));
      }
    } catch (const Error& error) {
      // The mistake may be the user's.
      if (!options_.device_options.empty() || !options_.model.empty()) throw;
      load_error_ = error.what();
      workplace_.setup.has_suites = true;
      results.clear();
      Cases cases;
      add_abi_cases(report_.subject, cases);
      for (const Case& each : cases) results.push_back({each.id, each.suite});
      return false;
    }
    if (options_.in_process && std::ranges::count(results, "abi", &Result::suite) != 0)
      throw Error(
          OD_INVALID_ARGUMENT,
          "each abi case needs a process of its own; name other cases, or leave out --in-process");
    return true;
  }

  /// What the workers printed, and how they exited. Printing fails only a full run, so that a
  /// vendor can debug with printf under a quick one.
  void note_endings() {
    std::vector<Result>& results = report_.results;
    const auto fail_case = [&](const char* id, const std::string& message,
                               const std::string& printed) -> Result& {
      const auto listed = std::ranges::find(results, id, &Result::id);
      Result& result = listed != results.end() ? *listed : results.emplace_back(Result{id, "abi"});
      result.outcome = Outcome::failed;
      result.message = message;
      if (!printed.empty()) result.details = {"it printed: " + printed};
      return result;
    };
    for (Result& result : results) {
      if (load_error_.empty()) break;
      if (result.id == "abi/loads" && result.outcome != Outcome::failed)
        fail_case("abi/loads", load_error_, "");
      if (result.id == "abi/newer-host" && result.outcome == Outcome::failed) {
        result.outcome = Outcome::skipped;
        result.message = "the plugin does not load";
      }
    }
    if (!workplace_.output.empty() && is_full_) {
      fail_case("abi/silence", "a plugin must print nothing, but pass its messages to od_host.log",
                workplace_.output)
          .repeat = command_for({}, workplace_.printing_case);
    } else if (!workplace_.output.empty()) {
      report_.notes.push_back("a full run will fail, since the plugin or its driver printed: " +
                              workplace_.output);
    }
    if (const auto& ending = workplace_.bad_exit)
      fail_case("abi/exit",
                "at the end of a process that had used it, the plugin " + ending->failure,
                ending->printed);
  }

  void gather_notes() {
    size_t cut_short = 0;
    for (const Result& result : report_.results) {
      cut_short += result.is_cut_short ? 1 : 0;
      for (const std::string& note : result.notes) {
        if (std::ranges::count(report_.notes, note) == 0) report_.notes.push_back(note);
      }
    }
    if (cut_short == 0) return;
    report_.notes.push_back(
        fmt::format("{} of the cases left out large calls, for lack of time or memory; --level "
                    "full allows more "
                    "time, and fewer --jobs more memory",
                    cut_short));
  }

  /// For the device that `result` is of.
  std::string command_for(const Result& result, const std::string& pattern) const {
    std::string command = "opdock conform";
    const auto add = [&](const char* option, const std::string& value, bool is_needed = true) {
      if (is_needed) command += fmt::format(" {} {}", option, tools::shell_word(value));
    };
    add("--plugin", options_.plugin, !options_.plugin.empty());
    add("--device",
        !result.device.empty()           ? result.device
        : report_.subject.device.empty() ? report_.subject.plugin
                                         : report_.subject.device,
        options_.plugin.empty() || !options_.device.empty() || !result.device.empty());
    for (const std::string& option : options_.device_options) add("--device-option", option);
    if (pattern.find("/call-") != std::string::npos || only_models_) {
      add("--model", options_.model, !options_.model.empty());
      for (const std::string& input : options_.inputs) add("--input", input);
      for (const std::string& shape : options_.shapes) add("--shape", shape);
    }
    add("--onnx", options_.onnx, pattern.starts_with("models"));
    add("--level", "full", is_full_);
    for (const std::string& name : options_.with) add("--with", name);
    add("--expect", options_.expect,
        !workplace_.setup.bounds.empty() && result.outcome == Outcome::failed);
    add("--timeout", fmt::format("{}", options_.timeout), options_.timeout != 0);
    add("--seed", std::to_string(options_.seed));
    add("--case", pattern);
    return command;
  }

  /// One wrong kernel fails many cases, and those of the operators that decompose into it. So the
  /// first failure of each operator is shrunk, and those of kernels before the others.
  void explain_failures() {
    constexpr size_t most_shrunk = 12;
    std::vector<Result*> chosen;
    std::set<std::string> seen;
    for (const bool is_direct : {true, false}) {
      for (Result& result : report_.results) {
        if (result.outcome != Outcome::failed && result.outcome != Outcome::known) continue;
        if (result.repeat.empty()) result.repeat = command_for(result, result.id);
        const bool can_shrink = result.outcome == Outcome::failed && !result.op.empty() &&
                                result.trial && !options_.in_process;
        if (can_shrink && calls_a_kernel(result) == is_direct && chosen.size() < most_shrunk &&
            seen.insert(result.op).second)
          chosen.push_back(&result);
      }
    }
    in_parallel(workplace_, jobs_, chosen.size(), [&](Worker& worker, size_t index) {
      Result& failure = *chosen[index];
      if (shrink(workplace_, failure, Workplace::Seconds(options_.cases.empty() ? 4 : 20)) ==
          Cause::trial)
        return;
      failure.details.emplace_back(
          "this call is right in a fresh process: the fault needs earlier calls, or strikes only "
          "at times");
      worker.restart();
      if (worker.run(failure).outcome != Outcome::failed)
        failure.repeat = command_for(failure, batch_of(failure));
    });
  }

  const Options& options_;
  bool is_full_;
  bool only_models_;
  uint32_t jobs_;
  Workplace workplace_;
  Report report_;
  std::string load_error_;
};

}  // namespace

int certify(const Options& options) {
  check_report_paths(options);
  if (!options.onnx.empty()) find_models(tools::Path(options.onnx));
  const Report report = options.from.empty() ? Run(options).run() : stored_report(options);
  print_summary(report, std::cout);
  // A report may go to standard output too.
  std::cout.flush();
  write_reports(options, report);
  return report.succeeded ? 0 : 1;
}

}  // namespace opdock::conform
