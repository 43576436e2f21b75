#include <atomic>
#include <opdock/opdock.hpp>
#include <thread>

#include "mocks/mock_devices.hpp"
#include "support/forked_child.hpp"

using namespace opdock;
using test::in_child;
using test::open;

namespace {

/// Made before any plugin is loaded, so destroyed after the plugins' own state.
struct Survivors {
  std::vector<Tensor> tensors;
  std::vector<Plan> plans;
  std::vector<Stream> streams;
} survivors;

}  // namespace

// The test is this program's exit status.
TEST_CASE("tensors, plans and streams outlive main, with work in flight") {
  for (const char* name : {"auto,reference", "plain", "queued"}) {
    const Device device = open(name);
    const StreamScope scope(survivors.streams.emplace_back(device));
    Recorder recorder;
    const Plan& plan = survivors.plans.emplace_back(
        recorder.prepare({softmax(recorder.input("x", {64}) + 1)}, {device}));
    survivors.tensors.push_back(plan.run({zeros({64}, DType::f32, device)})[0]);
  }
  CHECK(!survivors.streams.back().record().done());
}

TEST_CASE("a forked child computes on the host, whatever other threads were doing") {
  const Device host = open("auto,reference");
  const Tensor x = full({200000}, 1, DType::f32, host);
  CHECK_VALUES(sum(x + x), 400000);
  std::atomic<bool> stop = false;
  std::thread busy([&] {
    for (int64_t length = 1; !stop; length = length % 5000 + 1)
      empty({length * 1000}, DType::u8, host);
  });
  for (int i = 0; i < 10; ++i)
    CHECK(in_child([&] { return sum(x * 3).item<float>() == 600000; }) == 0);
  stop = true;
  busy.join();
}

TEST_CASE("a device with a driver refuses to work in a forked child") {
  const Tensor x = tensor({1.F}, open("queued"));
  CHECK_VALUES(x + 1, 2);
  const auto is_refused = [&] {
    try {
      return !(x + 1);
    } catch (const Error& error) {
      return error.code() == OD_DEVICE_ERROR &&
             std::string(error.what()).find("forked") != std::string::npos;
    }
  };
  CHECK(in_child(is_refused) == 0);
  CHECK_VALUES(x + 2, 3);
}
