// What NVIDIA's manuals say that the libraries compute from their arguments, on the host.
// Each function throws where a manual says that the arguments are invalid.
#pragma once

#include "libraries/blas_mapping.hpp"
#include "libraries/dnn_mapping.hpp"

namespace opdock::test {

struct BlasData {
  DType dtype;  ///< Of the output. The factors of i32 are of i8.
  double alpha;
  double beta;
  const void* a;
  const void* b;
  const void* c;
  void* d;
  const void* second_addend = nullptr;
};

/// One call. Of the matrices it reads all fields but `place`.
void documented_gemm(const gpu::BlasMapping& call, const BlasData& data);

struct DnnData {
  const void* x;
  const void* weight;
  const void* bias;
  void* out;
};

void documented_convolution(const gpu::DnnMapping& call, const DnnData& data);

double load_element(const void* first, int64_t index, DType dtype);
void store_element(void* first, int64_t index, DType dtype, double value);

}  // namespace opdock::test
