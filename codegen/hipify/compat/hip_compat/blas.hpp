// Makes hipBLAS, where it is installed, take the types that cuBLAS takes.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hip/library_types.h>

#if HIP_VERSION < 50500000
#define HIP_R_8I static_cast<hipDataType>(3)
#define HIP_R_8U static_cast<hipDataType>(8)
#define HIP_R_32I static_cast<hipDataType>(10)
#define HIP_R_16BF static_cast<hipDataType>(14)
#endif

#if __has_include(<hipblas/hipblas.h>)

#ifndef HIPBLAS_V2
#define HIPBLAS_V2
#endif
#ifndef HIPBLAS_USE_HIP_HALF
#define HIPBLAS_USE_HIP_HALF
#endif
#ifndef ROCM_MATHLIBS_API_USE_HIP_COMPLEX
#define ROCM_MATHLIBS_API_USE_HIP_COMPLEX
#endif
#include <hipblas/hipblas.h>

// hipBLAS never gives it, but code that prints a status has a case for it.
#define HIPBLAS_STATUS_LICENSE_ERROR static_cast<hipblasStatus_t>(15)

// Before 2.0, which came with HIP 6.0, one enumeration of hipBLAS's own names both the type of the
// data and that of the computation.
#if hipblasVersionMajor < 2

using hipblasComputeType_t = hipblasDatatype_t;
#define HIPBLAS_COMPUTE_16F HIPBLAS_R_16F
#define HIPBLAS_COMPUTE_32F HIPBLAS_R_32F
#define HIPBLAS_COMPUTE_64F HIPBLAS_R_64F
#define HIPBLAS_COMPUTE_32I HIPBLAS_R_32I

namespace opdock_hip_compat {

template <class T>
T for_old_blas(T argument) {
  return argument;
}

inline hipblasDatatype_t for_old_blas(hipDataType type) {
  switch (static_cast<int>(type)) {
    case HIP_R_16F: return HIPBLAS_R_16F;
    case HIP_R_32F: return HIPBLAS_R_32F;
    case HIP_R_64F: return HIPBLAS_R_64F;
    case HIP_C_16F: return HIPBLAS_C_16F;
    case HIP_C_32F: return HIPBLAS_C_32F;
    case HIP_C_64F: return HIPBLAS_C_64F;
    // By number, since these lie outside the enumeration before HIP 5.5.
    case 3: return HIPBLAS_R_8I;
    case 8: return HIPBLAS_R_8U;
    case 10: return HIPBLAS_R_32I;
    case 14: return HIPBLAS_R_16B;
    default: return static_cast<hipblasDatatype_t>(255);  // No type, so hipBLAS refuses it.
  }
}

template <class Function, class... Arguments>
hipblasStatus_t call_old_blas(Function function, Arguments... arguments) {
  return function(for_old_blas(arguments)...);
}

}  // namespace opdock_hip_compat

/// Calls a function of hipBLAS, or a pointer to one, with the arguments that cuBLAS would take.
#define OPDOCK_BLAS_CALL(...) opdock_hip_compat::call_old_blas(__VA_ARGS__)

#define hipblasAxpyEx(...) OPDOCK_BLAS_CALL(hipblasAxpyEx, __VA_ARGS__)
#define hipblasDotEx(...) OPDOCK_BLAS_CALL(hipblasDotEx, __VA_ARGS__)
#define hipblasDotcEx(...) OPDOCK_BLAS_CALL(hipblasDotcEx, __VA_ARGS__)
#define hipblasGemmBatchedEx(...) OPDOCK_BLAS_CALL(hipblasGemmBatchedEx, __VA_ARGS__)
#define hipblasGemmEx(...) OPDOCK_BLAS_CALL(hipblasGemmEx, __VA_ARGS__)
#define hipblasGemmStridedBatchedEx(...) OPDOCK_BLAS_CALL(hipblasGemmStridedBatchedEx, __VA_ARGS__)
#define hipblasNrm2Ex(...) OPDOCK_BLAS_CALL(hipblasNrm2Ex, __VA_ARGS__)
#define hipblasRotEx(...) OPDOCK_BLAS_CALL(hipblasRotEx, __VA_ARGS__)
#define hipblasScalEx(...) OPDOCK_BLAS_CALL(hipblasScalEx, __VA_ARGS__)

#endif
#endif
