#include "libraries/dnn_trials.hpp"

#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/errors.hpp"

namespace opdock::gpu {
namespace {

bool is_nan(const std::byte* element, DType dtype) {
  bool answer = false;
  visit_dtype(dtype, [&]<class T>(T value) {
    std::memcpy(&value, element, sizeof(T));
    answer = std::isnan(static_cast<std::conditional_t<Half<T>, float, double>>(value));
  });
  return answer;
}

using TimedEvent = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, void (*)(cudaEvent_t)>;

TimedEvent record_time() {
  cudaEvent_t raw = nullptr;
  check(cudaEventCreateWithFlags(&raw, cudaEventDefault), "creating an event");
  TimedEvent event(
      raw, [](cudaEvent_t own) { check_quietly(cudaEventDestroy(own), "destroying an event"); });
  check(cudaEventRecord(raw, cudaStreamPerThread), "recording an event");
  return event;
}

uint64_t bytes_of(const DnnTensor& tensor, DType dtype) {
  return element_count(tensor.shape) * size_of(dtype);
}

}  // namespace

// All ones are a NaN in each of the four dtypes.
DnnTrials::DnnTrials(const DnnMapping& mapping)
    : dtype_(mapping.dtype),
      has_bias_(mapping.bias.has_value()),
      inputs_(filled_scratch(
          std::max(bytes_of(mapping.x, dtype_), bytes_of(mapping.weight, dtype_)), 0xff)),
      out_(filled_scratch(bytes_of(mapping.out, dtype_), 0)) {}

void DnnTrials::run(const DnnPlan& plan, const Scratch& workspace) const {
  void* const inputs = inputs_.get();
  plan.execute({inputs, inputs, out_.get(), has_bias_ ? inputs : nullptr, workspace.get()},
               cudaStreamPerThread);
}

void DnnTrials::check_nan(const DnnPlan& plan) const {
  const uint64_t size = size_of(dtype_);
  const Scratch workspace = filled_scratch(plan.workspace_bytes(), 0);
  // An earlier engine's NaN must not pass for this one's.
  check(cudaMemsetAsync(out_.get(), 0, size, cudaStreamPerThread), "filling memory for a trial");
  run(plan, workspace);
  std::byte first[sizeof(double)];
  read_scratch(first, out_.get(), size);
  if (!is_nan(first, dtype_)) sdk::decline("one loses NaN");
}

float DnnTrials::milliseconds(const DnnPlan& plan) const {
  // Other work on the card can only lengthen a round, so the shortest one counts.
  constexpr int rounds = 2;
  constexpr int runs = 3;
  const Scratch workspace = filled_scratch(plan.workspace_bytes(), 0);
  float shortest = std::numeric_limits<float>::infinity();
  for (int round = 0; round < rounds; ++round) {
    const TimedEvent start = record_time();
    for (int i = 0; i < runs; ++i) run(plan, workspace);
    const TimedEvent end = record_time();
    check(cudaStreamSynchronize(cudaStreamPerThread), "waiting for a trial");
    float elapsed = 0;
    check(cudaEventElapsedTime(&elapsed, start.get(), end.get()), "timing a trial");
    shortest = std::min(shortest, elapsed / runs);
  }
  return shortest;
}

}  // namespace opdock::gpu
