// opdock run and opdock bench.
#include <fmt/core.h>

#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <opdock/onnx.hpp>
#include <optional>

#include "command/commands.hpp"
#include "command/compare.hpp"
#include "command/outputs.hpp"
#include "command/profile.hpp"
#include "command/report.hpp"
#include "files/file.hpp"
#include "files/json_text.hpp"
#include "inputs/inputs.hpp"
#include "inputs/made_up_inputs.hpp"

namespace opdock::tools {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// What becomes of an input that has no file.
enum class Missing : uint8_t { refused, made_up };

/// A model that has given its first result.
class Session {
 public:
  Session(const Options& options, Missing missing)
      : options_(options),
        start_(Clock::now()),
        model_(Path(options.subject),
               {open_device(options), options.threads, options.fallback, !options.no_rewrites}) {
    load_ms_ = milliseconds_since(start_);
    // Before any work, so that a misspelt name costs no run and leaves no results.
    if (!options.compare.empty()) rival_ = Device(options.compare);
    inputs_ = read_inputs(model_, options.assignments, &std::cerr);
    if (missing == Missing::made_up) make_up_inputs(model_, options.shapes, inputs_, &std::cerr);
    load_ms_ += run();
  }

  Device device() const { return model_.device(); }
  /// From opening the device to the first result, without reading the input files.
  double load_ms() const { return load_ms_; }

  double run() {
    outputs_.clear();
    const Clock::time_point start = Clock::now();
    outputs_ = model_.run_values(inputs_);
    device().synchronize();
    return milliseconds_since(start);
  }

  Profile profile(int runs) {
    start_trace(TraceTiming::work);
    for (int i = 0; i < runs; ++i) run();
    return profile_of(stop_trace(), runs);
  }

  void report_outputs() const {
    std::vector<std::string> names;
    for (const od_model_port* port : model_.outputs()) names.emplace_back(port->name);
    tools::report_outputs(names, outputs_, options_.out);
  }

  /// Serves --trace, --explain and --compare, and gives the exit status.
  int inspect(std::ostream& stream) {
    if (!options_.trace.empty()) {
      start_trace();
      run();
      write_file(options_.trace, stop_trace());
    }
    if (!options_.explain && !rival_) return 0;
    const std::vector<Model::Stage> stages = model_.stages_of_values(inputs_);
    for (size_t i = 0; options_.explain && i < stages.size(); ++i) {
      if (stages.size() > 1) stream << fmt::format("plan {} of {}\n", i + 1, stages.size());
      stream << stages[i].plan.explain();
    }
    return !rival_ || compare_steps(stages, device(), *rival_, stream) ? 0 : 1;
  }

 private:
  const Options& options_;
  Clock::time_point start_;
  Model model_;
  std::optional<Device> rival_;
  NamedValues inputs_;
  std::vector<ModelValue> outputs_;
  double load_ms_ = 0;
};

}  // namespace

int run_model(const Options& options) {
  set_threads(options.threads);
  Session session(options, Missing::refused);
  session.report_outputs();
  return session.inspect(std::cout);
}

int bench_model(const Options& options) {
  constexpr double least_total_ms = 2000;
  constexpr size_t least_runs = 5;
  constexpr size_t most_runs = 2000;
  set_threads(options.threads);
  Session session(options, Missing::made_up);
  std::vector<double> times;
  for (double total = 0;
       times.size() < least_runs || (total < least_total_ms && times.size() < most_runs);) {
    total += times.emplace_back(session.run());
  }
  std::ranges::sort(times);
  const double median = (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
  // A trace of more runs would take longer to read than to make.
  constexpr int profiled_runs = 5;
  const Profile profile = options.profile ? session.profile(profiled_runs) : Profile();
  if (options.json) {
    Json report({{"version", report_version},
                 {"model", options.subject},
                 {"device", session.device().name()},
                 {"threads", threads()},
                 {"load_ms", session.load_ms()},
                 {"median_ms", median},
                 {"min_ms", times.front()},
                 {"max_ms", times.back()},
                 {"runs", times.size()}});
    if (options.profile) report["profile"] = profile_json(profile);
    std::cout << to_text(report);
  } else {
    print_table({{"device", session.device().name()},
                 {"threads", fmt::format("{}", threads())},
                 {"first result", fmt::format("{:.3f} ms", session.load_ms())},
                 {"median", fmt::format("{:.3f} ms of {} runs, from {:.3f} to {:.3f}", median,
                                        times.size(), times.front(), times.back())}});
    if (options.profile) {
      std::cout << '\n';
      print_table(profile_table(profile));
    }
  }
  if (!options.out.empty()) session.report_outputs();
  return session.inspect(options.json ? std::cerr : std::cout);
}

}  // namespace opdock::tools
