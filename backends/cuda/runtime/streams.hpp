// The streams extension: streams with their error words, and events.
#pragma once

#include <opdock/abi/streams.h>

#include <memory>
#include <type_traits>

#include "runtime/cards.hpp"

namespace opdock::gpu {

struct Destroy {
  void operator()(cudaStream_t stream) const noexcept;
  void operator()(cudaEvent_t event) const noexcept;
};
using OwnedStream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, Destroy>;
using OwnedEvent = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, Destroy>;

/// On the current device. It does not wait for the application's default stream.
OwnedStream make_stream();
/// Completes with what is queued so far on `stream`, which is of the current device.
OwnedEvent mark(cudaStream_t stream);
/// `stream` is of the current device; the event may be of any.
void hold_back(cudaStream_t stream, cudaEvent_t event);

inline const Queue& queue_of(od_stream_handle handle) { return *static_cast<Queue*>(handle); }

/// A stream of the extension whose work goes to `stream`, which stays its owner's to destroy.
od_stream_handle borrow_stream(Card& card, cudaStream_t stream);

/// Waits for a stream of the extension, and throws the fault in its error word, once.
void finish(od_stream_handle handle);
/// The second half of that, for a caller that has just waited.
void report_fault(od_stream_handle handle);

const od_streams_extension* streams_extension();

}  // namespace opdock::gpu
