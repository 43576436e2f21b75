#include "recording.hpp"

#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <torch/library.h>

#include <memory>
#include <mutex>
#include <unordered_map>

#include "allocator.hpp"
#include "calls.hpp"
#include "devices.hpp"
#include "errors.hpp"
#include "generator.hpp"
#include "values.hpp"

namespace opdock::pytorch {
namespace {

enum class InputKind : uint8_t { tensor, random_key };

struct Recording {
  c10::DeviceIndex index;
  Recorder recorder;
  std::vector<InputKind> inputs;

  Tensor add_input(InputKind kind, Ints shape, DType dtype) {
    Tensor placeholder = recorder.input("input" + std::to_string(inputs.size()), shape, dtype);
    inputs.push_back(kind);
    return placeholder;
  }
};

thread_local std::unique_ptr<Recording> this_recording;

Recording& recording() {
  TORCH_CHECK(this_recording, "this thread is not recording a plan");
  return *this_recording;
}

struct PreparedPlan {
  Plan plan;
  c10::DeviceIndex index;
  std::vector<InputKind> inputs;
  std::vector<HostRoute> host_routes;
};

/// Python knows a plan by its number.
class PlanTable {
 public:
  static PlanTable& instance() {
    static auto& table = *new PlanTable;
    return table;
  }

  int64_t add(PreparedPlan plan) {
    const std::lock_guard lock(mutex_);
    plans_[next_] = std::make_shared<PreparedPlan>(std::move(plan));
    return next_++;
  }
  std::shared_ptr<const PreparedPlan> at(int64_t number) {
    const std::lock_guard lock(mutex_);
    const auto found = plans_.find(number);
    TORCH_CHECK(found != plans_.end(), "there is no plan ", number);
    return found->second;
  }
  void remove(int64_t number) {
    // The plan ends after the lock is given up, since its constants may need Python's own lock.
    const auto plan = at(number);
    const std::lock_guard lock(mutex_);
    plans_.erase(number);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<int64_t, std::shared_ptr<const PreparedPlan>> plans_;
  int64_t next_ = 0;
};

Tensor value_for_plan(const at::Tensor& tensor, c10::DeviceIndex index) {
  return tensor.is_cpu() ? wrap_host_tensor(tensor, device_at(index)) : value_of(tensor);
}

int64_t prepare_plan(at::TensorList outputs) {
  Recording& active = recording();
  return with_torch_errors([&] {
    std::vector<Tensor> values;
    for (const at::Tensor& output : outputs) values.push_back(value_of(output));
    // Allowing the host from the start would also send there, uncounted, what does not fit.
    const Plan plan = [&] {
      try {
        return prepare_recorded(values, {.fallback = Fallback::error});
      } catch (const Error& error) {
        if (error.code() != OD_UNSUPPORTED) throw;
        return prepare_recorded(values, {.fallback = Fallback::allow});
      }
    }();
    return PlanTable::instance().add(
        {plan, active.index, active.inputs, host_routes(plan.explain())});
  });
}

std::vector<at::Tensor> run_plan(int64_t number, at::TensorList tensors, bool gives_cpu_tensors) {
  const auto prepared = PlanTable::instance().at(number);
  const c10::DeviceIndex index = prepared->index;
  for (const HostRoute& route : prepared->host_routes) note_fallback(route);
  return with_torch_errors([&] {
    std::vector<Tensor> inputs;
    size_t next = 0;
    for (const InputKind kind : prepared->inputs) {
      inputs.push_back(kind == InputKind::tensor ? value_for_plan(tensors.at(next++), index)
                                                 : next_key(default_generator(index), index));
    }
    std::vector<at::Tensor> outputs;
    std::vector<Tensor> targets;
    const od_plan_info& info = prepared->plan.info();
    for (uint32_t i = 0; i < info.output_count; ++i) {
      const Tensor like = Tensor::share(info.outputs[i]);
      outputs.emplace_back(gives_cpu_tensors
                               ? at::Tensor(at::detail::empty_cpu(sizes_of(like.shape()),
                                                                  scalar_type_for(like.dtype())))
                               : tensor_of(empty(like.shape(), like.dtype(), device_at(index)),
                                           index, Layouts::row_major));
      targets.push_back(value_for_plan(outputs.back(), index));
    }
    prepared->plan.run(List<Tensor>(inputs), std::move(targets));
    return outputs;
  });
}

}  // namespace

void start_recording(c10::Device device) {
  TORCH_CHECK(!this_recording, "this thread is already recording a plan");
  this_recording = std::make_unique<Recording>(Recording{index_of(device)});
}

at::Tensor record_input(const at::Tensor& tensor, bool is_constant) {
  Recording& active = recording();
  return with_torch_errors([&] {
    const Tensor value = is_constant ? value_for_plan(tensor, active.index)
                                     : active.add_input(InputKind::tensor, ints(tensor.sizes()),
                                                        dtype_for(tensor.scalar_type()));
    return tensor_of(value, active.index, Layouts::none);
  });
}

Plan prepare_recorded(const std::vector<Tensor>& outputs, PlanOptions options) {
  options.device = device_at(recording().index);
  options.threads = static_cast<uint32_t>(at::get_num_threads());
  return recording().recorder.prepare(List<Tensor>(outputs), options);
}

void stop_recording() { this_recording.reset(); }

bool is_recording() { return this_recording != nullptr; }

Tensor recorded_key() { return recording().add_input(InputKind::random_key, {2}, DType::i64); }

TORCH_LIBRARY_FRAGMENT(opdock, library) {
  library.def("start_recording", &start_recording);
  library.def("stop_recording", &stop_recording);
  library.def("is_recording", &is_recording);
  library.def("label_recording",
              [](const std::string& label) { recording().recorder.label(label); });
  library.def("record_input", &record_input);
  library.def("prepare_plan", &prepare_plan);
  library.def("run_plan", &run_plan);
  library.def("explain_plan", [](int64_t number) {
    return PlanTable::instance().at(number)->plan.explain().text();
  });
  library.def("release_plan", [](int64_t number) { PlanTable::instance().remove(number); });
}

}  // namespace opdock::pytorch
