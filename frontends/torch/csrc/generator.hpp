// PyTorch's generators. opdock's random operators keep no state, so a generator hands out keys.
#pragma once

#include <ATen/core/Generator.h>

#include <opdock/cpp/tensor.hpp>

namespace opdock::pytorch {

at::Generator new_generator(c10::DeviceIndex index);
const at::Generator& default_generator(c10::DeviceIndex index);

/// The seed and a stream number that the generator has not given before, on device `index`.
Tensor next_key(const at::Generator& generator, c10::DeviceIndex index);

}  // namespace opdock::pytorch
