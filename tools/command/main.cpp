// The command line of `opdock`.
#include <CLI/CLI.hpp>
#include <cerrno>
#include <iostream>
#include <system_error>

#include "command/commands.hpp"
#include "command/conform.hpp"
#include "entries/entries.hpp"
#include "process/program.hpp"

namespace opdock::tools {
namespace {

/// A script's unset variable must not pass for an option that was left out.
std::string refuse_empty(const std::string& value) { return value.empty() ? "it is empty" : ""; }

std::string usage_message(const CLI::App* app, const CLI::Error& error) {
  const std::vector<CLI::App*> chosen = app->get_subcommands();
  const std::string cause = std::string("opdock: ") + error.what() + "\n";
  return chosen.empty() ? cause + app->help()
                        : cause + "See `opdock " + chosen[0]->get_name() + " --help`.\n";
}

std::string need_assignment(const std::string& value) {
  const size_t equals = value.find('=');
  return equals == 0 || equals == std::string::npos ? "wanted NAME=VALUE, not '" + value + "'" : "";
}

void add_device(CLI::App* command, Options& options) {
  command
      ->add_option("--device", options.device,
                   "cpu, cuda:1, a list such as cuda,cpu, a group such as npu:0+npu:1, or auto "
                   "[OPDOCK_DEVICE, else auto]")
      ->type_name("D");
  command
      ->add_option("--device-option", options.device_options,
                   "One of the options that `opdock devices` lists; repeat for each")
      ->type_name("[D.]NAME=VALUE")
      ->check(need_assignment)
      ->allow_extra_args(false);
}

/// Such as the fallback's warning, or the name of a plugin that `auto` has left out.
void print_warning(void* /*context*/, od_log_level level, const char* message) {
  if (level == OD_LOG_WARNING) std::cerr << std::string("opdock: warning: ") + message + '\n';
}

void add_out(CLI::App* command, Options& options) {
  command
      ->add_option("--out", options.out,
                   "Write output i to DIR/i.npy, and the names to DIR/outputs.json")
      ->type_name("DIR")
      ->check(refuse_empty);
}

CLI::Option* add_input(CLI::App* command, Options& options) {
  return command
      ->add_option(
          "--input", options.assignments,
          "One of the model's inputs, from .npy, .npz or .pb, or a map from .json; repeat for "
          "each. An .npz without NAME= gives all its arrays")
      ->type_name("[NAME=]FILE")
      ->allow_extra_args(false);
}

CLI::Option* add_shape(CLI::App* command, Options& options) {
  return command
      ->add_option("--shape", options.shapes,
                   "The shape of an input that is made up [free extents are 1]")
      ->type_name("NAME=1x128")
      ->allow_extra_args(false);
}

CLI::Option* add_no_rewrites(CLI::App* command, Options& options) {
  return command->add_flag("--no-rewrites", options.no_rewrites,
                           "Run the model's operators one by one, with none fused");
}

void add_model_options(CLI::App* command, Options& options) {
  command->add_option("model", options.subject, "The .onnx file")->required();
  add_input(command, options);
  add_device(command, options);
  add_out(command, options);
  command->add_option("--threads", options.threads, "Host threads [one for each processor]")
      ->check(CLI::Range(1, 1024));
  const auto set_policy = [&](const std::string& name) {
    options.fallback = name == "allow"  ? Fallback::allow
                       : name == "warn" ? Fallback::warn
                                        : Fallback::error;
  };
  command
      ->add_option_function<std::string>("--fallback", set_policy,
                                         "What to do when an operator needs the host [warn]")
      ->transform(CLI::IsMember({"allow", "warn", "error"}, CLI::ignore_case));
  add_no_rewrites(command, options);
  command->add_flag("--explain", options.explain, "Show where each operator runs, and why");
  command->add_option("--trace", options.trace, "Write a Chrome trace of the kernels and transfers")
      ->type_name("FILE")
      ->check(refuse_empty);
  command
      ->add_option("--compare", options.compare,
                   "Run each step on this device too, and name those that disagree")
      ->type_name("D")
      ->check(refuse_empty);
}

std::string versions_text() {
  uint32_t schema_version = 0;
  for (const Operator& op : operators())
    schema_version = std::max(schema_version, schema_of(op.name()).version());
  return std::string("opdock ") + od_version() + "\nABI " + std::to_string(OD_ABI_MAJOR) + "." +
         std::to_string(OD_ABI_MINOR) + "\nschema " + std::to_string(schema_version);
}

void finish_printing() {
  if (std::cout.flush()) return;
  // The write that failed may lie far back, so one more finds the cause.
  std::cout.clear();
  const int cause = (std::cout << '\n').flush() ? EIO : errno;
  throw Error(OD_INVALID_FILE,
              "cannot write to standard output: " + std::generic_category().message(cause));
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Runs tensor operators and ONNX models on devices that are plugins.", "opdock");
  app.set_version_flag("--version", versions_text);
  // Else on Windows a path that starts with a slash is taken for an option.
  app.allow_windows_style_options(false);
  app.require_subcommand(0, 1);
  app.failure_message(usage_message);
  std::function<int(const Options&)> chosen;
  const auto add = [&](const char* name, const char* summary, const decltype(chosen)& command) {
    return app.add_subcommand(name, summary)->callback([&chosen, command] { chosen = command; });
  };

  CLI::App* devices =
      add("devices", "List every plugin with its devices, or why it has none", list_devices);
  devices
      ->add_option("--probe", options.probe, "Load one plugin in this process, as for a debugger")
      ->type_name("NAME")
      ->check(refuse_empty);
  CLI::App* ops = add("ops", "List every operator and its route on a device", list_operators);
  add_device(ops, options);
  CLI::Option* model =
      ops->add_option(
             "--model", options.subject,
             "Say whether this model will run; with --device, rank the kernels that it lacks")
          ->type_name("M.onnx")
          ->check(refuse_empty);
  ops->add_flag("--onnx", options.onnx, "List the supported ONNX operators instead")
      ->excludes(model);
  add_input(ops, options)->needs(model);
  add_shape(ops, options)->needs(model);
  add_no_rewrites(ops, options)->needs(model);
  CLI::App* call = add("call", "Run one operator", call_operator);
  call->add_option("operator", options.subject, "As `opdock ops` lists it")->required();
  call->add_option("arguments", options.assignments,
                   "NAME=FILE.npy for a tensor, NAME=VALUE for the rest; lists as 1,2");
  add_device(call, options);
  add_out(call, options);
  add_model_options(add("run", "Run an ONNX model", run_model), options);
  CLI::App* bench = add("bench", "Time an ONNX model", [](const Options& given) {
    return given.prompt != 0 || given.generate != 0 ? bench_decoding(given) : bench_model(given);
  });
  add_model_options(bench, options);
  add_shape(bench, options);
  bench->add_flag("--profile", options.profile, "Show the time of each operator, and its rates");
  const auto add_tokens = [&](const char* name, uint32_t& count, const char* text) {
    bench->add_option(name, count, text)
        ->type_name("N")
        ->check(CLI::Range(1, 1 << 24).description(""))
        ->excludes("--shape", "--out", "--explain", "--compare");
  };
  add_tokens("--prompt-tokens", options.prompt,
             "Time a generative model on a prompt of so many tokens [128]");
  add_tokens("--generate", options.generate, "Time so many tokens after that prompt [32]");
  conform::Options kit;
  CLI::App* conform = add("conform", "Test a backend, and give it a level", [&](const Options&) {
    kit.device = options.device;
    kit.device_options = options.device_options;
    kit.inputs = options.assignments;
    kit.shapes = options.shapes;
    return conform::certify(kit);
  });
  add_device(conform, options);
  add_conform_options(conform, kit, CLI::Validator(refuse_empty, ""));
  add_input(conform, options)->needs("--model");
  add_shape(conform, options)->needs("--model");
  add(conform::worker_command, "", [](const Options&) {
    return conform::serve_as_worker();
  })->group("");
  add(probe_command, "", serve_probe)->group("");
  CLI::App* scaffold = add("new-backend", "Write the project of a new backend", new_backend);
  scaffold->add_option("name", options.subject, "What users will write as --device")->required();
  scaffold->add_option("--dir", options.out, "The folder to write to [./NAME]")
      ->type_name("DIR")
      ->check(refuse_empty);
  for (CLI::App* command : {devices, ops, bench})
    command->add_flag("--json", options.json, "Print JSON");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (chosen == nullptr) {
    std::cerr << app.help();
    return 2;
  }
  // What a worker prints is put down to its plugin.
  if (!app.got_subcommand(conform::worker_command)) od_set_log_handler(print_warning, nullptr);
  const int status = chosen(options);
  finish_printing();
  return status;
}

}  // namespace
}  // namespace opdock::tools

int main(int argc, char** argv) {
  opdock::tools::prepare_program();
  try {
    return opdock::tools::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "opdock: " << error.what() << '\n';
    return dynamic_cast<const opdock::tools::UsageError*>(&error) != nullptr ? 2 : 1;
  }
}
