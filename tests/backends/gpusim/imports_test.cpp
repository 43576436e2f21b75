// Tensors in a GPU's memory that are shared with another library.
#include <opdock/cpp/interop.hpp>
#include <opdock/opdock.hpp>

#include "support/checks.hpp"

namespace opdock::test {
namespace {

TEST_CASE("an output may overlap an input that was imported separately") {
  const Device device("gpusim");
  constexpr int64_t count = 4096;
  constexpr int64_t shift = 1024;
  for (const bool is_planned : {false, true}) {
    const Tensor whole = iota(count + shift, DType::f32, device);
    const Tensor head = from_dlpack(to_dlpack(slice(whole, 0, 0, count)));
    const Tensor tail = from_dlpack(to_dlpack(slice(whole, 0, shift)));
    if (is_planned) {
      Recorder recorder;
      recorder.prepare({-recorder.input("x", {count})}, {device}).run({head}, {tail});
    } else {
      neg_into(tail, head);
    }
    CHECK(tail.values<float>() == (-iota(count, DType::f32, device)).values<float>());
  }
}

od_native_stream native_of(const Stream& stream) {
  return detail::result_of<od_native_stream>(od_stream_to_native, stream.raw());
}

/// A consumer, with work on its own stream that stays queued until something waits for it.
struct BusyConsumer {
  BusyConsumer() { device.release_cache(); }

  /// Takes an export, starts on it, and lets go of it.
  Event use_and_drop(const Tensor& x) const {
    const dlpack::Owned shared = to_dlpack(x, native_of(stream));
    const StreamScope scope(stream);
    neg_into(own, own);
    return stream.record();
  }

  Device device{"gpusim"};
  Stream stream{device};
  Tensor own = zeros({1}, DType::f32, device);
};

TEST_CASE_FIXTURE(BusyConsumer, "dropping an export waits for nothing, and its memory is held") {
  Tensor x = zeros({100}, DType::f32, device);
  const Tensor other = zeros({100}, DType::f32, device);
  const od_memory memory = od_tensor_describe(x.raw())->memory;
  const Event work = use_and_drop(x);
  x = {};
  CHECK(od_tensor_describe(neg(other).raw())->memory != memory);
  CHECK(!work.done());
  device.release_cache();
  CHECK(work.done());
}

TEST_CASE_FIXTURE(BusyConsumer, "the next use of a tensor follows the consumer that dropped it") {
  const Tensor x = zeros({100}, DType::f32, device);
  const Event work = use_and_drop(x);
  add_into(x, x, 1);
  CHECK(work.done());
}

TEST_CASE_FIXTURE(BusyConsumer,
                  "dropped exports hold little memory, and yield it when it is needed") {
  const auto total = static_cast<int64_t>(device.info().total_memory);
  const uint64_t before = device.memory_usage().reserved_bytes;
  for (int i = 0; i < 20; ++i) use_and_drop(empty({total / 128}, DType::u8, device));
  CHECK(device.memory_usage().reserved_bytes - before <= total / 16);

  device.release_cache();
  std::vector<Tensor> filling;
  filling.reserve(63);
  for (int i = 0; i < 63; ++i) filling.push_back(empty({total / 64}, DType::u8, device));
  const Event work = use_and_drop(std::exchange(filling.back(), {}));
  CHECK_NOTHROW(empty({total / 64}, DType::u8, device));
  CHECK(work.done());
  filling.clear();
  device.release_cache();
}

TEST_CASE("dropping an import waits for nothing, and its producer gets it back after the work") {
  const Device device("gpusim");
  const Stream stream(device);
  const StreamScope scope(stream);
  const Tensor x = tensor({1.F, 2.F}, device);
  const dlpack::Owned described = to_dlpack(x, native_of(stream));
  bool is_deleted = false;
  dlpack::Managed foreign = *described;
  foreign.context = &is_deleted;
  foreign.deleter = [](dlpack::Managed* self) { *static_cast<bool*>(self->context) = true; };
  Tensor imported = from_dlpack(dlpack::Owned(&foreign));
  const Tensor y = neg(imported);
  // The simulator takes a step when it is asked about an event again, so each is asked once.
  const Event work = stream.record();
  const Event computed = stream.record();
  imported = {};
  CHECK(!work.done());
  CHECK(!is_deleted);

  // What the producer queues on the default stream from now on cannot overtake that work.
  const detail::Owned<od_stream, od_stream_destroy> theirs(
      detail::result_of<od_stream*>(od_stream_from_native, device.raw(), 0));
  check(od_stream_synchronize(theirs.get()));
  CHECK(computed.done());
  CHECK(y.values<float>() == std::vector{-1.F, -2.F});
  device.synchronize();
  CHECK(is_deleted);
}

}  // namespace
}  // namespace opdock::test
