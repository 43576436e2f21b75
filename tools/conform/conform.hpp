// The conformance kit. docs/conformance.md describes it.
//
// The command never loads the plugin. It starts itself again as workers, which do, and hands them
// cases one at a time, so that a crash or a hang costs one case.
//
// Each folder uses only those after it: run/, suites/, operators/, worker/. reports/ needs none.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conform/result.hpp"

namespace opdock::conform {

struct Options {
  /// `plugin` alone stands for all the devices of that file.
  std::string device;
  std::string plugin;
  std::vector<std::string> device_options;
  /// "quick" or "full". If this is empty, and so is `require`, `onnx` and `model` run only their
  /// own cases.
  std::string level;
  std::string require;
  std::string onnx;
  /// A model whose calls to try, with its --input and --shape.
  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  std::vector<std::string> cases;
  std::vector<std::string> left_out;
  std::vector<std::string> with;
  /// A JSON report, which takes the place of a run.
  std::string from;
  std::string expect;
  std::string json;
  std::string junit;
  std::string html;
  bool in_process = false;
  uint64_t seed = 1;
  /// 0 for the default.
  uint32_t jobs = 0;
  double timeout = 0;
};

/// The hidden subcommand that `certify` starts this program with.
inline constexpr const char* worker_command = "conform-worker";

/// Both give the exit status.
int certify(const Options& options);
int serve_as_worker();

}  // namespace opdock::conform
