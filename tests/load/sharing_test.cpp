// Eight threads share models, tensors and devices. The preset `threads` runs this under
// ThreadSanitizer, which libgomp would confuse; hence one thread for each call.
#include <atomic>
#include <opdock/onnx.hpp>
#include <thread>

#include "frontends/onnx/model_writer.hpp"
#include "mocks/mock_devices.hpp"

namespace opdock::test {
namespace {

const char* const device_names[] = {"cpu", "reference", "plain", "linked:0", "linked:1"};

/// `work(thread, round)` tells whether its result is right.
template <class Work>
void on_eight_threads(int rounds, const Work& work) {
  set_threads(1);
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      for (int round = 0; round < rounds; ++round) right += work(thread, round);
    });
  }
  threads.clear();
  CHECK(right == 8 * rounds);
}

bool is_all(const Tensor& tensor, float value) {
  return std::ranges::count(tensor.values<float>(), value) == tensor.element_count();
}

TEST_CASE("threads open devices, and share tensors and streams between them") {
  const Tensor shared = full({8, 8}, 2, DType::f32, open("linked:0"));
  on_eight_threads(100, [&](int thread, int round) {
    const Device device(device_names[(thread + round) % std::size(device_names)]);
    const Stream stream(device);
    const StreamScope scope(stream);
    const Tensor x = call("slice", {shared, 0, 0, 1 + round % 8}).to(device);
    if (round % 25 == 0) device.release_cache();
    if (thread == 0 && round % 20 == 5) start_trace();
    if (thread == 0 && round % 20 == 9) stop_trace();
    return is_all(call("matmul", {x, call("transpose", {call("add", {x, thread})})}),
                  16.F * static_cast<float>(2 + thread));
  });
}

TEST_CASE("threads share a model, while its plans are made and dropped") {
  const ScratchFile file(ModelWriter()
                             .input("x", ModelWriter::f32, {-1, 96})
                             .weight("w", {96, 96}, std::vector(96 * 96, 0.5F))
                             .node("MatMul", {"x", "w"}, "product")
                             .node("Relu", {"product"}, "positive")
                             .node("Softmax", {"positive"}, "share")
                             .node("Ceil", {"share"}, "one")
                             .node("Add", {"positive", "one"}, "y")
                             .bytes());
  std::vector<Model> models;
  for (const char* name : device_names)
    models.emplace_back(file.path(), PlanOptions{open(name), 1});
  const Cancellation never;
  on_eight_threads(120, [&](int thread, int round) {
    // cpu is quick enough for more shapes than a model keeps plans.
    const bool is_cpu = round % 3 != 0;
    const Model& model = models[is_cpu ? 0 : 1 + round / 3 % (models.size() - 1)];
    const int64_t rows = is_cpu ? 1 + (round * 7 + thread / 2) % 150 : 1 + thread % 2;
    const CancellationScope scope(never);
    const Tensor x = full({rows, 96}, thread, DType::f32, Device("cpu"));
    return is_all(model.run({{"x", x}})[0], 48.F * static_cast<float>(thread) + 1);
  });
}

}  // namespace
}  // namespace opdock::test
