// A choice of devices is refused, or gives one whose name opens it again.
#include <opdock/runtime.hpp>

#include "fuzzer.hpp"

using namespace opdock;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  [[maybe_unused]] static const bool is_set_up = (add_plugin_folder(MOCK_FOLDER), true);
  Device device;
  if (fuzz::succeeds([&] { device = Device(std::string(fuzz::as_text(data, size))); }))
    fuzz::insist(Device(device.name()) == device, "a device's name opens another");
  return 0;
}
