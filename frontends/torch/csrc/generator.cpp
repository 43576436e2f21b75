#include "generator.hpp"

#include <ATen/EmptyTensor.h>
#include <torch/library.h>

#include <array>
#include <cstring>
#include <opdock/cpp/factories.hpp>

#include "devices.hpp"

namespace opdock::pytorch {
namespace {

class Generator final : public c10::GeneratorImpl {
 public:
  explicit Generator(c10::DeviceIndex index)
      : GeneratorImpl({pytorch::device_type, index},
                      c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  /// For at::check_generator.
  static c10::DeviceType device_type() { return pytorch::device_type; }

  void set_current_seed(uint64_t seed) override { key_ = {seed, 0}; }
  uint64_t current_seed() const override { return key_.seed; }
  void set_offset(uint64_t offset) override { key_.stream = offset; }
  uint64_t get_offset() const override { return key_.stream; }
  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return key_.seed;
  }

  void set_state(const c10::TensorImpl& state) override {
    at::detail::check_rng_state(state);
    TORCH_CHECK(state.numel() == sizeof(Key), "the state of an opdock generator has ", sizeof(Key),
                " bytes, not ", state.numel());
    std::memcpy(&key_, state.data(), sizeof(Key));
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase state = at::detail::empty_cpu({sizeof(Key)}, at::kByte);
    std::memcpy(state.mutable_data_ptr(), &key_, sizeof(Key));
    return state.getIntrusivePtr();
  }

 private:
  struct Key {
    uint64_t seed;
    uint64_t stream;
  };

  GeneratorImpl* clone_impl() const override {
    auto* copy = new Generator(device().index());
    copy->key_ = key_;
    return copy;
  }

  Key key_{c10::default_rng_seed_val, 0};
};

}  // namespace

at::Generator new_generator(c10::DeviceIndex index) {
  return at::make_generator<Generator>(index_of({device_type, index}));
}

const at::Generator& default_generator(c10::DeviceIndex index) {
  // Never destroyed: each may own a Python object, and Python ends before static objects do.
  static const auto& generators = *[] {
    auto* all = new std::array<at::Generator, max_devices>;
    for (c10::DeviceIndex each = 0; each < max_devices; ++each) (*all)[each] = new_generator(each);
    return all;
  }();
  return generators[index_of({device_type, index})];
}

Tensor next_key(const at::Generator& generator, c10::DeviceIndex index) {
  Generator& state = *at::check_generator<Generator>(generator);
  const std::lock_guard lock(state.mutex_);
  const uint64_t stream = state.get_offset();
  state.set_offset(stream + 1);
  return tensor({static_cast<int64_t>(state.current_seed()), static_cast<int64_t>(stream)},
                device_at(index));
}

TORCH_LIBRARY_FRAGMENT(opdock, library) {
  library.def("default_generator", [](c10::Device device) -> at::Generator {
    return default_generator(index_of(device));
  });
}

}  // namespace opdock::pytorch
