// An application's library, whose static objects are destroyed as late as any.
#include <opdock/runtime.hpp>

namespace {

std::vector<opdock::Stream> streams;
std::vector<opdock::Tensor> tensors;

}  // namespace

OD_EXPORT void keep_until_the_end(od_device* raw) {
  const opdock::Device device(raw);
  const opdock::StreamScope scope(streams.emplace_back(device));
  tensors.push_back(opdock::zeros({1000}, opdock::DType::f32, device));
}
