// States of plans, and updates in place.
#include <opdock/opdock.hpp>

#include "mocks/mock_devices.hpp"

using namespace opdock;
using test::open;

namespace {

/// The kernels and transfers that `body` runs, such as "scatter sum".
std::string launches_of(const std::function<void()>& body) {
  start_trace();
  body();
  const std::string trace = stop_trace();
  const std::string key = R"("name":")";
  std::string names;
  for (size_t at = trace.find(key); at != std::string::npos; at = trace.find(key, at)) {
    at += key.size();
    names += (names.empty() ? "" : " ") + trace.substr(at, trace.find('"', at) - at);
  }
  return names;
}

Tensor position(int64_t index, Device device) { return full({1}, index, DType::i64, device); }

/// Writes a value at a position of `cache`, and gives the sum of all of it afterwards.
Plan appending_plan(const Tensor& cache) {
  Recorder recorder;
  const Tensor state = recorder.state("cache", cache);
  const Tensor where = recorder.input("position", {1}, DType::i64);
  scatter_into(state, state, where, recorder.input("value", {1}));
  return recorder.prepare({sum(state)}, {cache.device(), 0, Fallback::allow});
}

}  // namespace

TEST_CASE("a state keeps its elements from run to run, on every kind of device") {
  for (const char* name : {"reference", "cpu", "plain", "bare", "queued", "linked"}) {
    INFO(name);
    const Device device = open(name);
    const Tensor cache = zeros({4}, DType::f32, device);
    const Plan plan = appending_plan(cache);
    CHECK(plan.info().input_count == 2);
    CHECK(plan.info().state_count == 1);
    for (int i = 0; i < 4; ++i) {
      const Tensor total = plan.run({position(i, device), full({1}, i + 1, DType::f32, device)})[0];
      CHECK_VALUES(total, (i + 1) * (i + 2) / 2.);
    }
    CHECK_VALUES(cache, 1, 2, 3, 4);
  }
}

TEST_CASE("calls read a state as it was when they were recorded, and may swap two") {
  for (const char* name : {"cpu", "queued", "regional"}) {
    INFO(name);
    const test::Log log;
    const Device device = open(name);
    const Tensor first = tensor({1.F, 2.F}, device);
    const Tensor second = tensor({10.F, 20.F}, device);
    Recorder recorder;
    const Tensor a = recorder.state("a", first);
    const Tensor b = recorder.state("b", second);
    const Tensor old_a = reshape(a, {2, 1});
    const Tensor doubled = a + a;
    add_into(a, b, 1);
    copy_into(b, reshape(old_a, {2}));
    const Plan plan = recorder.prepare({doubled, a + a, old_a, a}, {device});
    const std::vector<Tensor> results = plan.run({});
    CHECK_VALUES(results[0], 2, 4);
    CHECK_VALUES(results[1], 22, 42);
    CHECK_VALUES(results[2], 1, 2);
    plan.run({});
    CHECK_VALUES(results[3], 11, 21);
    CHECK_VALUES(first, 2, 3);
    CHECK_VALUES(second, 11, 21);
  }
}

TEST_CASE("a plan may do nothing but write to a state, even from constants alone") {
  const Tensor counts = transpose(full({2, 2}, 7, DType::i32, open("cpu")));
  Recorder recorder;
  copy_into(recorder.state("counts", counts), reshape(iota(4, DType::i32, open("cpu")), {2, 2}));
  recorder.prepare({}, {open("cpu")}).run({});
  CHECK_VALUES(counts, 0, 1, 2, 3);
}

