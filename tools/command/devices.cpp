// opdock devices. Each plugin is loaded in a process of its own, so that one cannot hide the rest.
#include <fmt/ranges.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <opdock/cpp/device.hpp>

#include "command/commands.hpp"
#include "command/report.hpp"
#include "entries/device_options.hpp"
#include "entries/statement.hpp"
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
  const uint64_t free_bytes = device.memory_usage().free_bytes;
  Json options = Json::object();
  for (const od_device_option* option : std::span(info.options, info.option_count))
    options[option->name] = option->description;
  return {{"name", device.name()},
          {"class", classes.at(info.device_class < classes.size() ? info.device_class : 0)},
          {"description", info.description},
          {"driver", info.driver_version},
          {"priority", info.priority},
          {"host_memory", (info.flags & OD_DEVICE_HOST_MEMORY) != 0},
          {"alignment", info.alignment},
          {"max_allocation", info.max_allocation},
          {"total_memory", info.total_memory},
          {"free_bytes", free_bytes != OD_UNKNOWN_BYTES ? Json(free_bytes) : Json()},
          {"pci_id", info.pci_vendor != 0
                         ? Json(fmt::format("{:04x}:{:04x}", info.pci_vendor, info.pci_device))
                         : Json()},
          {"dtypes", stated_dtypes(info)},
          {"precision", stated_precision(info)},
          {"options", options}};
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

std::string size_text(double bytes) {
  return bytes >= 1 << 30 ? fmt::format("{:.1f} GiB", bytes / (1 << 30))
                          : fmt::format("{:.0f} MiB", bytes / (1 << 20));
}

void add_rows(const Json& device, Table& table) {
  std::string text = device["description"];
  if (const std::string driver = device["driver"]; !driver.empty()) text += "; " + driver;
  if (device["pci_id"].is_string()) text += "; PCI " + device["pci_id"].get<std::string>();
  if (const double bytes = device["total_memory"]; bytes > 0) {
    text += "; " + size_text(bytes);
    if (!device["host_memory"] && device["free_bytes"].is_number())
      text += ", " + size_text(device["free_bytes"]) + " free";
  }
  table.push_back({device["name"], device["class"], text});
  const auto add_below = [&](const std::string& line) { table.push_back({"", "", line}); };
  if (const std::vector<std::string> dtypes = device["dtypes"]; !dtypes.empty())
    add_below(fmt::format("dtypes: {}", fmt::join(dtypes, " ")));
  if (const std::string precision = device["precision"]; !precision.empty())
    add_below("precision: " + precision);
  for (const auto& [name, description] : device["options"].items())
    add_below(fmt::format("option {}: {}", name, description.get<std::string>()));
}

void print(const Json& plugins) {
  Table table{{"device", "class", "description"}};
  for (const Json& plugin : plugins) {
    if (plugin["devices"].empty()) {
      table.push_back({plugin["name"], "-",
                       plugin["problem"].is_null() ? "brings operators only" : plugin["problem"]});
    }
    for (const Json& device : plugin["devices"]) add_rows(device, table);
  }
  print_table(table);
}

}  // namespace

Device open_device(const Options& options) {
  const Device device(options.device);
  set_device_options(device.members(), options.device_options);
  return device;
}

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
