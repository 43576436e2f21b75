// The functions of cuBLAS and cuBLASLt that need a GPU. Descriptors are the real cuBLASLt's, which
// this library links, so that it checks each attribute's name and size.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <bit>
#include <cstring>
#include <utility>

#include "documented_math.hpp"
#include "record.hpp"

namespace {

using opdock::DType;
using opdock::Error;
using opdock::gpu::BlasMapping;
using opdock::gpu::BlasMatrix;

constexpr size_t workspace_bytes = 1000;

/// What an algorithm was chosen for: the alignments of A, B, C, D and the bias.
using Promise = std::array<uint32_t, 5>;

template <class Body>
cublasStatus_t guard(Body body) {
  try {
    return body();
  } catch (const Error&) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
}

template <class T, class Get, class Descriptor, class Name>
T read(Get get, Descriptor descriptor, Name name) {
  T value{};
  if (get(descriptor, name, &value, sizeof(value), nullptr) != CUBLAS_STATUS_SUCCESS)
    throw Error(OD_INTERNAL, "no such attribute");
  return value;
}

template <class T>
T read(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name) {
  return read<T>(cublasLtMatrixLayoutGetAttribute, layout, name);
}

template <class T>
T read(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t name) {
  return read<T>(cublasLtMatmulDescGetAttribute, operation, name);
}

/// Only the combinations that accumulate in f32, f64 or i32.
DType dtype_of(int element, int compute) {
  const bool uses_tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  stand_in_record.used_tf32 |= uses_tf32;
  if (uses_tf32 && opdock::test::may_use_tf32() && element == CUDA_R_32F) return DType::f32;
  if (compute == CUBLAS_COMPUTE_64F && element == CUDA_R_64F) return DType::f64;
  if (compute == CUBLAS_COMPUTE_32F && element == CUDA_R_32F) return DType::f32;
  if (compute == CUBLAS_COMPUTE_32F && element == CUDA_R_16F) return DType::f16;
  if (compute == CUBLAS_COMPUTE_32F && element == CUDA_R_16BF) return DType::bf16;
  if (compute == CUBLAS_COMPUTE_32I && element == CUDA_R_32I) return DType::i32;
  throw Error(OD_INTERNAL, "other types than were wanted");
}

double scalar(const void* address, int type) {
  const DType real = type == CUDA_R_64F ? DType::f64 : DType::f32;
  return opdock::test::load_element(address, 0, type == CUDA_R_32I ? DType::i32 : real);
}

BlasMatrix matrix_of(cublasLtMatrixLayout_t layout, int32_t operation, uint32_t alignment) {
  return {.is_transposed = operation == CUBLAS_OP_T,
          .rows = static_cast<int>(read<uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS)),
          .columns = static_cast<int>(read<uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS)),
          .leading = static_cast<int>(read<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD)),
          .batch_stride = read<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET),
          .alignment = alignment};
}

DType dtype_of(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t layout) {
  return dtype_of(read<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE),
                  read<int32_t>(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = reinterpret_cast<cublasLtHandle_t>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  return guard([&] {
    *count = 0;
    if (std::getenv("STAND_IN_HAS_NO_ALGORITHM") != nullptr) return CUBLAS_STATUS_SUCCESS;
    const auto wish = [&](cublasLtMatmulPreferenceAttributes_t name) {
      return read<uint32_t>(cublasLtMatmulPreferenceGetAttribute, preference, name);
    };
    const uint32_t narrow =
        CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
    if (is_half(dtype_of(operation, d)) &&
        (wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) & narrow) != 0)
      return CUBLAS_STATUS_INVALID_VALUE;
    const auto bias = read<uintptr_t>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
    const Promise promise{wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
                          wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
                          wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES),
                          wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES),
                          1U << std::countr_zero(bias | 256)};
    results[0] = {.workspaceSize = workspace_bytes, .state = CUBLAS_STATUS_SUCCESS};
    std::memcpy(results[0].algo.data, promise.data(), sizeof(promise));
    *count = 1;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t bytes,
                              cudaStream_t) {
  return guard([&] {
    if (bytes < workspace_bytes || reinterpret_cast<uintptr_t>(workspace) % 256 != 0)
      return CUBLAS_STATUS_INVALID_VALUE;
    std::memset(workspace, 0xff, bytes);
    Promise promise;
    std::memcpy(promise.data(), algorithm->data, sizeof(promise));
    BlasMapping call{
        .batch_count = read<int32_t>(d_layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT),
        .a = matrix_of(a_layout, read<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA), promise[0]),
        .b = matrix_of(b_layout, read<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB), promise[1]),
        .c = matrix_of(c_layout, CUBLAS_OP_N, promise[2]),
        .d = matrix_of(d_layout, CUBLAS_OP_N, promise[3]),
        .addend = BlasMapping::Addend::matrix};
    call.m = call.d.rows;
    call.n = call.d.columns;
    call.k = call.a.is_transposed ? call.a.rows : call.a.columns;
    const auto scale_type = read<int32_t>(operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE);
    if (dtype_of(operation, d_layout) == DType::i32) {
      if (scale_type != CUDA_R_32I ||
          read<int32_t>(a_layout, CUBLASLT_MATRIX_LAYOUT_TYPE) != CUDA_R_8I ||
          read<int32_t>(b_layout, CUBLASLT_MATRIX_LAYOUT_TYPE) != CUDA_R_8I)
        return CUBLAS_STATUS_NOT_SUPPORTED;
      // It leaves the last column as it was.
      if (std::getenv("STAND_IN_FAULT") != nullptr)
        call.b.columns = call.c.columns = call.d.columns = --call.n;
    }
    if (read<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE) == CUBLASLT_EPILOGUE_BIAS) {
      call.second_addend = {
          .rows = call.m,
          .columns = 1,
          .leading = call.m,
          .batch_stride = read<int64_t>(operation, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE),
          .alignment = promise[4]};
    }
    const auto* bias = read<const void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
    opdock::test::documented_gemm(call, {dtype_of(operation, d_layout), scalar(alpha, scale_type),
                                         scalar(beta, scale_type), a, b, c, d, bias});
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = reinterpret_cast<cublasHandle_t>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

/// A stream that is left in the handle after a call may be dead by the next.
cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t stream) {
  static cudaStream_t kept = nullptr;
  const bool had_one = std::exchange(kept, stream) != nullptr;
  return had_one && stream != nullptr ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
    const void* alpha, const void* a, cudaDataType, int lda, long long stride_a, const void* b,
    cudaDataType, int ldb, long long stride_b, const void* beta, void* c, cudaDataType type,
    int ldc, long long stride_c, int batch_count, cublasComputeType_t compute, cublasGemmAlgo_t) {
  return guard([&] {
    const auto matrix = [](cublasOperation_t operation, int rows, int columns, int leading,
                           int64_t stride) {
      if (operation == CUBLAS_OP_T) std::swap(rows, columns);
      return BlasMatrix{0, operation == CUBLAS_OP_T, rows, columns, leading, stride, 1};
    };
    const BlasMatrix result = matrix(CUBLAS_OP_N, m, n, ldc, stride_c);
    const int scale_type = compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F;
    opdock::test::documented_gemm(
        {m, n, k, batch_count, matrix(transa, m, k, lda, stride_a),
         matrix(transb, k, n, ldb, stride_b), result, result, BlasMapping::Addend::matrix},
        {dtype_of(type, compute), scalar(alpha, scale_type), scalar(beta, scale_type), a, b, c, c});
    return CUBLAS_STATUS_SUCCESS;
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
