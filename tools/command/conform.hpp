// The options of opdock conform.
#pragma once

#include <CLI/CLI.hpp>

#include "conform/conform.hpp"

namespace opdock::tools {

inline void add_conform_options(CLI::App* command, conform::Options& options,
                                const CLI::Validator& not_empty) {
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return command->add_option(name, value, help)->type_name(type);
  };
  const auto one_of = [](std::vector<std::string> words) {
    return CLI::IsMember(std::move(words), CLI::ignore_case);
  };
  add("--plugin", options.plugin, "FILE",
      "The plugin's library: all its devices, or that of --device")
      ->check(not_empty);
  add("--with", options.with, "NAME",
      "Also load this plugin, for whose operators there are kernels")
      ->allow_extra_args(false);
  add("--level", options.level, "", "How much to try [quick]")
      ->transform(one_of({"quick", "full"}));
  CLI::Option* require =
      add("--require", options.require, "", "Fail unless the verdict is this level or a higher one")
          ->transform(one_of({conform::level_names.begin(), conform::level_names.end()}));
  add("--onnx", options.onnx, "DIR",
      "Run the models there; with --level or --require, the other suites too")
      ->check(not_empty);
  add("--model", options.model, "M.onnx",
      "Try that model's own calls; with --level or --require, the other suites too")
      ->check(not_empty);
  CLI::Option* cases =
      add("--case", options.cases, "ID",
          "Run only this case, or those that a pattern with * names; may be repeated")
          ->check(not_empty)
          ->allow_extra_args(false)
          ->excludes(require);
  add("--without", options.left_out, "ID", "Leave these cases out; may be repeated")
      ->check(not_empty)
      ->allow_extra_args(false)
      ->excludes(require);
  command
      ->add_flag("--in-process", options.in_process,
                 "Run those cases without a worker, as for a debugger")
      ->needs(cases);
  add("--expect", options.expect, "FILE", "Known failures, each with its reason")->check(not_empty);
  add("--json", options.json, "FILE", "Write the report as JSON")->check(not_empty);
  add("--junit", options.junit, "FILE", "Write it as JUnit XML")->check(not_empty);
  add("--html", options.html, "FILE", "Write it as one web page")->check(not_empty);
  add("--seed", options.seed, "N", "Draws other trials for the same cases [1]")
      ->check(CLI::Range(0LL, 1LL << 53).description(""));
  add("--jobs", options.jobs, "N", "Worker processes [one for each processor, at most 4]")
      ->check(CLI::Range(1, 256).description(""));
  add("--timeout", options.timeout, "SECONDS",
      "When one trial counts as hung [20; 120 for full and for models]")
      ->check(CLI::Range(0.01, 86400.0).description(""));
  CLI::Option* from =
      add("--from", options.from, "FILE", "Run nothing, but take the results from this JSON report")
          ->check(not_empty);
  for (const char* of_a_run :
       {"--device", "--device-option", "--plugin", "--with", "--level", "--require", "--onnx",
        "--model", "--without", "--in-process", "--seed", "--jobs", "--timeout"})
    from->excludes(of_a_run);
}

}  // namespace opdock::tools
