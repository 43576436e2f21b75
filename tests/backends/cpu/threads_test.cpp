#include <doctest/doctest.h>

#include <atomic>
#include <opdock/opdock.hpp>
#include <thread>

#include "agreement.hpp"
#ifndef _WIN32
#include "support/forked_child.hpp"
#endif

namespace opdock::test {
namespace {

/// A plan whose steps are each large enough to be threaded.
class ThreadedWork {
 public:
  ThreadedWork() : plan_(record()), expected_(bytes_of(plan_.run({input_})[0])) {}

  bool repeats() const { return bytes_of(plan_.run({input_})[0]) == expected_; }

 private:
  static Tensor random(const Shape& shape) { return Array::random(DType::f32, shape).on(cpu()); }

  Plan record() const {
    Recorder recorder;
    const Tensor x = recorder.input("x", input_.shape());
    const Tensor dense = conv(x, random({32, 32, 3, 3}), {}, {}, {1, 1, 1, 1});
    const Tensor depthwise = conv(dense, random({32, 1, 3, 3}), {}, {}, {1, 1, 1, 1}, {}, 32);
    const Tensor matrix = reshape(dense + depthwise, {512, 256});
    return recorder.prepare({matmul(matmul(transpose(matrix), matrix), random({256, 64}))},
                            {.device = cpu(), .threads = 2});
  }

  Tensor input_ = random({1, 32, 64, 64});
  Plan plan_;
  std::vector<std::byte> expected_;
};

TEST_CASE("threads share a plan") {
  const ThreadedWork work;
  std::atomic<int> failures = 0;
  {
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 3; ++i) failures += work.repeats() ? 0 : 1;
      });
    }
  }
  CHECK(failures == 0);
}

#ifndef _WIN32
TEST_CASE("a threaded plan still runs after a fork, in the child and in the parent") {
  const ThreadedWork work;
  CHECK(in_child([&] { return work.repeats(); }) == 0);
  CHECK(work.repeats());
}
#endif

}  // namespace
}  // namespace opdock::test
