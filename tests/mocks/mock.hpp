// The parts that the mock plugins are made of.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <opdock/sdk/host.hpp>
#include <string_view>
#include <vector>

namespace mock {

/// Handles are small numbers, so that arithmetic on one, or a read through it, fails at once.
namespace opaque_memory {
inline constexpr uint64_t capacity = uint64_t{64} << 20;
od_status* allocate(od_device_handle device, uint64_t bytes, od_memory* memory);
void free(od_device_handle device, od_memory memory);
od_status* copy_in(od_device_handle device, od_stream_handle stream, od_memory target,
                   uint64_t offset, const void* source, uint64_t bytes);
od_status* copy_out(od_device_handle device, od_stream_handle stream, void* target,
                    od_memory source, uint64_t offset, uint64_t bytes);
/// Throws if the range is not inside a live block.
std::byte* address(od_memory memory, uint64_t offset, uint64_t bytes);
}  // namespace opaque_memory

/// Work runs only when something waits for it, so that a missing wait gives a wrong result.
namespace deferred_streams {
const od_streams_extension* extension();
/// Runs `work` at once if there is no stream.
void enqueue(od_stream_handle stream, std::function<void()> work);
/// Runs what is queued, and throws the first fault.
void finish(od_stream_handle stream);
/// Removes what is queued, without running it.
std::deque<std::function<void()>> take_pending(od_stream_handle stream);
/// A new handle to the queue of `stream`, or to a new queue if that is null.
od_stream_handle open(od_stream_handle stream);
/// Runs what every stream has queued, and keeps the faults.
void run_all();
}  // namespace deferred_streams

/// A type that DLPack has not given out.
inline constexpr int32_t dlpack_type = 1000;
const void* interop_extension();

/// Peer copies and graphs on those streams, or null. Each of their functions logs "mock: NAME", and
/// fails if MOCK_FAIL holds its name. MOCK_FAIL=decline makes a copy between devices decline.
const void* peer_or_graph_extension(std::string_view name);
/// Throws if MOCK_FAIL is "capturing" and the calling thread is.
void disturb_capture();

/// The reference backend's kernels, working on opaque memory if `translate` is set.
std::vector<od_kernel> borrowed_kernels(bool translate);

/// Keeps the kernels for good, and lists them in the plugin.
void install(std::vector<od_kernel> kernels, od_plugin& plugin);

}  // namespace mock
