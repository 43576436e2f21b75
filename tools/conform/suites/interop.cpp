// The device suite's cases for the interop extension. The runtime stands for the other library too.
#include <opdock/cpp/interop.hpp>

#include "conform/suites/device.hpp"
#include "conform/suites/suites.hpp"

namespace opdock::conform {
namespace {

void shared_memory(const Subject& subject, CaseRun& run) {
  constexpr int64_t room = 1024;
  constexpr int64_t size = 100;
  for (const int64_t offset : {0, 1, 256, 777}) {
    Bytes expected = noise(room, run.seed + offset);
    const Tensor whole = from_bytes(expected, {room}, DType::u8, subject.device);
    const Bytes written = noise(size, ~run.seed);
    from_dlpack(to_dlpack(whole.view({size}, {1}, offset)), subject.device).write(written);
    std::ranges::copy(written, expected.begin() + offset);
    Bytes found(room);
    whole.read(found);
    require_same(fmt::format("after a write through its export at offset {}, a tensor", offset),
                 expected, found);
  }
}

void place_before_the_start(const Subject& subject, CaseRun& run) {
  constexpr int64_t size = 700;
  constexpr int64_t backwards = -1;
  Bytes expected = noise(size, run.seed);
  const Tensor whole = from_bytes(expected, {size}, DType::u8, subject.device);
  dlpack::Owned last = to_dlpack(whole.view({1}, {1}, size - 1));
  last->view.shape = &size;
  last->view.strides = &backwards;
  Bytes found(size);
  from_dlpack(std::move(last), subject.device).read(found);
  std::ranges::reverse(expected);
  require_same("an import with a negative stride", expected, found);
}

void shared_streams(const Subject& subject, CaseRun& run) {
  constexpr int64_t size = 1 << 20;
  od_device* device = subject.device.raw();
  const Stream theirs(subject.device);
  const auto native = detail::result_of<od_native_stream>(od_stream_to_native, theirs.raw());
  for (const od_native_stream consumer : {native, od_native_stream{0}}) {
    const Bytes expected = noise(size, run.seed + static_cast<uint64_t>(consumer == 0));
    dlpack::Owned shared =
        to_dlpack(from_bytes(expected, {size}, DType::u8, subject.device), consumer);
    const detail::Owned<od_stream, od_stream_destroy> borrowed(
        detail::result_of<od_stream*>(od_stream_from_native, device, consumer));
    check(od_stream_set_current(device, borrowed.get()));
    const Tensor imported = from_dlpack(std::move(shared), subject.device);
    check(od_stream_set_current(device, nullptr));
    Bytes found(size);
    imported.read(found);
    require_same("on a native stream that was held back, an export", expected, found);
  }
  // It fails, or crashes, if the stream went with the one that borrowed it.
  theirs.synchronize();
}

}  // namespace

void add_interop_cases(const Subject& subject, Cases& cases) {
  if (subject.extension(OD_EXTENSION_INTEROP) == nullptr) return;
  add_device_cases(
      subject, {{"interop/memory", shared_memory}, {"interop/backwards", place_before_the_start}},
      cases);
  if (subject.extension(OD_EXTENSION_STREAMS) != nullptr)
    add_device_cases(subject, {{"interop/streams", shared_streams}}, cases);
}

}  // namespace opdock::conform
