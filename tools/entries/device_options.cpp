#include "entries/device_options.hpp"

#include <algorithm>
#include <functional>
#include <span>

namespace opdock::tools {
namespace {

bool has_option(Device device, const std::string& name) {
  return std::ranges::any_of(std::span(device.info().options, device.info().option_count),
                             [&](const od_device_option* option) { return option->name == name; });
}

void set_option(std::vector<Device> devices, std::string name, const std::string& value) {
  const auto has_it = [&](Device device) { return has_option(device, name); };
  const size_t dot = name.find('.');
  if (dot != std::string::npos && std::ranges::none_of(devices, has_it)) {
    const std::string owner = name.substr(0, dot);
    std::string names;
    for (const Device device : devices) names += (names.empty() ? "" : ", ") + device.name();
    std::erase_if(devices, [&](Device device) {
      const std::string own = device.name();
      return own != owner && own + ":0" != owner && !own.starts_with(owner + ":");
    });
    if (devices.empty()) {
      throw Error(OD_INVALID_ARGUMENT, "--device-option " + name + ": '" + owner +
                                           "' is not among the devices: " + names);
    }
    name.erase(0, dot + 1);
  }
  // If none has it, the first one says which it has.
  if (std::ranges::any_of(devices, has_it)) std::erase_if(devices, std::not_fn(has_it));
  for (const Device device : devices) device.set_option(name, value);
}

}  // namespace

void set_device_options(const std::vector<Device>& devices,
                        const std::vector<std::string>& assignments) {
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    set_option(devices, assignment.substr(0, equals), assignment.substr(equals + 1));
  }
}

}  // namespace opdock::tools
