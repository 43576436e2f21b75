#include "conform/run/subject_file.hpp"

#include <nlohmann/json.hpp>
#include <opdock/cpp/device.hpp>

#include "conform/run/sha256.hpp"
#include "files/file.hpp"
#include "system/environment.hpp"

namespace opdock::conform {
namespace {

const od_plugin_file* file_named(const std::string& name) {
  for (const od_plugin_file* file : plugin_files()) {
    if (file->name == name) return file;
  }
  return nullptr;
}

/// A bare name needs no loading, so that a plugin which does not load still gets its ABI suite.
const od_plugin_file& choose(std::string choice, Workplace& workplace) {
  if (const od_plugin_file* file = file_named(choice)) return *file;
  Setup setup;
  // A space is the default device.
  setup.choice = choice.empty() ? " " : choice;
  choice = Worker(workplace).ask({{"setup", setup}})["device"];
  const size_t colon = choice.find(':');
  if (colon != std::string::npos)
    workplace.setup.device_index = std::stoul(choice.substr(colon + 1));
  const od_plugin_file* file = file_named(choice.substr(0, colon));
  if (file == nullptr)
    throw Error(OD_NOT_FOUND, "the plugin of " + choice + " has just been removed");
  return *file;
}

}  // namespace

void locate_subject(const Options& options, Workplace& workplace) {
  const od_plugin_file& file =
      options.plugin.empty() ? choose(options.device, workplace) : add_plugin_file(options.plugin);
  workplace.setup.subject = {
      .plugin = file.name, .path = file.path, .sha256 = sha256_of(tools::read_file(file.path))};
  if (file_named("reference") == nullptr) {
    throw Error(OD_NOT_FOUND,
                "the kit compares with the reference backend, but its plugin was not found; "
                "install opdock again");
  }
  // The fallback loads every plugin, and another one's crash must not count against this one.
  std::string others;
  for (const od_plugin_file* other : plugin_files()) {
    const std::string name = other->name;
    if (name != file.name && name != "reference" && name != "cpu" &&
        std::ranges::count(options.with, name) == 0)
      others += name + ",";
  }
  for (const std::string& name : options.with) {
    if (file_named(name) == nullptr)
      throw Error(OD_NOT_FOUND,
                  "--with " + name + ": no such plugin; add its folder to OPDOCK_PLUGIN_PATH");
  }
  workplace.environment["OPDOCK_DISABLE"] = others + core::environment("OPDOCK_DISABLE");
  // Else AddressSanitizer, if it is there, ends the process that asks for too much memory.
  workplace.environment["ASAN_OPTIONS"] =
      "allocator_may_return_null=1:" + core::environment("ASAN_OPTIONS");
  // Idle threads that spin would take the processors of the other workers.
  if (std::getenv("OMP_WAIT_POLICY") == nullptr)
    workplace.environment["OMP_WAIT_POLICY"] = "passive";
}

}  // namespace opdock::conform