TEST_CASE("scatter writes over its own input without a copy, eagerly and in a plan") {
  const Device device = open("cpu");
  const Tensor cache = zeros({100'000}, DType::f32, device);
  const Tensor one = full({1}, 1, DType::f32, device);
  const Tensor five = position(5, device);
  CHECK(launches_of([&] { scatter_into(cache, cache, five, one); }) == "scatter");
  const Plan stateful = appending_plan(cache);
  const Tensor six = position(6, device);
  CHECK(launches_of([&] { stateful.run({six, one}); }) == "scatter sum");

  Recorder recorder;
  const Tensor at = recorder.input("position", {1}, DType::i64);
  const Tensor once = scatter(recorder.input("cache", cache.shape()), at, 2);
  const Plan plan = recorder.prepare({scatter(once, at + 1, 3)}, {device});
  CHECK(plan.info().arena_bytes < 1000);
  // A view one element in is as poorly aligned as an array of another library may be.
  const Tensor odd = slice(zeros({100'001}, DType::f32, device), 0, 1);
  const Tensor seven = position(7, device);
  for (const Tensor& given : {cache, odd})
    CHECK(launches_of([&] { plan.run({seven, given}, {given}); }) == "scatter add scatter");
  CHECK_VALUES(slice(cache, 0, 4, 10), 0, 1, 1, 2, 3, 0);
  CHECK_VALUES(sum(odd), 5);

  // Without a target, the input stays as it is.
  CHECK_VALUES(sum(plan.run({position(0, device), cache})[0]), 12);
  CHECK_VALUES(sum(cache), 7);
}

TEST_CASE("a plan copies a poorly aligned input only if a kernel needs that") {
  const auto odd_on = [](const char* device) {
    return reshape(slice(full({17}, 2, DType::f32, open(device)), 0, 1), {2, 8});
  };
  Recorder recorder;
  const Tensor x = recorder.input("x", {2, 8});
  const Tensor odd = odd_on("cpu");
  const Plan plan = recorder.prepare({sum(x)}, {odd.device()});
  CHECK(launches_of([&] { CHECK_VALUES(plan.run({odd})[0], 32); }).starts_with("sum"));

  const Tensor on_acme = odd_on("acme");
  const Plan picky = recorder.prepare({sum(call("acme::weigh", {x, x}))}, {on_acme.device()});
  CHECK(picky.explain()[0].route == OD_ROUTE_ADAPTED);
  CHECK_VALUES(picky.run({on_acme})[0], 64);
}

TEST_CASE("an input that no step reads is not moved to the device") {
  const Device device = open("queued");
  Recorder recorder;
  recorder.input("unread", {1000});
  const Plan plan = recorder.prepare({neg(recorder.input("x", {1}))}, {device});
  const Tensor unread = zeros({1000}, DType::f32, open("cpu"));
  const Tensor one = full({1}, 1, DType::f32, device);
  CHECK(launches_of([&] { plan.run({unread, one}); }) == "neg");
}

TEST_CASE("an update is computed aside if anything still needs the old elements") {
  const Device device = open("cpu");
  const Tensor zero = position(0, device);
  Recorder recorder;
  const Tensor x = recorder.input("x", {3});
  const Tensor other = recorder.input("other", {3});
  const Tensor updated = scatter(x, zero, 9);
  const Tensor values = tensor({1.F, 2.F, 3.F}, device);

  const Tensor read_later = copy(values);
  const Plan late = recorder.prepare({updated, updated - x}, {device});
  CHECK_VALUES(late.run({read_later, values}, {read_later, {}})[1], 8, 0, 0);
  CHECK_VALUES(read_later, 9, 2, 3);

  const Tensor given_twice = copy(values);
  const Plan aliased = recorder.prepare({updated, updated - other}, {device});
  CHECK_VALUES(aliased.run({given_twice, given_twice}, {given_twice, {}})[1], 8, 0, 0);
  CHECK_FAILS(aliased.run({given_twice, values}, {given_twice, given_twice}), "the same tensor");

  const Tensor own_updates = copy(values);
  scatter_into(own_updates, own_updates, tensor<int64_t>({1, 2, 0}, device), own_updates);
  CHECK_VALUES(own_updates, 3, 1, 2);
}

TEST_CASE("a bad index leaves what was to be updated as it was") {
  const Device device = open("cpu");
  const Tensor cache = tensor({1.F, 2.F, 3.F}, device);
  CHECK_FAILS(scatter_into(cache, cache, tensor<int64_t>({0, 3}, device), 7), "out of range",
              OD_OUT_OF_RANGE);
  CHECK_VALUES(cache, 1, 2, 3);
}

TEST_CASE("a replayed graph works on a state where it lies") {
  const test::Log log;
  const Device device = open("linked");
  const Tensor cache = zeros({1 << 20}, DType::f32, device);
  Recorder recorder;
  const Tensor table = recorder.state("table", cache);
  Tensor x = take(table, recorder.input("position", {1}, DType::i64));
  for (int i = 0; i < 4; ++i) x = x + 1;
  const Plan plan = recorder.prepare({x}, {device});
  for (int i = 0; i < 4; ++i) {
    copy_into(slice(cache, 0, i, i + 1), full({1}, 10 * i, DType::f32, device));
    CHECK_VALUES(plan.run({position(i, device)})[0], 10. * i + 4);
  }
  CHECK(log.count("mock: launch_graph") == 3);
  CHECK(log.count("mock: copy within") == 3 * 2);
}

TEST_CASE("misuse of a state is refused") {
  const Device device = open("cpu");
  const Tensor buffer = zeros({2, 3}, DType::f32, device);
  Recorder recorder;
  const Tensor state = recorder.state("cache", buffer);
  const Tensor x = recorder.input("x", {3});
  CHECK_FAILS(recorder.state("again", select(buffer, 0, 1)), "share memory");
  CHECK_FAILS(recorder.state("wide", expand(zeros({1}, DType::f32, device), {3})),
              "overlaps itself");
  CHECK_FAILS(recorder.state("unreal", x), "placeholder");
  CHECK_FAILS(neg_into(state, x), "the result is f32[3], but the state 'cache' is f32[2, 3]");
  CHECK_FAILS(neg_into(select(state, 0, 1), x), "a whole state");
  CHECK_FAILS(neg_into(x, x), "a whole state");
  CHECK_FAILS(neg_into(state, Recorder().input("y", {2, 3})), "recorder");
  CHECK_FAILS(recorder.prepare({state}, {open("queued")}), "the state 'cache' is on cpu");
}
