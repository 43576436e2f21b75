#include "conform/suites/stand_in_host.hpp"

#include <map>
#include <mutex>

#include "base/status.hpp"
#include "conform/worker/case.hpp"
#include "system/library.hpp"

namespace opdock::conform {
namespace {

struct Ledger {
  struct Entry {
    od_code code;
    std::string message;
  };

  std::mutex mutex;
  std::map<const od_status*, Entry> statuses;
  uintptr_t last_handle = 0;
  size_t calls = 0;
  bool saw_unknown_status = false;
};

/// It outlives the plugin's exit handlers.
Ledger& the_ledger() {
  static auto* const ledger = new Ledger;
  return *ledger;
}

/// Runs `body` on the ledger, as one call of the host.
template <class Body>
auto in_ledger(Body body) {
  Ledger& ledger = the_ledger();
  const std::lock_guard lock(ledger.mutex);
  ++ledger.calls;
  return body(ledger);
}

const Ledger::Entry& entry_of(const od_status* status) {
  return *in_ledger([&](Ledger& ledger) {
    static const Ledger::Entry none{OD_OK, ""};
    const auto found = ledger.statuses.find(status);
    ledger.saw_unknown_status |= status != nullptr && found == ledger.statuses.end();
    return found != ledger.statuses.end() ? &found->second : &none;
  });
}

template <class... Args>
void count_call(Args... /*args*/) {
  in_ledger([](Ledger&) {});
}

/// The handles are numbers, so a plugin that looks inside one crashes.
od_status* make_status(od_code code, const char* message) {
  return in_ledger([&](Ledger& ledger) {
    auto* status =
        reinterpret_cast<od_status*>(ledger.last_handle += 8);  // NOLINT(performance-no-int-to-ptr)
    ledger.statuses[status] = {code, message != nullptr ? message : ""};
    return status;
  });
}

void free_status(od_status* status) {
  in_ledger([&](Ledger& ledger) {
    ledger.saw_unknown_status |= status != nullptr && ledger.statuses.erase(status) == 0;
  });
}

od_plugin_entry* entry_function_of(const std::string& path) {
  try {
    return reinterpret_cast<od_plugin_entry*>(core::load_function(path, OD_PLUGIN_ENTRY_NAME));
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

StandInHost::StandInHost(const std::string& path, uint16_t major, uint16_t minor) {
  static struct {
    od_host known;
    std::array<void*, 8> later;
  } host{};
  host.known = {
      .struct_size = static_cast<uint32_t>(minor > OD_ABI_MINOR ? sizeof(host) : sizeof(od_host)),
      .abi_major = major,
      .abi_minor = minor,
      .make_status = make_status,
      .status_code = [](const od_status* status) { return entry_of(status).code; },
      .status_message = [](const od_status* status) { return entry_of(status).message.c_str(); },
      .status_free = free_status,
      .log = count_call,
      .thread_budget = [] { return in_ledger([](Ledger&) { return uint32_t{1}; }); },
      .trace_begin = count_call,
      .trace_end = count_call};
  od_plugin_entry* entry = entry_function_of(path);
  if (entry == nullptr) throw Skip("the plugin does not load");
  table_ = entry(&host.known);
  require(table_ != nullptr,
          "{} returned NULL to a host of version {}.{}; return the table, and let the host compare "
          "versions",
          OD_PLUGIN_ENTRY_NAME, major, minor);
}

od_plugin StandInHost::whole_table() const {
  if (table_->struct_size < OD_SIZE_THROUGH(od_plugin, copy_out) ||
      table_->abi_major != OD_ABI_MAJOR || table_->oldest_abi_minor > OD_ABI_MINOR)
    throw Skip("this kit cannot read the plugin's table");
  return core::read_sized(table_, 0, "the table");
}

std::span<const od_device_info* const> StandInHost::list_devices() const {
  const od_plugin table = whole_table();
  const od_device_info* const* devices = nullptr;
  uint32_t count = 0;
  if (table.list_devices != nullptr &&
      take(table.list_devices(&devices, &count), "list_devices") != OD_OK)
    throw Skip("the plugin has no devices");
  require(count == 0 || (devices != nullptr && std::count(devices, devices + count, nullptr) == 0),
          "list_devices gave NULL for a device");
  return {devices, count};
}

size_t StandInHost::calls() {
  return in_ledger([](Ledger& ledger) { return --ledger.calls; });
}

od_code StandInHost::take(od_status* status, std::string_view function) {
  if (status == nullptr) return OD_OK;
  require(in_ledger([&](Ledger& ledger) { return ledger.statuses.contains(status); }),
          "{} returned a status that is not a live one from make_status; make a new one for each "
          "failure",
          function);
  const Ledger::Entry entry = entry_of(status);
  free_status(status);
  require(entry.code != OD_OK, "{} returned a status with the code OD_OK; success is NULL",
          function);
  require(!entry.message.empty(), "{} failed without a message; say what went wrong", function);
  return entry.code;
}

void StandInHost::check_statuses() {
  in_ledger([](Ledger& ledger) {
    require(!ledger.saw_unknown_status, "the plugin used a status after it was freed");
    if (!ledger.statuses.empty())
      fail("the plugin neither returned nor freed the status '{}'",
           ledger.statuses.begin()->second.message);
  });
}

}  // namespace opdock::conform
