// matmul, gemm, and fused_matmul without an activation, through cuBLASLt.
#pragma once

#include <opdock/abi/kernel.h>

#include <vector>

namespace opdock::gpu {

std::vector<const od_kernel*> blas_lt_kernels();

}  // namespace opdock::gpu
