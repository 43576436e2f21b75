// The library's two exports, and the factory that shows opdock's devices to ONNX Runtime.
//
// Note [Order of release]
// An application may unregister the library while its sessions and tensors live. ONNX Runtime then
// releases the factory and closes the library, but goes on calling both. So the library is never
// unloaded, and factories, the devices' allocators and the transfer are never freed.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <opdock/cpp/settings.hpp>

#include "device_memory.hpp"
#include "provider.hpp"
#include "session_allocator.hpp"

namespace opdock::ort {
namespace {

/// A registration under "opdock:CHOICE" offers only that device, as od_device_open reads it.
constexpr std::string_view choice_prefix = "opdock:";

/// Best first. Simulators and the reference are among them only if OPDOCK_DEVICE names one.
std::vector<Device> present_devices(const OrtLogger* logger) {
  load_all_plugins();
  std::vector<Device> devices;
  for (const od_plugin_file* file : plugin_files()) {
    const od_plugin_report& report = load_plugin(file->name);
    if (report.problem != nullptr)
      log(logger, ORT_LOGGING_LEVEL_INFO, fmt::format("{}: {}", file->name, report.problem));
    for (od_device* device : std::span(report.devices, report.device_count)) {
      const od_device_class kind = od_device_describe(device)->device_class;
      if (kind != OD_CLASS_SIMULATOR && kind != OD_CLASS_REFERENCE) devices.emplace_back(device);
    }
  }
  std::ranges::stable_sort(devices, std::greater(),
                           [](const Device& device) { return device.info().priority; });
  if (const char* named = std::getenv("OPDOCK_DEVICE"); named != nullptr && *named != '\0') {
    const Device device("");
    std::erase(devices, device);
    devices.insert(devices.begin(), device);
  }
  return devices;
}

/// ONNX Runtime has no class for a simulator, which goes by the memory that it works in.
OrtHardwareDeviceType hardware_type_of(Device device) {
  switch (device.info().device_class) {
    case OD_CLASS_CPU: return OrtHardwareDeviceType_CPU;
    case OD_CLASS_GPU: return OrtHardwareDeviceType_GPU;
    case OD_CLASS_ACCELERATOR: return OrtHardwareDeviceType_NPU;
    default:
      return works_in_host_memory(device) ? OrtHardwareDeviceType_CPU : OrtHardwareDeviceType_NPU;
  }
}

Owned<OrtKeyValuePairs> metadata_of(Device device) {
  OrtKeyValuePairs* pairs = nullptr;
  api().CreateKeyValuePairs(&pairs);
  Owned<OrtKeyValuePairs> metadata(pairs, api().ReleaseKeyValuePairs);
  const auto add = [&](const std::string& key, const std::string& value) {
    api().AddKeyValuePair(pairs, key.c_str(), value.c_str());
  };
  constexpr std::array classes = {"", "cpu", "gpu", "accelerator", "simulator", "reference"};
  const od_device_info& info = device.info();
  add("device", device.name());
  add("class", info.device_class < classes.size() ? classes[info.device_class] : "");
  add("description", info.description);
  add("driver_version", info.driver_version);
  for (const Device member : device.members()) {
    for (const od_device_option* option :
         std::span(member.info().options, member.info().option_count))
      add(fmt::format("option.{}", option->name), option->description ? option->description : "");
  }
  return metadata;
}

class Factory : public OrtEpFactory {
 public:
  Factory(std::vector<Device> devices, const OrtLogger* logger);

 private:
  size_t offer(std::span<OrtEpDevice*> slots);
  OrtEpDevice* ep_device_of(Device device);

