#include "overrides.hpp"

namespace opdock::ort {
namespace {

OrtValue* scalar_over(float& element) {
  const Owned<OrtMemoryInfo> host(
      get<OrtMemoryInfo*>(api().CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault),
      api().ReleaseMemoryInfo);
  return get<OrtValue*>(api().CreateTensorWithDataAsOrtValue, host.get(), &element, sizeof(element),
                        nullptr, size_t{0}, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
}

}  // namespace

Overrides::Overrides(const OrtSessionOptions* options)
    : copy_(get<OrtSessionOptions*>(api().CloneSessionOptions, options),
            api().ReleaseSessionOptions),
      stand_in_(scalar_over(element_), api().ReleaseValue) {}

bool Overrides::replaces(Value value) {
  if (!value || !value.is_constant()) return false;
  const auto [answer, is_new] = answers_.emplace(value.name(), false);
  if (is_new) {
    const Owned<OrtStatus> refusal(
        api().AddInitializer(copy_.get(), answer->first.c_str(), stand_in_.get()),
        api().ReleaseStatus);
    answer->second = refusal != nullptr;
  }
  return answer->second;
}

}  // namespace opdock::ort
