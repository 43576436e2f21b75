// Where a plan puts its values: inside a concatenation, over a dying input, and in the arena.
#include <functional>
#include <opdock/opdock.hpp>
#include <random>

#include "mocks/mock_devices.hpp"

using namespace opdock;
using test::open;

namespace {

using Tensors = std::vector<Tensor>;

/// The plan of `graph` for one f32 input, once it has twice given what eager calls give.
Plan checked_plan(Device device, Ints shape, const std::function<Tensors(const Tensor&)>& graph) {
  Recorder recorder;
  const Plan plan = recorder.prepare(graph(recorder.input("x", shape)), {device});
  for (const int shift : {5, -3}) {
    const Tensor x = reshape(iota(element_count(shape), DType::f32, device) - shift, shape);
    const Tensors wanted = graph(x);
    const Tensors found = plan.run({x});
    for (size_t i = 0; i < wanted.size(); ++i)
      CHECK(test::Numbers(found[i]) == test::Numbers(wanted[i]));
  }
  return plan;
}

uint64_t steps_of(Ints shape, const std::function<Tensors(const Tensor&)>& graph) {
  checked_plan(open("queued"), shape, graph);
  return checked_plan(open("reference"), shape, graph).info().step_count;
}

/// In blocks of the size of x, which is 16 by 16.
uint64_t blocks_of(const std::function<Tensor(const Tensor&)>& graph) {
  const auto summed = [&](const Tensor& x) { return Tensors{sum(graph(x), {0})}; };
  return checked_plan(open("reference"), {16, 16}, summed).info().arena_bytes / 1024;
}

}  // namespace

TEST_CASE("the parts of a concatenation are computed in their places") {
  for (const int64_t axis : {0, 1}) {
    INFO(axis);
    const auto graph = [&](const Tensor& x) { return Tensors{concat({-x, x * x, x + 1}, axis)}; };
    CHECK(steps_of({3, 17}, graph) == 3);
    const Plan plan = checked_plan(open("reference"), {3, 17}, graph);
    CHECK(plan.info().arena_bytes == 0);
    CHECK(plan.explain()[3].route == OD_ROUTE_NONE);
  }
}

TEST_CASE("those who read a part follow it into the concatenation, and the next") {
  CHECK(steps_of({4, 16}, [](const Tensor& x) {
          const Tensor part = -x;
          const Tensor inner = concat({part, part * x}, 1);
          const Tensor outer = concat({inner + 1, inner}, 1);
          return Tensors{outer * 2, sum(transpose(part), {0})};
        }) == 5);
}

TEST_CASE("a part is copied if it cannot lie in the concatenation") {
  // An input, and an output of the plan.
  CHECK(steps_of({2, 16}, [](const Tensor& x) { return Tensors{concat({x, -x}, 1)}; }) == 2);
  CHECK(steps_of({2, 16}, [](const Tensor& x) {
          const Tensor part = -x;
          return Tensors{concat({part, x * x}, 1), part};
        }) == 3);
  // It is there twice, or in two concatenations.
  CHECK(steps_of({2, 16}, [](const Tensor& x) {
          const Tensor part = -x;
          return Tensors{concat({part, part}, 1)};
        }) == 2);
  CHECK(steps_of({2, 16}, [](const Tensor& x) {
          const Tensor part = -x;
          return Tensors{concat({part, x + 1}, 1), concat({x + 2, part}, 0)};
        }) == 4);
  // A reader needs it without gaps, and it is only some of what a step computes.
  CHECK(steps_of({2, 16}, [](const Tensor& x) {
          const Tensor part = -x;
          return Tensors{concat({part, slice(x * x, 1, 1)}, 1), reshape(part, {-1}) + 1};
        }) == 4);
  // Its runs would be short.
  CHECK(steps_of({16, 2}, [](const Tensor& x) { return Tensors{concat({-x, x * x}, 1)}; }) == 3);
}

TEST_CASE("a part stays out of a concatenation if its kernel declines the strides") {
  const Plan plan = checked_plan(open("acme"), {4, 16}, [](const Tensor& x) {
    const Tensor part = transpose(-x);
    return Tensors{call("acme::weigh", {part, part}), transpose(concat({transpose(part), x}, 1))};
  });
  CHECK(plan.explain().text().find("in place") == std::string::npos);
}

