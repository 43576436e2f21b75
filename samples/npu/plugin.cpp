// A backend for a simulated NPU as real ones are: two chips with little memory of their own, no f64
// and no i64, products in bf16, and an 8-bit matrix unit.
#include <atomic>
#include <charconv>
#include <cstring>
#include <string_view>

#include "kernel_table.hpp"
#include "launch.hpp"
#include "registers.hpp"

namespace npu {
namespace {

using opdock::Error;
using opdock::sdk::guard;

constexpr uint64_t mebibyte = uint64_t{1} << 20;
constexpr uint64_t whole_memory = 256 * mebibyte;
constexpr uint64_t alignment = 16;

constexpr od_device_option memory_option{
    sizeof(od_device_option), "memory",
    "The MiB of the chip that this process may use, from 1 to 256."};
constexpr od_device_option int8_option{
    sizeof(od_device_option), "int8",
    "'off' powers the 8-bit matrix unit down. The default is 'on'."};
constexpr std::array options{&memory_option, &int8_option};

/// The manifest's kernels, parted into those that every chip has and those of its 8-bit unit.
struct Kernels {
  Kernels() {
    for (const od_kernel* kernel : kernel_table())
      (std::string_view(kernel->operator_name) == "int_matmul" ? int8 : common).push_back(kernel);
  }

  std::vector<const od_kernel*> common;
  std::vector<const od_kernel*> int8;
};

/// Never destroyed, since the host may read it while the process exits.
const Kernels& all_kernels() {
  static const Kernels* const kernels = new Kernels;
  return *kernels;
}

struct Chip {
  std::atomic<uint64_t> used_bytes = 0;
  od_device_info info{.struct_size = sizeof(od_device_info),
                      .device_class = OD_CLASS_SIMULATOR,
                      .handle = this,
                      .description = "a simulated NPU",
                      .driver_version = "1.0",
                      .alignment = alignment,
                      .max_allocation = whole_memory,
                      .total_memory = whole_memory,
                      .dtypes = dtypes.data(),
                      .dtype_count = dtypes.size(),
                      .product_bits = product_bits,
                      .function_ulps = function_ulps,
                      .flush_denormals = OD_FLUSH_DENORMALS_F32,
                      .kernels = all_kernels().int8.data(),
                      .options = options.data(),
                      .kernel_count = static_cast<uint32_t>(all_kernels().int8.size()),
                      .option_count = options.size()};
};

Chip& chip_of(od_device_handle device) { return *static_cast<Chip*>(device); }

od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  static std::array<Chip, 2> chips;
  static const std::array<const od_device_info*, 2> infos{&chips[0].info, &chips[1].info};
  *devices = infos.data();
  *count = infos.size();
  return nullptr;
}

od_status* set_option(od_device_handle device, const char* name, const char* text) {
  return guard([&] {
    od_device_info& info = chip_of(device).info;
    const std::string_view value = text;
    if (std::string_view(name) == int8_option.name) {
      if (value != "on" && value != "off") throw Error(OD_INVALID_ARGUMENT, "write on or off");
      info.kernel_count = value == "on" ? static_cast<uint32_t>(all_kernels().int8.size()) : 0;
      return;
    }
    uint64_t size = 0;
    const char* end = text + value.size();
    if (std::from_chars(text, end, size).ptr != end || size == 0 || size > whole_memory / mebibyte)
      throw Error(OD_INVALID_ARGUMENT, "write a number from 1 to 256");
    info.max_allocation = info.total_memory = size * mebibyte;
  });
}

od_status* query_free_bytes(od_device_handle device, uint64_t* bytes) {
  const Chip& chip = chip_of(device);
  *bytes = chip.info.total_memory - chip.used_bytes;
  return nullptr;
}

od_status* allocate(od_device_handle device, uint64_t bytes, od_memory* memory) {
  return guard([&] {
    Chip& chip = chip_of(device);
    const auto check_room = [&](uint64_t used) {
      if (bytes > chip.info.total_memory - used) throw Error(OD_OUT_OF_MEMORY, "the chip is full");
    };
    uint64_t used = chip.used_bytes;
    check_room(used);
    auto block = std::make_unique<Block>(bytes, std::make_unique_for_overwrite<std::byte[]>(bytes));
    while (!chip.used_bytes.compare_exchange_weak(used, used + bytes)) check_room(used);
    *memory = block.release();
  });
}

void release(od_device_handle device, od_memory memory) {
  const std::unique_ptr<Block> block(static_cast<Block*>(memory));
  chip_of(device).used_bytes -= block->size;
}

od_status* copy_in(od_device_handle /*device*/, od_stream_handle stream, od_memory target,
                   uint64_t offset, const void* source, uint64_t bytes) {
  return guard([&] {
    queue_of(stream).drain();
    std::memcpy(address_of(target, offset), source, bytes);
  });
}

od_status* copy_out(od_device_handle /*device*/, od_stream_handle stream, void* target,
                    od_memory source, uint64_t offset, uint64_t bytes) {
  return guard([&] {
    queue_of(stream).drain();
    std::memcpy(target, address_of(source, offset), bytes);
    queue_of(stream).report_fault();
  });
}

const void* extension(const char* name) {
  return std::string_view(name) == OD_EXTENSION_STREAMS ? &streams_extension : nullptr;
}

}  // namespace
}  // namespace npu

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  opdock::sdk::host = host;
  const std::vector<const od_kernel*>& kernels = npu::all_kernels().common;
  static const od_plugin plugin{OD_PLUGIN_HEADER,
                                .version = "1.0",
                                .list_devices = npu::list_devices,
                                .allocate = npu::allocate,
                                .free = npu::release,
                                .copy_in = npu::copy_in,
                                .copy_out = npu::copy_out,
                                .extension = npu::extension,
                                .kernels = kernels.data(),
                                .kernel_count = static_cast<uint32_t>(kernels.size()),
                                .prepared_bytes = 1024,
                                .set_option = npu::set_option,
                                .query_free_bytes = npu::query_free_bytes};
  return &plugin;
}
