// Decompositions that repeat their calls.
#include <opdock/opdock.hpp>

#include "mocks/mock_devices.hpp"

using namespace opdock;
using test::open;

namespace {

Tensor counting_rows(int64_t rows, Device device) {
  open("acme");
  return reshape(iota(2 * rows, DType::f32, open("reference")), {rows, 2}).to(device);
}

}  // namespace

TEST_CASE("a loop carries values from round to round, and moves through rows in either direction") {
  for (const char* name : {"reference", "cpu", "plain", "queued", "bare"}) {
    INFO(name);
    const test::Log log;
    const Tensor x = counting_rows(3, open(name));
    // Twice, since the rows must be back at their start for the second run.
    for (int run = 0; run < 2; ++run) {
      CHECK_VALUES(call("acme::recur", {x}), 0, 1, 2, 5, 8, 15);
      CHECK_VALUES(call("acme::recur", {x, true}), 20, 27, 10, 13, 4, 5);
    }
    CHECK_VALUES(call("acme::recur", {transpose(x)}), 0, 2, 4, 1, 7, 13);
    CHECK_VALUES(call("acme::recur", {slice(x, 0, 1, 2)}), 2, 3);
  }
}

TEST_CASE("a plan with a loop does not grow with its rounds, and shares its arena safely") {
  const Device device = open("cpu");
  const auto plan_for = [&](int64_t rows) {
    Recorder recorder;
    const Tensor x = recorder.input("x", {rows, 2});
    const Tensor first = call("acme::recur", {x + 1});
    return recorder.prepare({concat({call("acme::recur", {first - x, true}), -x})}, {device});
  };
  CHECK_VALUES(plan_for(2).run({counting_rows(2, device)})[0], 7, 11, 3, 5, 0, -1, -2, -3);
  const Plan longer = plan_for(100'000);
  CHECK(longer.explain().size() == plan_for(2).explain().size());
  CHECK(longer.info().step_count > 200'000);
}

TEST_CASE("the rows of a constant are read in each round, and not folded") {
  for (const char* name : {"cpu", "queued"}) {
    Recorder recorder;
    const Tensor rows = counting_rows(3, open("reference"));
    const Tensor y = call("acme::recur", {rows, false, recorder.input("start", {2})});
    const Plan plan = recorder.prepare({y}, {open(name)});
    CHECK_VALUES(plan.run({full({2}, 1)})[0], 2, 3, 6, 9, 16, 23);
  }
}

TEST_CASE("a loop that is cancelled leaves its plan ready for the next run") {
  const Device device = open("reference");
  const Tensor x = counting_rows(3, device);
  Recorder recorder;
  const Plan plan = recorder.prepare(
      {call("acme::recur", {recorder.input("x", {3, 2}) * 1.0F + 0.0F})}, {device});
  bool was_interrupted = true;
  for (int limit = 1; was_interrupted; ++limit) {
    int left = limit;
    check(od_set_interrupt_check(
        [](void* count) -> int32_t { return --*static_cast<int*>(count) < 0 ? 1 : 0; }, &left,
        nullptr, nullptr));
    od_tensor* input = x.raw();
    od_tensor* output = nullptr;
    od_status* status = od_plan_run(plan.raw(), &input, 1, &output, 1);
    check(od_set_interrupt_check(nullptr, nullptr, nullptr, nullptr));
    was_interrupted = od_status_code(status) == OD_CANCELLED;
    CHECK((was_interrupted || limit > 9));
    od_status_free(status);
    od_tensor_release(output);
    CHECK_VALUES(plan.run({x})[0], 0, 1, 2, 5, 8, 15);
  }
}
