#include "runtime/copies.hpp"

#include "runtime/errors.hpp"
#include "runtime/streams.hpp"

namespace opdock::gpu {
namespace {

std::byte* address_of(od_memory memory, uint64_t offset) {
  return static_cast<std::byte*>(memory) + offset;
}

/// Lets the current card reach another directly. Where it cannot, the driver stages the copies.
void open_link(Card& card, const Card& peer) {
  const std::lock_guard lock(card.peers_mutex);
  if (!card.known_peers.insert(peer.ordinal).second) return;
  int is_possible = 0;
  check(cudaDeviceCanAccessPeer(&is_possible, card.ordinal, peer.ordinal), "asking about a peer");
  if (is_possible == 0) return;
  const cudaError_t answer = cudaDeviceEnablePeerAccess(peer.ordinal, 0);
  if (answer == cudaErrorPeerAccessAlreadyEnabled) return forget_last_error();
  check_quietly(answer, "enabling direct copies between two devices");
}

/// On the source's stream, with its card current.
void queue_copy(const od_copy_end& target, const od_copy_end& source, uint64_t bytes) {
  Card& card = card_of(source.device);
  const Card& peer = card_of(target.device);
  std::byte* const to = address_of(target.memory, target.offset);
  const std::byte* const from = address_of(source.memory, source.offset);
  cudaStream_t stream = queue_of(source.stream).stream;
  if (&card == &peer) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream),
          "copying within the device");
    return;
  }
  open_link(card, peer);
  check(cudaMemcpyPeerAsync(to, peer.ordinal, from, card.ordinal, bytes, stream),
        "copying between devices");
}

od_status* copy(const od_copy_end* target, const od_copy_end* source, uint64_t bytes) {
  return guard_on_card(target->device, [&](Card&) {
    if (target->stream == source->stream) return queue_copy(*target, *source, bytes);
    cudaStream_t receiver = queue_of(target->stream).stream;
    cudaStream_t sender = queue_of(source->stream).stream;
    const OwnedEvent target_is_free = mark(receiver);
    OwnedEvent has_arrived;
    on_card(source->device, [&](Card&) {
      hold_back(sender, target_is_free.get());
      queue_copy(*target, *source, bytes);
      has_arrived = mark(sender);
    });
    hold_back(receiver, has_arrived.get());
  });
}

}  // namespace

od_status* copy_in(od_device_handle device, od_stream_handle stream, od_memory target,
                   uint64_t offset, const void* source, uint64_t bytes) {
  return guard_on_card(device, [&](Card& card) {
    StagingRing& ring =
        bytes <= card.small_uploads.slot_bytes() ? card.small_uploads : card.large_uploads;
    ring.upload(queue_of(stream).stream, address_of(target, offset),
                static_cast<const std::byte*>(source), bytes);
  });
}

od_status* copy_out(od_device_handle device, od_stream_handle stream, void* target,
                    od_memory source, uint64_t offset, uint64_t bytes) {
  return guard_on_card(device, [&](Card& card) {
    card.downloads.download(queue_of(stream).stream, static_cast<std::byte*>(target),
                            address_of(source, offset), bytes);
    report_fault(stream);
  });
}

const od_peer_copy_extension* peer_copy_extension() {
  static constexpr od_peer_copy_extension extension{sizeof(od_peer_copy_extension), copy};
  return &extension;
}

}  // namespace opdock::gpu