TEST_CASE("a concatenation in place goes to a given output, even if that is the input") {
  const Device device = open("reference");
  Recorder recorder;
  const Tensor x = recorder.input("x", {4});
  const Plan plan = recorder.prepare({concat({slice(x, 0, 2) + 1, -slice(x, 0, 0, 2)})}, {device});
  CHECK(plan.info().step_count == 2);
  const Tensor state = tensor({1.F, 2.F, 3.F, 4.F}, device);
  plan.run({state}, {state});
  CHECK_VALUES(state, 4, 5, -1, -2);
}

TEST_CASE("an elementwise result overwrites an input that nothing reads afterwards") {
  CHECK(blocks_of([](const Tensor& x) { return abs(-x + 1) * x; }) == 1);
  CHECK(blocks_of([](const Tensor& x) {
          const Tensor y = -x;
          return y * y;
        }) == 1);
  // It is read later, or in another order, or the operator is not elementwise.
  CHECK(blocks_of([](const Tensor& x) {
          const Tensor y = -x;
          return abs(y) + y;
        }) == 2);
  CHECK(blocks_of([](const Tensor& x) {
          const Tensor y = -x;
          return y + transpose(y);
        }) == 2);
  CHECK(blocks_of([](const Tensor& x) {
          const Tensor y = -x;
          return y + slice(y, 0, 0, 1);
        }) == 2);
  CHECK(blocks_of([](const Tensor& x) { return cumsum(-x, 0); }) == 2);
}

TEST_CASE("the arena leaves no gap where a small value dies before large ones") {
  // 1, 2 and 3 blocks, of which neighbours are alive together.
  CHECK(blocks_of([](const Tensor& x) {
          const Tensor two = copy(expand(-x, {2, 16, 16}));
          return copy(expand(slice(two, 0, 0, 1), {3, 16, 16}));
        }) == 5);
}

TEST_CASE("values of mixed sizes and lifetimes never meet in the arena, in small plans or large") {
  for (const int count : {60, 1200}) {
    const Plan plan = checked_plan(open("reference"), {1}, [&](const Tensor& x) {
      std::minstd_rand random(7);
      Tensors alive(12, x);
      for (int i = 0; i < count; ++i) {
        const Tensor& source = alive[random() % alive.size()];
        const auto length = static_cast<int64_t>(1 + random() % 70);
        Tensor& replaced = alive[random() % alive.size()];
        replaced = max(source) + expand(slice(replaced, 0, -1), {length});
        replaced = floor_mod(replaced, 101);
      }
      return alive;
    });
    CHECK(plan.info().arena_bytes <= 2 * 13 * 320);
  }
}

TEST_CASE("plans that wait hold no arena") {
  for (const char* name : {"reference", "queued"}) {
    const Device device = open(name);
    const Tensor x = zeros({16384}, DType::f32, device);
    std::vector<Plan> plans;
    uint64_t reserved = 0;
    for (int i = 0; i < 4; ++i) {
      Recorder recorder;
      plans.push_back(recorder.prepare({max(-recorder.input("x", x.shape()))}, {device}));
      CHECK_VALUES(plans.back().run({x})[0], 0);
      if (i == 0) reserved = device.memory_usage().reserved_bytes;
    }
    CHECK(device.memory_usage().reserved_bytes == reserved);
  }
}

TEST_CASE("given outputs that overlap an input or each other are written as if in order") {
  const Device device = open("reference");
  Recorder recorder;
  const Tensor x = recorder.input("x", {32});
  const Plan plan = recorder.prepare({x + 1, x + 2, x + 3}, {device});
  const Tensor memory = zeros({112}, DType::f32, device);
  const auto part = [&](int64_t start) { return slice(memory, 0, start, start + 32); };
  plan.run({part(0)}, {part(16), part(80), part(64)});
  CHECK_VALUES(slice(memory, 0, 0, 112, 16), 0, 1, 1, 0, 3, 3, 2);
}
