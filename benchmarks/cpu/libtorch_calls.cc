// The twin of opdock_calls.cpp. speed.py compiles it against the PyTorch that it has installed.
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/add.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/rms_norm.h>
#include <c10/core/InferenceMode.h>

#include "timed_calls.hpp"

namespace {

struct Libtorch {
  using Tensor = at::Tensor;
  struct Scope {
    Scope() { at::set_num_threads(1); }
    c10::InferenceMode without_autograd;
  };

  static Tensor upload(const float* values, const std::vector<int64_t>& shape) {
    return at::from_blob(const_cast<float*>(values), shape).clone();
  }

  static std::vector<double> download(const Tensor& tensor) {
    const Tensor wide = tensor.to(at::kDouble).contiguous();
    return {wide.data_ptr<double>(), wide.data_ptr<double>() + wide.numel()};
  }

  static std::map<std::string, TimedCall<Tensor>> calls() {
    using In = Operands<Tensor>&;
    return {
        {"add into", [](In x) -> const Tensor& { return at::add_out(x.out, x.a, x.b); }},
        {"add", [](In x) { return at::add(x.a, x.b); }},
        {"transpose", [](In x) { return x.a.transpose(0, 1); }},
        {"transposing copy", [](In x) { return x.a.transpose(0, 1).contiguous(); }},
        {"matmul", [](In x) { return x.a.mm(x.b); }},
        {"exp", [](In x) { return x.a.exp(); }},
        {"gelu", [](In x) { return at::gelu(x.a); }},
        {"sum", [](In x) { return x.a.sum(); }},
        {"sum 0", [](In x) { return x.a.sum(0); }},
        {"sum 1", [](In x) { return x.a.sum(1); }},
        {"softmax 0", [](In x) { return x.a.softmax(0); }},
        {"softmax 1", [](In x) { return x.a.softmax(1); }},
        {"layer norm",
         [](In x) { return at::layer_norm(x.a, x.weight.sizes(), x.weight, x.bias, 1e-5); }},
        {"rms norm", [](In x) { return at::rms_norm(x.a, x.weight.sizes(), x.weight, 1e-5); }},
        {"argmax", [](In x) { return x.a.argmax(1); }},
    };
  }
};

}  // namespace

extern "C" const char* time_calls(TimedRequest* request) {
  return time_request<Libtorch>(*request);
}
