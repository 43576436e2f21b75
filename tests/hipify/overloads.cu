// Functions of a program's own that are like HIP's, and overloads that only CUDA has. It prints
// what the host computes with them, and needs no GPU.
#include <cuComplex.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

// These differ from HIP's operators, so that the results tell which were called.
inline __host__ __device__ void operator+=(float4& a, float4 b) { a.x += 10 * b.x; }
inline __host__ __device__ float2 operator*(const float2& a, const float2& b) {
  return make_float2(a.x * b.y, 0);
}

#if __CUDA_ARCH__ < 600
__device__ double atomicAdd(double* address, double value) { return *address += value; }
#endif
__device__ float atomicMax(float* address, float value) { return *address = max(*address, value); }

__global__ void accumulate(double* sum, float* top, float4* vectors) {
  atomicAdd(sum, atomicMax(top, 1.0F));
  vectors[0] += vectors[1];
}

cudaError_t place(void* memory, cudaArray_t* array, const cudaChannelFormatDesc& format) {
  cudaMemLocation host = {cudaMemLocationTypeHost, 0};
  (void)cudaMalloc3DArray(array, &format, make_cudaExtent(1, 1, 1));
  (void)cudaMemAdvise(memory, 1, cudaMemAdviseSetPreferredLocation, host);
  return cudaMemPrefetchAsync(memory, 1, host, 0);
}

int main() {
  float4 sum = make_float4(1, 0, 0, 0);
  sum += make_float4(2, 0, 0, 0);
  std::printf("%g %g\n", sum.x, (make_float2(2, 3) * make_float2(5, 7)).x);
  std::printf("%g %g %g\n", min(0.5F, 0.75F), max(0.25F, 0.5), max(NAN, 1.5F));
  std::printf("%zu %u\n", max(size_t{1} << 40, size_t{1}), min(-1, 3U));
  using namespace std;
  std::printf("%g %d\n", min(2.5, 3.5), CUDART_VERSION >= 4000);
}