  std::vector<Device> devices_;
  const OrtLogger* logger_;
  /// Kept within reach of a leak checker. See Note [Order of release].
  std::vector<OrtHardwareDevice*> hardware_;
};

Factory::Factory(std::vector<Device> devices, const OrtLogger* logger)
    : OrtEpFactory{}, devices_(std::move(devices)), logger_(logger) {
  ort_version_supported = api_version;
  GetName = [](const OrtEpFactory*) noexcept { return provider_name; };
  GetVendor = [](const OrtEpFactory*) noexcept { return "opdock"; };
  GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  GetVersion = [](const OrtEpFactory*) noexcept { return od_version(); };
  IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* /*discovered*/,
                           size_t /*discovered_count*/, OrtEpDevice** slots, size_t slot_count,
                           size_t* count) noexcept {
    return as_status([&] { *count = static_cast<Factory*>(self)->offer({slots, slot_count}); });
  };
  CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*,
                const OrtKeyValuePairs* const* metadata, size_t count,
                const OrtSessionOptions* options, const OrtLogger* session_logger,
                OrtEp** provider) noexcept {
    return as_status([&] {
      if (count != 1) {
        throw Error(OD_INVALID_ARGUMENT,
                    fmt::format("a session takes one device, not {}; for several, register the "
                                "library under the name of a group, such as 'opdock:npu:0+npu:1'",
                                count));
      }
      const Device device(api().GetKeyValue(metadata[0], "device"));
      *provider = create_provider(device, options, session_logger);
    });
  };
  ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { release_provider(provider); };
  CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo* info, const OrtKeyValuePairs*,
                       OrtAllocator** allocator) noexcept {
    return as_status([&] { *allocator = info != nullptr ? allocator_for(info) : nullptr; });
  };
  ReleaseAllocator = [](OrtEpFactory*, OrtAllocator* allocator) noexcept {
    SessionAllocator::unwrap(allocator);
  };
  CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = data_transfer();
    return nullptr;
  };
}

size_t Factory::offer(std::span<OrtEpDevice*> slots) {
  std::vector<Owned<OrtEpDevice>> offered;
  for (const Device device : devices_) {
    if (offered.size() < slots.size()) {
      offered.emplace_back(ep_device_of(device), ep_api().ReleaseEpDevice);
      if (!works_in_host_memory(device))
        check(ep_api().EpDevice_AddAllocatorInfo(offered.back().get(), memory_info_of(device)));
    } else {
      log(logger_, ORT_LOGGING_LEVEL_WARNING,
          fmt::format("ONNX Runtime lists only {0} devices of a library; to use {1}, register it "
                      "again under the name '{2}{1}'",
                      slots.size(), device.name(), choice_prefix));
    }
  }
  for (size_t i = 0; i < offered.size(); ++i) slots[i] = offered[i].release();
  return offered.size();
}

/// ONNX Runtime's own discovery misses most of what plugins drive, so each gets new hardware.
OrtEpDevice* Factory::ep_device_of(Device device) {
  const od_device_info& info = device.info();
  const Owned<OrtKeyValuePairs> metadata = metadata_of(device);
  const std::string plugin = device.name().substr(0, device.name().find_first_of(":+"));
  hardware_.push_back(get<OrtHardwareDevice*>(ep_api().CreateHardwareDevice,
                                              hardware_type_of(device), info.pci_vendor,
                                              info.pci_device, plugin.c_str(), metadata.get()));
  return get<OrtEpDevice*>(ep_api().CreateEpDevice, this, hardware_.back(), metadata.get(),
                           nullptr);
}

OrtEpFactory* create_factory(std::string_view registration, const OrtLogger* logger) {
  std::vector<Device> devices =
      registration.starts_with(choice_prefix)
          ? std::vector{Device(std::string(registration.substr(choice_prefix.size())))}
          : present_devices(logger);
  // ONNX Runtime registers one library at a time.
  static auto* const factories = new std::deque<Factory>;
  return &factories->emplace_back(std::move(devices), logger);
}

}  // namespace
}  // namespace opdock::ort

OD_EXPORT OrtStatus* CreateEpFactories(const char* registration, const OrtApiBase* base,
                                       const OrtLogger* logger, OrtEpFactory** factories,
                                       size_t capacity, size_t* count) {
  using namespace opdock::ort;
  if (OrtStatus* status = connect(*base)) return status;
  return as_status([&] {
    *count = std::min<size_t>(capacity, 1);
    if (*count != 0) factories[0] = create_factory(registration, logger);
  });
}

OD_EXPORT OrtStatus* ReleaseEpFactory(OrtEpFactory* /*factory*/) { return nullptr; }
