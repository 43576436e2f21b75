#include <thread>

#include "mocks/mock_devices.hpp"

namespace opdock::test {
namespace {

TEST_CASE("a cancellation stops its own thread's work while it is current") {
  const Tensor x = full({2}, 1, DType::f32, open("cpu"));
  const Cancellation outer;
  const CancellationScope scope(outer);
  {
    const Cancellation inner;
    const CancellationScope nested(inner);
    CHECK_VALUES(call("neg", {x}), -1, -1);
    inner.request();
    CHECK_FAILS(call("neg", {x}), "cancelled", OD_CANCELLED);
    std::thread([&] { CHECK_VALUES(call("neg", {x}), -1, -1); }).join();
  }
  CHECK_VALUES(call("neg", {x}), -1, -1);
  outer.request();
  CHECK_FAILS(zeros({2}, DType::f32, x.device()), "cancelled", OD_CANCELLED);
}

TEST_CASE("an interrupt scope asks the check before it, and then restores it") {
  const Tensor x = full({2}, 1, DType::f32, open("reference"));
  od_interrupt_check* is_set = [](void* flag) { return *static_cast<int32_t*>(flag); };
  int32_t outer = 0;
  int32_t inner = 0;
  check(od_set_interrupt_check(is_set, &outer, nullptr, nullptr));
  {
    const InterruptScope scope(is_set, &inner);
    CHECK_VALUES(call("neg", {x}), -1, -1);
    for (int32_t* flag : {&outer, &inner}) {
      *flag = 1;
      CHECK_FAILS(call("neg", {x}), "interrupted", OD_CANCELLED);
      *flag = 0;
    }
  }
  od_interrupt_check* restored = nullptr;
  void* context = nullptr;
  check(od_set_interrupt_check(nullptr, nullptr, &restored, &context));
  CHECK((restored == is_set));
  CHECK(context == &outer);
}

TEST_CASE("an interrupt check may release the caches beneath the call that it interrupts") {
  const Log log;
  const Tensor x = full({2}, 3, DType::f32, open("stateful"));
  od_interrupt_check* release = [](void* device) {
    od_status_free(od_device_release_cache(static_cast<od_device*>(device)));
    return 0;
  };
  check(od_set_interrupt_check(release, x.device().raw(), nullptr, nullptr));
  const Tensor y = call("neg", {x});
  check(od_set_interrupt_check(nullptr, nullptr, nullptr, nullptr));
  CHECK(log.count("table freed") == 0);
  CHECK_VALUES(y, -3, -3);
}

TEST_CASE("a plan stops between two of its kernels, and runs again afterwards") {
  const Device device = open("acme");
  Recorder recorder;
  const Tensor input = recorder.input("x", {2, 2});
  const Tensor first = call("acme::weigh", {input, input});
  const Plan plan = recorder.prepare({call("acme::weigh", {first, first})}, {device});
  const Tensor x = full({2, 2}, 2, DType::f32, device);
  {
    struct Watch {
      Cancellation cancellation;
      int runs = 0;
    } watch;
    const CancellationScope scope(watch.cancellation);
    od_set_log_handler(
        [](void* context, od_log_level, const char* line) {
          if (std::string_view(line).find("run") == std::string_view::npos) return;
          ++static_cast<Watch*>(context)->runs;
          static_cast<Watch*>(context)->cancellation.request();
        },
        &watch);
    CHECK_FAILS(plan.run({x}), "cancelled", OD_CANCELLED);
    od_set_log_handler(nullptr, nullptr);
    CHECK(watch.runs == 1);
  }
  CHECK_VALUES(plan.run({x})[0], 16, 16, 16, 16);
}

TEST_CASE("an allowance refuses work before it starts, and is used up") {
  const Tensor one = full({1}, 1, DType::f32, open("cpu"));
  const Tensor vast = call("expand", {one, std::vector{int64_t{1} << 50}});
  const AllowanceScope allowance(1 << 20);
  CHECK_FAILS(call("sum", {vast}), "allowance", OD_OVER_LIMIT);
  CHECK_FAILS(call("expand", {one, std::vector{int64_t{1} << 20}}), "allowance", OD_OVER_LIMIT);
  CHECK_FAILS(empty({1 << 20}, DType::f32, one.device()), "4194560 bytes", OD_OVER_LIMIT);
  {
    const AllowanceScope looser(1 << 30);
    CHECK_FALSE(looser.is_the_tighter());
    empty({150'000}, DType::f32, one.device());
  }
  CHECK_FAILS(empty({150'000}, DType::f32, one.device()), "allowance", OD_OVER_LIMIT);
  const auto for_ever = [&] {
    for (;;) call("transpose", {one, 0, 0});
  };
  CHECK_FAILS(for_ever(), "allowance", OD_OVER_LIMIT);
}

}  // namespace
}  // namespace opdock::test
