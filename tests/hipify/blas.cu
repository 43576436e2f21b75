// The calls of cuBLAS whose types differ in some version of hipBLAS.
#include <cublas_v2.h>
#include <cuda_fp16.h>

#ifdef CUBLAS_API_H_
bool is_licensed(cublasStatus_t status) { return status != CUBLAS_STATUS_LICENSE_ERROR; }
#endif

cublasStatus_t multiply(cublasHandle_t handle, __half* half, cuComplex* complex, float* scale) {
  const cudaDataType_t type = CUDA_R_16BF;
  const cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  cublasHgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, 1, 1, 1, half, half, 1, half, 1, half, half, 1);
  is_licensed(CUBLAS_STATUS_SUCCESS);
  cublasCscal(handle, 1, complex, complex, 1);
  cublasScalEx(handle, 1, scale, CUDA_R_32F, half, CUDA_R_16F, 1, CUDA_R_32F);
  return cublasGemmStridedBatchedEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, scale, half, type, 1,
                                    0, half, type, 1, 0, scale, half, type, 1, 0, 1, compute,
                                    CUBLAS_GEMM_DEFAULT);
}
