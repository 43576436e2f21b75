// The plugin around the kernels, on gpusim, whose streams run only when something waits for them.
#include <dlfcn.h>

#include <numeric>
#include <opdock/cpp/interop.hpp>
#include <opdock/opdock.hpp>
#include <thread>

#include "mocks/mock_devices.hpp"
#include "support/scoped_variable.hpp"

using namespace opdock;
using test::open;

namespace {

Device gpu(int index = 0) { return open("gpusim:" + std::to_string(index)); }

/// Takes an element of [1, 2], and adds 8 one step at a time: integers form no chain.
Plan lookup_plan(Device device) {
  Recorder recorder;
  Tensor x = take(tensor({1, 2}, device), recorder.input("index", {}, DType::i64));
  for (int i = 0; i < 8; ++i) x = x + 1;
  return recorder.prepare({cast(x, DType::f32)}, {device});
}

Tensor look_up(const Plan& plan, int index) {
  return plan.run({full({}, index, DType::i64, open("reference"))})[0];
}

}  // namespace

TEST_CASE("an upload does not wait for the device, and its source may be reused at once") {
  const Stream stream(gpu());
  const StreamScope scope(stream);
  const Tensor earlier = full({4}, 1, DType::f32, gpu()) + 1;
  const Event computed = stream.record();
  std::vector<int32_t> source(100'000, 7);
  const Tensor x = tensor(source, {100'000}, gpu());
  std::ranges::fill(source, 0);
  CHECK(!computed.done());
  CHECK(x.values<int32_t>() == std::vector<int32_t>(100'000, 7));
}

TEST_CASE("uploads survive the staging buffers coming round, on several streams") {
  const Stream streams[] = {Stream(gpu()), Stream(gpu())};
  std::vector<Tensor> small;
  small.reserve(600);
  for (int i = 0; i < 600; ++i) {
    const StreamScope scope(streams[i % 2]);
    small.push_back(tensor({i}, gpu()));
  }
  for (int i = 0; i < 600; ++i) REQUIRE(small[i].item<int32_t>() == i);
  for (const int64_t count : {1024, 1025, 1 << 17, (1 << 17) + 1, (1 << 22) + (1 << 18) + 3}) {
    std::vector<int32_t> source(count);
    std::iota(source.begin(), source.end(), 0);
    CHECK((tensor(source, {count}, gpu()).values<int32_t>() == source));
  }
}

TEST_CASE("downloads of any length arrive whole, on several threads at once") {
  std::vector<std::jthread> threads;
  for (const int64_t count : {1, (1 << 18) - 1, 1 << 18, (1 << 18) + 1, (3 << 18) + 5}) {
    threads.emplace_back([count] {
      std::vector<int32_t> source(count + 1);
      std::iota(source.begin(), source.end(), count);
      const Tensor whole = tensor(source, {count + 1}, gpu());
      CHECK(std::ranges::equal(slice(whole, 0, 1).values<int32_t>(), std::span(source).subspan(1)));
    });
  }
}

TEST_CASE("a bad index arrives once, and on its own stream only") {
  const Tensor x = tensor({1.F, 2.F}, gpu());
  const Stream other(gpu());
  {
    const StreamScope scope(other);
    take(x, 5);
    take(x, 6);
  }
  CHECK_VALUES(take(x, 1), 2);
  CHECK_FAILS(other.synchronize(), "index 5 is out of range for an axis of 2", OD_OUT_OF_RANGE);
  other.synchronize();
  CHECK_FAILS(take(x, -3).item<float>(), "index -3 is out of range", OD_OUT_OF_RANGE);
}

TEST_CASE("running out of memory leaves the device usable") {
  const auto over_half = static_cast<int64_t>(gpu().info().total_memory / 8 * 5);
  {
    const Tensor kept = empty({over_half}, DType::u8, gpu());
    CHECK_FAILS(empty({over_half}, DType::u8, gpu()), "out of memory", OD_OUT_OF_MEMORY);
    CHECK_VALUES(tensor({1.F}, gpu()) + 1, 2);
  }
  gpu().release_cache();
}

TEST_CASE("a peer copy waits for nothing, and is ordered with both streams") {
  const Stream stream(gpu(0));
  const StreamScope scope(stream);
  const Tensor x = reshape(iota(4, DType::f32, gpu(0)), {2, 2}) * 10;
  const Event computed = stream.record();
  // Its block becomes the copy's target, while work on it is still queued.
  const Tensor total = sum(full({2, 2}, 5, DType::f32, gpu(1)) * 1);
  const Tensor moved = x.to(gpu(1));
  const Tensor turned = transpose(x).to(gpu(1));
  add_into(x, x, 100);
  CHECK(!computed.done());
  SUBCASE("the source is awaited first") { CHECK_VALUES(x, 100, 110, 120, 130); }
  SUBCASE("the target is awaited first") {}
  CHECK_VALUES(moved, 0, 10, 20, 30);
  CHECK_VALUES(turned, 0, 20, 10, 30);
  CHECK_VALUES(total, 20);
}

TEST_CASE("a plan is replayed as a graph, faults included") {
  for (const Device device : {gpu(0), gpu(1)}) {
    const test::Log log(Fallback::error);
    const Plan plan = lookup_plan(device);
    const Tensor results[] = {look_up(plan, 0), look_up(plan, 1), look_up(plan, 0)};
    CHECK_VALUES(
        concat({reshape(results[0], {1}), reshape(results[1], {1}), reshape(results[2], {1})}), 9,
        10, 9);
    CHECK_FAILS(look_up(plan, 2).item<float>(), "index 2 is out of range", OD_OUT_OF_RANGE);
    CHECK_VALUES(look_up(plan, 1), 10);
    CHECK(log.count("is replayed as one graph") == 1);
  }
}

TEST_CASE("beside another user of the GPU, a plan is captured only on request") {
  const auto log_counts = [](const char* words) {
    const test::Log log(Fallback::error);
    const Plan plan = lookup_plan(gpu());
    for (int run = 0; run < 3; ++run) CHECK_VALUES(look_up(plan, run % 2), 9. + run % 2);
    return log.count(words);
  };
  CHECK(log_counts("is replayed as one graph") == 1);
  void* other = dlopen(OTHER_USER, RTLD_NOW);
  REQUIRE(other != nullptr);
  CHECK(log_counts("libother-user.so shows that other code uses the GPU") == 1);
  {
    const test::ScopedVariable setting("OPDOCK_GRAPHS", "on");
    CHECK(log_counts("is replayed as one graph") == 1);
  }
  dlclose(other);
}

TEST_CASE("threads capture while others allocate, launch and wait on the same stream") {
  const test::Log log(Fallback::error);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([] {
      for (int round = 0; round < 10; ++round) {
        const Plan plan = lookup_plan(gpu());
        for (int run = 0; run < 3; ++run) CHECK_VALUES(look_up(plan, run % 2), 9. + run % 2);
        gpu().release_cache();
      }
    });
  }
  threads.clear();
  CHECK(log.count("is replayed as one graph") == 40);
}

TEST_CASE("dropping an exported tensor spoils no capture of another thread") {
  const test::Log log(Fallback::error);
  constexpr int rounds = 200;
  const Tensor shared = full({4}, 1, DType::f32, gpu());
  std::jthread consumer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) to_dlpack(shared, OD_NO_NATIVE_STREAM);
  });
  for (int round = 0; round < rounds; ++round) {
    const Plan plan = lookup_plan(gpu());
    for (int run = 0; run < 2; ++run) CHECK_VALUES(look_up(plan, run), 9. + run);
  }
  consumer = {};
  CHECK(log.count("is replayed as one graph") == rounds);
}
