#include <opdock/abi/interop.h>

#include <bit>

#include "mock.hpp"

namespace mock {
namespace {

/// A native stream is the address of one of the plugin's own.
od_stream_handle stream_numbered(od_native_stream native) {
  static const od_stream_handle default_stream = deferred_streams::open(nullptr);
  return native == 0 ? default_stream : std::bit_cast<od_stream_handle>(native);
}

od_status* hold_back_native(od_device_handle device, od_stream_handle stream,
                            od_native_stream native) {
  const od_streams_extension& extension = *deferred_streams::extension();
  od_event_handle event = nullptr;
  if (od_status* failure = extension.record_event(device, stream, &event)) return failure;
  od_status* status = extension.wait_event(device, stream_numbered(native), event);
  extension.destroy_event(device, event);
  return status;
}

const od_interop_extension interop{
    .struct_size = sizeof(od_interop_extension),
    .identify =
        [](od_device_handle device, int32_t* type, int32_t* id) {
          *type = dlpack_type;
          *id = device != nullptr ? 1 : 0;
        },
    .import_memory = [](od_device_handle, void* native, int64_t native_offset, od_memory* memory,
                        uint64_t* offset) -> od_status* {
      *memory = native;
      *offset = static_cast<uint64_t>(native_offset);
      return nullptr;
    },
    .export_memory = [](od_device_handle, od_memory memory, uint64_t offset, void** native,
                        uint64_t* native_offset) -> od_status* {
      *native = memory;
      *native_offset = offset;
      return nullptr;
    },
    .wait_idle = [](od_device_handle) { return opdock::sdk::guard(deferred_streams::run_all); },
    .import_stream =
        [](od_device_handle, od_native_stream native, od_stream_handle* stream) {
          return opdock::sdk::guard(
              [&] { *stream = deferred_streams::open(stream_numbered(native)); });
        },
    .export_stream =
        [](od_device_handle, od_stream_handle stream) {
          return std::bit_cast<od_native_stream>(stream);
        },
    .hold_back_native = hold_back_native};

}  // namespace

const void* interop_extension() { return &interop; }

}  // namespace mock
