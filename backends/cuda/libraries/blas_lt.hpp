// Matrix products through cuBLASLt.
#pragma once

#include <opdock/abi/kernel.h>

#include <vector>

namespace opdock::gpu {

/// matmul, gemm, and fused_matmul without an activation.
std::vector<const od_kernel*> blas_lt_kernels();

/// int_matmul, as far as `map_to_integer_blas` takes it. `integer_products_through` adds the rest.
const od_kernel* blas_lt_integer_kernel();

}  // namespace opdock::gpu
