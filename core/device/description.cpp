// What a plugin says of one device, and the options that change it.
#include <fmt/format.h>

#include <bit>

#include "device/device.hpp"
#include "schema/suggest.hpp"

namespace opdock::core {

void add_kernels(std::span<const od_kernel* const> kernels, KernelTable& table) {
  for (const od_kernel* entry : kernels) {
    const od_kernel kernel =
        read_sized(entry, OD_SIZE_THROUGH(od_kernel, run), "one of its od_kernel");
    need_functions("od_kernel", {{"operator_name", kernel.operator_name != nullptr},
                                 {"dtypes", kernel.dtypes != nullptr},
                                 {"run", kernel.run != nullptr}});
    table[kernel.operator_name].push_back(kernel);
  }
}

od_device_info read_device_info(const od_device_info* given) {
  constexpr uint64_t no_limit = uint64_t{1} << 62;
  od_device_info info =
      read_sized(given, OD_SIZE_THROUGH(od_device_info, alignment), "one of its od_device_info");
  if (info.alignment < 8 || !std::has_single_bit(info.alignment))
    refuse("od_device_info.alignment is {}, but must be a power of two, 8 or more", info.alignment);
  if (info.description == nullptr) info.description = "";
  if (info.driver_version == nullptr) info.driver_version = "";
  if (info.max_allocation == 0 || info.max_allocation > no_limit) info.max_allocation = no_limit;
  listed(info.dtypes, info.dtype_count, "od_device_info.dtypes");
  KernelTable kernels;
  add_kernels(listed(info.kernels, info.kernel_count, "od_device_info.kernels"), kernels);
  for (const od_device_option* option :
       listed(info.options, info.option_count, "od_device_info.options")) {
    required(
        read_sized(option, OD_SIZE_THROUGH(od_device_option, name), "one of its od_device_option")
            .name,
        "od_device_option.name");
  }
  return info;
}

void Device::read_description() {
  od_device_info info = read_device_info(given_);
  KernelTable kernels;
  add_kernels({info.kernels, info.kernel_count}, kernels);
  if (!kernels.empty()) add_kernels({table().kernels, table().kernel_count}, kernels);
  if (options_.empty()) {
    for (const od_device_option* given : std::span(info.options, info.option_count)) {
      od_device_option& option = options_.emplace_back(read_sized(given, 0, "an option"));
      if (option.description == nullptr) option.description = "";
    }
    for (const od_device_option& option : options_) option_pointers_.push_back(&option);
  }
  info.options = option_pointers_.data();
  info.option_count = static_cast<uint32_t>(option_pointers_.size());
  kernels_ = std::move(kernels);
  info_ = info;
}

bool Device::has_option(std::string_view option) const {
  return std::ranges::any_of(options_,
                             [&](const od_device_option& each) { return each.name == option; });
}

void Device::set_option(const std::string& option, const std::string& value) {
  if (options_.empty()) refuse("{}: it has no options, so leave out '{}'", name(), option);
  if (!has_option(option)) {
    std::vector<std::string> names;
    names.reserve(options_.size());
    for (const od_device_option& each : options_) names.emplace_back(each.name);
    refuse("{}: it has no option '{}'{}", name(), option,
           schema::suggestion_and_list(option, names));
  }
  const auto earlier = option_values_.find(option);
  if (earlier != option_values_.end() && earlier->second == value) return;
  if (is_in_use_) {
    refuse("{}: it is in use, so its option '{}' is fixed; set it before the first tensor or model",
           name(), option);
  }
  need_functions("od_plugin", {{"set_option", table().set_option != nullptr}});
  check(table().set_option(info_.handle, option.c_str(), value.c_str()),
        fmt::format("{}: {}={}", name(), option, value));
  option_values_[option] = value;
  read_description();
}

}  // namespace opdock::core
