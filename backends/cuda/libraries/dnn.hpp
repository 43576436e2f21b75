// conv with its bias, and attention, through cuDNN.
#pragma once

#include <opdock/abi/kernel.h>

namespace opdock::gpu {

const od_kernel* dnn_kernel();
/// Only for `attention_through`, which keeps it to the scores that it was tried on.
const od_kernel* dnn_attention_kernel();

}  // namespace opdock::gpu
