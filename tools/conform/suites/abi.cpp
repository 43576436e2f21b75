// The ABI suite: the plugin's file and tables, and how it meets hosts of other versions.
#include <fmt/ranges.h>
#include <opdock/abi/graphs.h>
#include <opdock/abi/interop.h>
#include <opdock/abi/peer_copy.h>
#include <opdock/abi/subgraphs.h>

#include "base/status.hpp"
#include "conform/suites/stand_in_host.hpp"
#include "conform/suites/suites.hpp"
#include "entries/example_call.hpp"
#include "schema/suggest.hpp"
#include "system/linkage.hpp"

namespace opdock::conform {
namespace {

struct Plugin {
  Identity identity;
  uint32_t device_index;
  std::vector<std::string>& notes;

  const std::string& path() const { return identity.path; }
  /// For the cases that have nothing to add to the reason that `loads` gives.
  Subject load() const {
    try {
      return {identity.plugin, device_index};
    } catch (const Failure&) {
      throw Skip("the plugin does not load");
    }
  }
};

void loads(const Plugin& plugin) {
  const Subject subject(plugin.identity.plugin, plugin.device_index);
}

void exports(const Plugin& plugin) {
  constexpr size_t most_shown = 5;
  core::Linkage linkage;
  try {
    linkage = core::read_linkage(plugin.path());
  } catch (const Error& error) {
    if (error.code() == OD_UNSUPPORTED) throw Skip(error.what());
    throw;
  }
  require(std::erase(linkage.exports, OD_PLUGIN_ENTRY_NAME) != 0,
          "it does not export {}; mark that function with OD_PLUGIN_EXPORT", OD_PLUGIN_ENTRY_NAME);
  // Linkers add these by themselves.
  for (const char* name : {"_init", "_fini", "_edata", "_end", "__bss_start"})
    std::erase(linkage.exports, name);
  const size_t count = linkage.exports.size();
  linkage.exports.resize(std::min(count, most_shown));
  require(
      count == 0,
      "it exports {} more than {}, such as {}, and an application's symbol of the same name would "
      "take its place; build it with opdock_add_backend, or link it with a version script",
      count, OD_PLUGIN_ENTRY_NAME, fmt::join(linkage.exports, ", "));
  for (const std::string& library : linkage.libraries) {
    require(!library.starts_with("libopdock"),
            "it links {}, which ties it to one release; use the od_host table instead", library);
  }
}

/// The size of a struct in ABI 1.0. Only those that have grown since are listed.
template <class T>
constexpr size_t first_size = sizeof(T);
template <>
constexpr size_t first_size<od_plugin> = offsetof(od_plugin, prepared_bytes);
template <>
constexpr size_t first_size<od_kernel> = offsetof(od_kernel, unpack);
template <>
constexpr size_t first_size<od_subgraphs_extension> = offsetof(od_subgraphs_extension, unpack);
template <>
constexpr size_t first_size<od_device_info> = offsetof(od_device_info, dtypes);
template <>
constexpr size_t first_size<od_streams_extension> =
    offsetof(od_streams_extension, record_timed_event);

/// A struct is as large as it was in the version that its writer was built with.
template <class T>
void check_size(const T* sized, std::string_view name, const od_plugin& table) {
  require(sized != nullptr, "an {} is NULL", name);
  const std::array sizes{first_size<T>, sizeof(T)};
  static_assert(std::tuple_size_v<decltype(sizes)> == OD_ABI_MINOR + 1, "add the new version");
  const size_t minor = std::min<size_t>(table.abi_minor, OD_ABI_MINOR);
  const uint32_t size = sized->struct_size;
  require(table.abi_minor > OD_ABI_MINOR ? size >= sizes[minor] : size == sizes[minor],
          "{} has a struct_size of {} in a plugin of version {}.{}, but has {} bytes in {}.{}; set "
          "it with sizeof",
          name, size, table.abi_major, table.abi_minor, sizes[minor], OD_ABI_MAJOR, minor);
}

void struct_sizes(const Plugin& plugin) {
  const StandInHost host(plugin.path());
  if (host.table()->abi_major == OD_ABI_MAJOR) check_size(host.table(), "od_plugin", *host.table());
  const od_plugin table = host.whole_table();
  for (const od_kernel* kernel :
       core::listed(table.kernels, table.kernel_count, "od_plugin.kernels"))
    check_size(kernel, "od_kernel", table);
  for (const od_operator_def* op :
       core::listed(table.operators, table.operator_count, "od_plugin.operators"))
    check_size(op, "od_operator_def", table);
  for (const od_device_info* device : host.list_devices()) {
    check_size(device, "od_device_info", table);
    const od_device_info info = core::read_sized(device, 0, "a device");
    for (const od_kernel* kernel :
         core::listed(info.kernels, info.kernel_count, "od_device_info.kernels"))
      check_size(kernel, "od_kernel", table);
    for (const od_device_option* option :
         core::listed(info.options, info.option_count, "od_device_info.options"))
      check_size(option, "od_device_option", table);
  }
  if (table.extension == nullptr) return;
  if (const void* found = table.extension(OD_EXTENSION_STREAMS))
    check_size(static_cast<const od_streams_extension*>(found), "od_streams_extension", table);
  if (const void* found = table.extension(OD_EXTENSION_PEER_COPY))
    check_size(static_cast<const od_peer_copy_extension*>(found), "od_peer_copy_extension", table);
  if (const void* found = table.extension(OD_EXTENSION_GRAPHS))
    check_size(static_cast<const od_graphs_extension*>(found), "od_graphs_extension", table);
  if (const void* found = table.extension(OD_EXTENSION_INTEROP))
    check_size(static_cast<const od_interop_extension*>(found), "od_interop_extension", table);
  if (const void* found = table.extension(OD_EXTENSION_SUBGRAPHS)) {
    const auto* subgraphs = static_cast<const od_subgraphs_extension*>(found);
    check_size(subgraphs, "od_subgraphs_extension", table);
    for (const od_claimable* entry : std::span(subgraphs->claimables, subgraphs->claimable_count))
      check_size(entry, "od_claimable", table);
  }
}

void version(const Plugin& plugin) {
  const od_plugin& table = *StandInHost(plugin.path()).table();
  require(table.struct_size >= offsetof(od_plugin, version),
          "its table has no versions; open it with OD_PLUGIN_HEADER");
  require(table.abi_major == OD_ABI_MAJOR && table.oldest_abi_minor <= OD_ABI_MINOR,
          "it needs plugin ABI {}.{}, but this kit speaks {}.{}; use the kit of the release that "
          "it was built for",
          table.abi_major, table.oldest_abi_minor, OD_ABI_MAJOR, OD_ABI_MINOR);
  require(table.oldest_abi_minor <= table.abi_minor,
          "it was built with minor version {}, but asks for hosts of {} or later", table.abi_minor,
          table.oldest_abi_minor);
}

void newer_host(const Plugin& plugin) {
  const StandInHost host(plugin.path(), OD_ABI_MAJOR, OD_ABI_MINOR + 100);
  try {
    host.list_devices();
  } catch (const Skip&) {
    // The case `loads` fails if the present host gets none either.
    fail(
        "it has no devices for a host of a later minor version; compare versions and sizes with "
        ">=");
  }
}

void other_major(const Plugin& plugin) {
  const StandInHost host(plugin.path(), OD_ABI_MAJOR + 1, 0);
  require(StandInHost::calls() == 0,
          "{} called a host of another major version, whose functions may be anywhere; do such "
          "work in list_devices",
          OD_PLUGIN_ENTRY_NAME);
}

void errors(const Plugin& plugin) {
  const StandInHost host(plugin.path());
  const od_plugin table = host.whole_table();
  for (const od_device_info* entry : host.list_devices()) {
    const od_device_info device = core::read_sized(entry, 0, "a device");
    constexpr uint64_t too_much = uint64_t{1} << 56;
    if (table.allocate == nullptr || table.free == nullptr) throw Skip("the plugin does not load");
    for (int i = 0; i < 2; ++i) {
      od_memory memory = nullptr;
      if (StandInHost::take(table.allocate(device.handle, too_much, &memory), "allocate") == OD_OK)
        fail("allocate claims to have found {} bytes", too_much);
      require(StandInHost::take(table.allocate(device.handle, 64, &memory), "allocate") == OD_OK,
              "after one failure, allocate fails for 64 bytes too");
      table.free(device.handle, memory);
    }
  }
  StandInHost::check_statuses();
}

void devices(const Plugin& plugin) {
  const StandInHost host(plugin.path());
  const bool is_newer = host.table()->abi_minor > OD_ABI_MINOR;
  for (const od_device_info* entry : host.list_devices()) {
    const od_device_info device = core::read_sized(entry, 0, "a device");
    require(is_newer ||
                (device.device_class >= OD_CLASS_CPU && device.device_class <= OD_CLASS_REFERENCE),
            "device_class is {}; set it to one of OD_CLASS_...", device.device_class);
    require(is_newer || (device.flags & ~uint32_t{OD_DEVICE_HOST_MEMORY}) == 0,
            "a device has the unknown flags {:#x}", device.flags);
    require(
        is_newer || (device.flush_denormals &
                     ~uint32_t{OD_FLUSH_DENORMALS_F32 | OD_FLUSH_DENORMALS_F16}) == 0,
        "flush_denormals is {:#x}; set it from OD_FLUSH_DENORMALS_F32 and OD_FLUSH_DENORMALS_F16",
        device.flush_denormals);
    require(device.product_bits == 0 || (device.product_bits >= 4 && device.product_bits <= 24),
            "product_bits is {}; write 8 for bf16, 11 for TF32, or 0 for the bits of the dtype",
            device.product_bits);
    require(device.option_count == 0 || host.whole_table().set_option != nullptr,
            "a device lists options, but the plugin's set_option is NULL");
    if (device.dtype_count == 0) continue;
    for (const od_dtype dtype : core::listed(device.dtypes, device.dtype_count, "dtypes")) {
      require(is_newer || !name_of(static_cast<DType>(dtype)).empty(),
              "a device states {:#x}, which is no dtype", dtype);
    }
    require(lists(device, DType::f32) && lists(device, DType::i32),
            "a device states dtypes without f32 or i32, in which decompositions compute and index");
  }
}

void extensions(const Plugin& plugin) {
  const StandInHost host(plugin.path());
  const od_plugin table = host.whole_table();
  host.list_devices();
  if (table.extension == nullptr) return;
  for (const char* name : {"", "stream", "streams2", "Streams", "no_such_extension"})
    require(table.extension(name) == nullptr,
            "it offers the extension '{}', which does not exist; return NULL for an unknown name",
            name);
}

void kernels(const Plugin& plugin) {
  const Subject subject = plugin.load();
  const bool is_newer = subject.table.abi_minor > OD_ABI_MINOR;
  std::vector<std::string> names;
  uint32_t newest = 0;
  for (const Entry& entry : subject.entries) {
    names.push_back(entry.schema.name);
    if (entry.schema.domain().empty()) newest = std::max(newest, entry.schema.version());
  }
  for (const od_kernel& kernel : subject.kernels) {
    const std::string name = kernel.operator_name;
    const Entry* entry = subject.find(name);
    // One that is newer than this kit, or that another plugin brings, may well exist.
    const auto is_own_domain = [&](const Entry& other) {
      return !other.schema.domain().empty() && name.starts_with(other.schema.domain() + "::");
    };
    const bool is_foreign = name.find("::") != std::string::npos &&
                            std::ranges::none_of(subject.entries, is_own_domain);
    if (entry == nullptr && (kernel.schema_version > newest || is_foreign)) continue;
    if (entry == nullptr)
      fail("it has a kernel for '{}', but no operator has that name{}; the host ignores it", name,
           schema::suggestion(name, names));
    require(entry->schema.kind != schema::Kind::view,
            "it has a kernel for {}, a view, which never runs one", name);
    require(is_newer || (kernel.flags & ~uint32_t{OD_KERNEL_STRIDED | OD_KERNEL_UNALIGNED}) == 0,
            "the kernel for {} has the unknown flags {:#x}", name, kernel.flags);
    bool is_usable = false;
    std::vector<std::string_view> unused;
    for (const od_dtype dtype : std::span(kernel.dtypes, kernel.dtype_count)) {
      require(is_newer || !name_of(static_cast<DType>(dtype)).empty(),
              "the kernel for {} lists {:#x}, which is no dtype", name, dtype);
      is_usable |= entry->schema.takes(static_cast<DType>(dtype));
      if (!entry->schema.takes(static_cast<DType>(dtype)))
        unused.push_back(name_of(static_cast<DType>(dtype)));
    }
    if (is_usable && !unused.empty() && !is_newer) {
      plugin.notes.push_back(
          fmt::format("the kernel for {} lists {}, which that operator lacks, so it never runs for "
                      "that; take it off the list",
                      name, fmt::join(unused, " ")));
    }
    require(is_usable || is_newer, "the kernel for {} takes none of that operator's dtypes", name);
  }
}

/// The kit draws its calls around the example, so an operator whose example fails might have none.
void examples(const Plugin& plugin) {
  const Subject subject = plugin.load();
  for (const Entry& entry : subject.entries) {
    for (const DType dtype :
         entry.schema.domain().empty() ? std::vector<DType>() : entry.schema.dtypes) {
      try {
        entry.op.explain(tools::example_call(entry.schema, dtype, subject.reference), {},
                         subject.reference);
      } catch (const Error& error) {
        require(error.code() == OD_UNSUPPORTED, "the example in its schema fails for {}: {}",
                name_of(dtype), error.what());
      }
    }
  }
}

/// The worker then exits, and the coordinator sees how.
void exit_with_work(const Plugin& plugin) {
  const Subject subject = plugin.load();
  set_fallback(Fallback::allow);
  static Tensor alive;
  alive = full({1 << 16}, 1, DType::f32, subject.device);
  for (int i = 0; i < 4; ++i) alive = call("add", {alive, alive});
}

}  // namespace

void add_abi_cases(const Identity& plugin, Cases& cases) {
  constexpr std::pair<const char*, void (*)(const Plugin&)> checks[] = {
      {"loads", loads},           {"exports", exports},
      {"version", version},       {"struct-sizes", struct_sizes},
      {"newer-host", newer_host}, {"other-major", other_major},
      {"errors", errors},         {"devices", devices},
      {"extensions", extensions}, {"kernels", kernels},
      {"examples", examples},     {"exit", exit_with_work}};
  for (const auto& [name, check] : checks) {
    cases.push_back({fmt::format("abi/{}", name), "abi", [plugin, body = check](CaseRun& run) {
                       body({plugin, run.device_index, run.result.notes});
                     }});
  }
}

}  // namespace opdock::conform
