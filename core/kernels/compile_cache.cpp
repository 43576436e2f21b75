#include "kernels/compile_cache.hpp"

#include <opdock/c/settings.h>

#include "base/digest.hpp"
#include "base/disk_cache.hpp"
#include "system/unicode.hpp"

namespace opdock::core {
namespace {

/// The file is read only once a plugin uses the cache. By then it may have been replaced.
std::string digest_of_plugin(const Backend& backend) {
  struct Digests {
    ForkSafeMutex mutex;
    std::map<const Backend*, std::string> known;
  };
  Digests& digests = immortal<Digests>();
  const std::lock_guard lock(digests.mutex);
  if (!digests.known.contains(&backend)) {
    const std::filesystem::path file = from_utf8(backend.path);
    const std::string digest = digest_of_file(file);
    digests.known.emplace(&backend, stamp_of_file(file) == backend.stamp ? digest : "");
  }
  return digests.known.at(&backend);
}

}  // namespace

CompileCache::CompileCache(const Device& device, const od_kernel& kernel, const Signature& call) {
  const std::string plugin = digest_of_plugin(device.backend());
  if (plugin.empty()) return;
  Signature key = call;
  const auto add = [&](std::string_view text) { key.add_bytes(text.data(), text.size()); };
  const od_device_info& info = device.info();
  for (const char* text :
       {od_version(), plugin.c_str(), info.description, info.driver_version, kernel.operator_name})
    add(text);
  key.add(uint64_t{info.pci_vendor} << 32 | info.pci_device);
  for (const auto& [option, value] : device.options()) {
    add(option);
    add(value);
  }
  // Which of the operator's kernels it is.
  for (const od_kernel& each : device.kernels(kernel.operator_name))
    key.add(static_cast<uint64_t>(&each == &kernel));
  name_ = digest_of(key.text()) + ".compiled";
}

std::string_view CompileCache::find() {
  if (found_.empty() && !name_.empty()) found_ = disk_cache::read(name_).value_or("");
  return found_;
}

void CompileCache::store(std::string_view compiled) const {
  if (!name_.empty()) disk_cache::write(name_, compiled);
}

}  // namespace opdock::core
