// opdock devices. Each plugin is loaded in a process of its own, so that one cannot hide the rest.
#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <opdock/cpp/device.hpp>

#include "command/commands.hpp"
#include "command/report.hpp"
#include "files/json_text.hpp"
#include "process/child.hpp"

namespace opdock::tools {
namespace {

/// The backend that every installation should have, so its absence is worth a line.
constexpr const char* expected_plugin = "cpu";
constexpr std::chrono::seconds load_limit{60};

Json text_or_null(const char* text) { return text != nullptr ? Json(text) : Json(); }

Json describe(Device device) {
  constexpr std::array classes{"unknown", "cpu", "gpu", "accelerator", "simulator", "reference"};
  const od_device_info& info = device.info();
  return {{"name", device.name()},
          {"class", classes.at(info.device_class < classes.size() ? info.device_class : 0)},
          {"description", info.description},
          {"driver", info.driver_version},
          {"priority", info.priority},
          {"host_memory", (info.flags & OD_DEVICE_HOST_MEMORY) != 0},
          {"alignment", info.alignment},
          {"max_allocation", info.max_allocation},
          {"total_memory", info.total_memory}};
}

Json without_devices(const std::string& problem) {
  return {{"version", nullptr}, {"problem", problem}, {"devices", Json::array()}};
}

Json probe_here(const std::string& name) {
  const od_plugin_report& report = load_plugin(name);
  Json devices = Json::array();
  for (uint32_t i = 0; i < report.device_count; ++i)
    devices.push_back(describe(Device(report.devices[i])));
  return {{"version", text_or_null(report.version)},
          {"problem", text_or_null(report.problem)},
          {"devices", devices}};
}

Json probe_in_child(const od_plugin_file& file) {
  Child child({probe_command});
  child.send(to_line(file.name));
  const std::optional<std::string> report = child.receive(load_limit);
  child.finish(load_limit);
  if (report && child.failure().empty()) return Json::parse(*report);
  return without_devices(fmt::format("{} while loading; remove {} or set OPDOCK_DISABLE={}",
                                     child.failure().empty() ? "exited" : child.failure(),
                                     file.path, file.name));
}

Json survey() {
  Json plugins = Json::array();
  const auto add = [&](const char* name, const char* path, const Json& report) {
    plugins.push_back({{"name", name}, {"path", text_or_null(path)}});
    plugins.back().update(report);
  };
  const std::vector<const od_plugin_file*> files = plugin_files();
  if (std::ranges::none_of(files, [](const auto* file) {
        return std::string_view(file->name) == expected_plugin;
      })) {
    try {
      load_plugin(expected_plugin);
    } catch (const Error& error) {
      const std::string_view message = error.what();
      add(expected_plugin, nullptr,
          without_devices(std::string(message.substr(message.find(' ') + 1))));
    }
  }
  for (const od_plugin_file* file : files) add(file->name, file->path, probe_in_child(*file));
  return plugins;
}

void print(const Json& plugins) {
  Table table{{"device", "class", "description"}};
  for (const Json& plugin : plugins) {
    if (plugin["devices"].empty()) {
      table.push_back({plugin["name"], "-",
                       plugin["problem"].is_null() ? "brings operators only" : plugin["problem"]});
    }
    for (const Json& device : plugin["devices"]) {
      std::string text = device["description"];
      if (const std::string driver = device["driver"]; !driver.empty()) text += "; " + driver;
      if (const double bytes = device["total_memory"]; bytes > 0)
        text += fmt::format("; {:.1f} GiB", bytes / (1 << 30));
      table.push_back({device["name"], device["class"], text});
    }
  }
  print_table(table);
}

}  // namespace

int serve_probe(const Options& /*options*/) {
  Channel parent = Channel::to_parent();
  parent.write(to_line(probe_here(Json::parse(parent.read_line().value_or("")))));
  return 0;
}

int list_devices(const Options& options) {
  if (!options.probe.empty()) {
    std::cout << to_text(probe_here(options.probe));
  } else if (options.json) {
    std::cout << to_text({{"version", report_version}, {"plugins", survey()}});
  } else {
    print(survey());
  }
  return 0;
}

}  // namespace opdock::tools
