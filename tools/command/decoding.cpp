// opdock bench --prompt-tokens N --generate N.
#include <fmt/core.h>

#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <opdock/cpp/factories.hpp>
#include <opdock/onnx.hpp>

#include "command/commands.hpp"
#include "command/profile.hpp"
#include "command/report.hpp"
#include "files/file.hpp"
#include "files/json_text.hpp"
#include "inputs/inputs.hpp"

namespace opdock::tools {
namespace {

NamedTensors tensors_in(const NamedValues& values) {
  NamedTensors tensors;
  for (const auto& [name, value] : values) tensors.emplace(name, value.tensor());
  return tensors;
}

template <class Work>
double milliseconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

double median_of(std::vector<double> times) {
  std::ranges::sort(times);
  return (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
}

/// Greedy generation after a made-up prompt.
class Generation {
 public:
  Generation(const Model& model, const Options& options)
      : prompt_(options.prompt != 0 ? options.prompt : 128),
        count_(options.generate != 0 ? options.generate : 32),
        host_(model.device().host()),
        decoder_(model.decoder(std::ssize(prompt_) + count_,
                               tensors_in(read_inputs(model, options.assignments, &std::cerr)))) {
    // Every vocabulary has the first few ids.
    for (size_t i = 0; i < prompt_.size(); ++i) prompt_[i] = static_cast<int64_t>(1 + i * i % 29);
  }

  int64_t prompt_length() const { return std::ssize(prompt_); }
  int64_t count() const { return count_; }

  double take_prompt() {
    decoder_.rewind(0);
    return step(prompt_);
  }

  std::vector<double> generate() {
    decoder_.rewind(prompt_length());
    std::vector<double> times(static_cast<size_t>(count_));
    for (double& time : times) time = step({next_});
    return times;
  }

 private:
  /// Reading the logits counts, and choosing among them does not.
  double step(const std::vector<int64_t>& ids) {
    const Tensor tokens = tensor(ids, {1, std::ssize(ids)}, host_);
    std::vector<float> logits;
    const double time = milliseconds_of([&] { logits = decoder_.step(tokens).values<float>(); });
    next_ = std::ranges::max_element(logits) - logits.begin();
    return time;
  }

  std::vector<int64_t> prompt_;
  int64_t count_;
  Device host_;
  Decoder decoder_;
  int64_t next_ = 0;
};

template <class Work>
Profile profile_of_work(const Work& work, int64_t runs) {
  start_trace(TraceTiming::work);
  work();
  return profile_of(stop_trace(), static_cast<int>(runs));
}

}  // namespace

int bench_decoding(const Options& options) {
  set_threads(options.threads);
  std::unique_ptr<Generation> made;
  Device device;
  const double load_ms = milliseconds_of([&] {
    const Model model(Path(options.subject), {open_device(options), options.threads,
                                              options.fallback, !options.no_rewrites});
    device = model.device();
    made = std::make_unique<Generation>(model, options);
    made->take_prompt();
  });
  Generation& generation = *made;
  const double prompt_ms =
      median_of({generation.take_prompt(), generation.take_prompt(), generation.take_prompt()});
  const std::vector<double> token_ms = generation.generate();
  const double median = median_of(token_ms);
  Profile of_prompt;
  Profile of_token;
  if (options.profile) {
    of_prompt = profile_of_work([&] { generation.take_prompt(); }, 1);
    of_token = profile_of_work([&] { generation.generate(); }, generation.count());
  }
  if (!options.trace.empty()) {
    start_trace();
    generation.take_prompt();
    generation.generate();
    write_file(options.trace, stop_trace());
  }

  if (options.json) {
    Json report({{"version", report_version},
                 {"model", options.subject},
                 {"device", device.name()},
                 {"threads", threads()},
                 {"load_ms", load_ms},
                 {"prompt_tokens", generation.prompt_length()},
                 {"prompt_ms", prompt_ms},
                 {"median_token_ms", median},
                 {"token_ms", token_ms}});
    if (options.profile) {
      report["prompt_profile"] = profile_json(of_prompt);
      report["token_profile"] = profile_json(of_token);
    }
    std::cout << to_text(report);
    return 0;
  }
  print_table(
      {{"device", device.name()},
       {"threads", fmt::format("{}", threads())},
       {"first result", fmt::format("{:.3f} ms", load_ms)},
       {"prompt", fmt::format("{:.3f} ms for {} tokens, {:.0f} tokens/s", prompt_ms,
                              generation.prompt_length(),
                              1e3 * static_cast<double>(generation.prompt_length()) / prompt_ms)},
       {"each token",
        fmt::format("{:.3f} ms, the median of {}, from {:.3f} to {:.3f}; {:.0f} tokens/s", median,
                    token_ms.size(), std::ranges::min(token_ms), std::ranges::max(token_ms),
                    1e3 / median)}});
  if (options.profile) {
    std::cout << "\nthe prompt\n";
    print_table(profile_table(of_prompt));
    std::cout << "\neach token\n";
    print_table(profile_table(of_token));
  }
  return 0;
}

}  // namespace opdock::tools
