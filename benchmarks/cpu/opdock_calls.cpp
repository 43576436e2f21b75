// opdock's side of the eager calls.
#include <opdock/opdock.hpp>

#include "timed_calls.hpp"

namespace {

namespace od = opdock;

struct Opdock {
  using Tensor = od::Tensor;
  struct Scope {
    Scope() { od_set_threads(1); }
  };

  static Tensor upload(const float* values, const std::vector<int64_t>& shape) {
    const auto count = static_cast<size_t>(od::element_count(shape));
    return od::from_bytes(std::as_bytes(std::span(values, count)), shape, od::DType::f32,
                          od::Device("cpu"));
  }

  static std::vector<double> download(const Tensor& tensor) {
    return od::cast(tensor, od::DType::f64).values<double>();
  }

  static std::map<std::string, TimedCall<Tensor>> calls() {
    using In = Operands<Tensor>&;
    const auto add_into = [](In x) -> const Tensor& {
      od::add_into(x.out, x.a, x.b);
      return x.out;
    };
    return {
        {"add into", add_into},
        {"add", [](In x) { return od::add(x.a, x.b); }},
        {"transpose", [](In x) { return od::transpose(x.a, 0, 1); }},
        {"transposing copy", [](In x) { return od::copy(od::transpose(x.a, 0, 1)); }},
        {"matmul", [](In x) { return od::matmul(x.a, x.b); }},
        {"exp", [](In x) { return od::exp(x.a); }},
        {"gelu", [](In x) { return od::gelu(x.a); }},
        {"sum", [](In x) { return od::sum(x.a); }},
        {"sum 0", [](In x) { return od::sum(x.a, {0}); }},
        {"sum 1", [](In x) { return od::sum(x.a, {1}); }},
        {"softmax 0", [](In x) { return od::softmax(x.a, 0); }},
        {"softmax 1", [](In x) { return od::softmax(x.a, 1); }},
        {"layer norm", [](In x) { return od::layer_norm(x.a, x.weight, x.bias, -1, 1e-5); }},
        {"rms norm", [](In x) { return od::rms_norm(x.a, x.weight, -1, 1e-5); }},
        {"argmax", [](In x) { return od::argmax(x.a, 1); }},
    };
  }
};

}  // namespace

extern "C" const char* time_calls(TimedRequest* request) { return time_request<Opdock>(*request); }
