// Counts what calls and plans take from the heap, on cpu.
#include <atomic>
#include <cstdlib>
#include <functional>
#include <opdock/opdock.hpp>

#include "support/checks.hpp"

using namespace opdock;

namespace {

std::atomic<size_t> heap_allocations = 0;

/// Of the third time, from the heap and from the device.
size_t allocations_of(const std::function<void()>& body) {
  const auto so_far = [] { return Device("cpu").memory_usage().allocations; };
  body();
  body();
  const uint64_t from_device = so_far();
  const size_t from_heap = heap_allocations;
  body();
  const size_t count = heap_allocations - from_heap;
  return count + (so_far() - from_device);
}

}  // namespace

void* operator new(size_t bytes) {
  ++heap_allocations;
  if (void* memory = std::malloc(bytes + 1)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

TEST_CASE("a known call allocates only its output") {
  const Tensor x = zeros({4, 4}, DType::f32, Device("cpu"));
  const Tensor y = x + 1;
  // None, unless a sanitizer watches the heap.
  const size_t tensor = allocations_of([&] { empty({4, 4}, DType::f32, x.device()); });
  REQUIRE(allocations_of([] { Recorder(); }) != 0);
  CHECK(allocations_of([&] { add_into(y, x, 1.5); }) == 0);
  CHECK(allocations_of([&] { matmul_into(y, y, x); }) == 0);
  CHECK(allocations_of([&] { transpose(x); }) <= tensor / 2);
  CHECK(allocations_of([&] { x + y; }) == tensor);
  CHECK(allocations_of([&] { sum(x); }) == tensor);
  CHECK(allocations_of([&] { softmax(x); }) == tensor);
  CHECK(allocations_of([&] { matmul(x, y); }) == tensor);
}

TEST_CASE("a plan allocates only its outputs") {
  const Device device("cpu");
  const Tensor weight = full({96, 96}, 0.5, DType::f32, device);
  Recorder recorder;
  Tensor y = recorder.input("x", {96, 96});
  for (int i = 0; i < 3; ++i) y = softmax(relu(matmul(y, weight) + 1) * transpose(y));
  const Plan plan = recorder.prepare({y, sum(concat({y, -y}, 1))}, {device});
  const Tensor x = zeros({96, 96}, DType::f32, device);
  const std::vector<Tensor> given = plan.run({x});
  const auto run = [&](bool gives_outputs) {
    od_tensor* input = x.raw();
    std::array<od_tensor*, 2> outputs{};
    if (gives_outputs) outputs = {given[0].raw(), given[1].raw()};
    check(od_plan_run(plan.raw(), &input, 1, outputs.data(), 2));
    for (size_t i = 0; i < 2 && !gives_outputs; ++i) od_tensor_release(outputs[i]);
  };
  const size_t tensor = allocations_of([&] { empty({}, DType::f32, device); });
  CHECK(allocations_of([&] { run(true); }) == 0);
  CHECK(allocations_of([&] { run(false); }) == 2 * tensor);
}

TEST_CASE("calls that occur once do not push a steady one out of the cache") {
  const Tensor x = zeros({8}, DType::f32, Device("cpu"));
  size_t most = 0;
  for (int64_t stop = 0; stop < 3000; ++stop) {
    slice(x, 0, 0, stop);
    const size_t before = heap_allocations;
    add_into(x, x, x);
    if (stop != 0) most = std::max(most, heap_allocations - before);
  }
  CHECK(most == 0);
}
