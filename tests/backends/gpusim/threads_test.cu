// Right kernels give right answers.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

#include <algorithm>
#include <cmath>
#include <gpusim/tensor_cores.hpp>
#include <numeric>

#include "fixtures.cuh"

namespace {

__device__ unsigned flat(uint3 index, dim3 extent) {
  return (index.z * extent.y + index.y) * extent.x + index.x;
}

__global__ void take_tickets(int* next, int* tickets) {
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  tickets[flat(blockIdx, gridDim) * threads + flat(threadIdx, blockDim)] = atomicAdd(next, 1);
}

__global__ void note_stack(const void** frames) {
  frames[blockIdx.x * blockDim.x + threadIdx.x] = __builtin_frame_address(0);
}

template <class T, int Capacity>
__global__ void sum_blocks(T* sums) {
  __shared__ T partial[Capacity];
  T value = blockIdx.x + threadIdx.x;
  for (int step = warpSize / 2; step > 0; step /= 2) {
    value += __shfl_xor_sync(all_lanes, value, step);
  }
  if (threadIdx.x % warpSize == 0) partial[threadIdx.x / warpSize] = value;
  __syncthreads();
  if (threadIdx.x < blockDim.x / warpSize) atomicAdd(&sums[blockIdx.x], partial[threadIdx.x]);
}

__global__ void copy_in_two_batches(const int* zeros, int* seen) {
  __shared__ int copies[2];
  for (int& copy : copies) {
    __pipeline_memcpy_async(&copy, zeros, sizeof(int));
    __pipeline_commit();
  }
  for (const size_t prior : {2, 1, 0}) {
    __pipeline_wait_prior(prior);
    *seen++ = copies[0] + copies[1];
  }
}

/// Element (r, c) of matrix m is 64 * m + 8 * r + c.
__global__ void load_numbered_matrices(bool transposes, unsigned* last_matrix) {
  __shared__ uint4 rows[64];
  auto* const own = reinterpret_cast<unsigned short*>(&rows[threadIdx.x]);
  std::iota(own, own + 8, 8 * threadIdx.x);
  unsigned matrices[4];
  gpusim::ldmatrix_x4(matrices, own, transposes);
  last_matrix[threadIdx.x] = matrices[3];
}

__global__ void shuffle_in_eights(int4* out) {
  const int id = threadIdx.x;
  out[id] = {__shfl_sync(all_lanes, id, 3, 8), __shfl_up_sync(all_lanes, id, 2, 8),
             __shfl_down_sync(all_lanes, id, 2, 8), __shfl_xor_sync(all_lanes, id, 8, 8)};
}

__global__ void shuffle_by_parity(int* out) {
  constexpr unsigned long long even = 0x5555555555555555;
  const int id = threadIdx.x;
  if (id % 2 == 0) {
    out[id] = __shfl_xor_sync(even, id, 2);
  } else {
    out[id] = __shfl_xor_sync(~even, id, 1);
  }
}

__global__ void vote(unsigned long long* out) {
  const unsigned id = threadIdx.x;
  const unsigned long long results[] = {
      __ballot_sync(all_lanes, id % 2),       1ULL * __any_sync(all_lanes, id == 40),
      1ULL * __all_sync(all_lanes, id != 40), 1ULL * __syncthreads_count(id % 5 == 0),
      1ULL * __syncthreads_or(id == 69),      1ULL * __syncthreads_and(id != 69)};
  if (id == 0) std::copy_n(results, 6, out);
}

__global__ void read_then_write_shared(float2* seen) {
  __shared__ float fixed[2][3];
  extern __shared__ float sized[];
  seen[blockIdx.x] = {fixed[1][2], sized[4]};
  fixed[1][2] = 1;
  sized[4] = 1;
}

__global__ void use_atomics(int* out) {
  const int id = threadIdx.x;
  atomicMax(&out[0], id);
  atomicMin(&out[1], -id);
  atomicOr(&out[2], 1 << id);
  atomicSub(&out[3], 2);
  if (atomicCAS(&out[4], 0, 7) == 0) atomicAdd(&out[5], 1);
}

}  // namespace

TEST_CASE_FIXTURE(Simulator, "every thread runs once, in the order asked for") {
  for (const auto order : {gpusim::Order::ascending, gpusim::Order::descending}) {
    gpusim::set_order(order);
    std::vector<int> wanted(24 * 105);
    std::iota(wanted.begin(), wanted.end(), 0);
    if (order == gpusim::Order::descending) std::ranges::reverse(wanted);
    const Buffer<int> next(1), tickets(wanted.size());
    take_tickets<<<dim3(2, 3, 4), dim3(7, 5, 3)>>>(next.data(), tickets.data());
    CHECK(tickets.read() == wanted);
  }
}

TEST_CASE_FIXTURE(Simulator, "threads that never wait share one fiber") {
  const Buffer<const void*> frames(300);
  note_stack<<<3, 100>>>(frames.data());
  const auto seen = frames.read();
  CHECK(seen[0] != nullptr);
  CHECK(std::ranges::count(seen, seen[0]) == 300);
}

TEST_CASE_FIXTURE(Simulator, "a reduction of the largest block is right at both widths") {
  everywhere([](int) {
    const Buffer<double> sums(3);
    sum_blocks<double, 32><<<3, 1024>>>(sums.data());
    CHECK(sums.read() == std::vector<double>{523776, 524800, 525824});
  });
}

TEST_CASE_FIXTURE(Simulator, "shuffles keep to their groups, in a partial warp too") {
  everywhere([](int) {
    const Buffer<int4> out(80);
    shuffle_in_eights<<<1, 80>>>(out.data());
    const auto seen = out.read();
    for (int id = 0; id < 80; ++id) {
      CHECK(seen[id].x == id / 8 * 8 + 3);
      CHECK(seen[id].y == (id % 8 < 2 ? id : id - 2));
      CHECK(seen[id].z == (id % 8 > 5 ? id : id + 2));
      // A butterfly reaches earlier groups, and not later ones.
      CHECK(seen[id].w == (id & ~8));
    }
  });
}

TEST_CASE_FIXTURE(Simulator, "parts of a warp shuffle apart, and other lanes read as poison") {
  everywhere([](int) {
    const Buffer<int> out(64);
    shuffle_by_parity<<<1, 64>>>(out.data());
    const auto seen = out.read();
    for (int id = 0; id < 64; ++id) CHECK(seen[id] == (id % 2 == 0 ? id ^ 2 : -1));
  });
}

TEST_CASE_FIXTURE(Simulator, "votes span a warp or a block") {
  everywhere([](int width) {
    using Results = std::vector<unsigned long long>;
    const Buffer<unsigned long long> out(6);
    vote<<<1, 70>>>(out.data());
    CHECK(out.read() == (width == 32 ? Results{0xaaaaaaaa, 0, 1, 14, 1, 0}
                                     : Results{0xaaaaaaaaaaaaaaaa, 1, 0, 14, 1, 0}));
  });
}

TEST_CASE_FIXTURE(Simulator, "shared memory starts each block poisoned") {
  const Buffer<float2> out(3);
  read_then_write_shared<<<3, 1, 5 * sizeof(float)>>>(out.data());
  for (const float2 seen : out.read()) {
    CHECK(std::isnan(seen.x));
    CHECK(std::isnan(seen.y));
  }
}

TEST_CASE_FIXTURE(Simulator, "atomics return the old value and store the new") {
  const Buffer<int> out(6);
  use_atomics<<<1, 10>>>(out.data());
  CHECK(out.read() == std::vector{9, -9, 1023, -20, 7, 1});
}

TEST_CASE("the half types round to nearest, ties to even") {
  CHECK(__half_as_ushort(__float2half(2051)) == 0x6802);
  CHECK(__half2float(__ushort_as_half(0x6802)) == 2052);
  CHECK(__bfloat16_as_ushort(__float2bfloat16(259)) == 0x4382);
  CHECK(__bfloat162float(__ushort_as_bfloat16(0x4382)) == 260);
}

TEST_CASE_FIXTURE(Simulator, "an asynchronous copy is poison until its batch is waited for") {
  const Buffer<int> zeros(1);
  const Buffer<int> seen(3);
  copy_in_two_batches<<<1, 1>>>(zeros.data(), seen.data());
  CHECK(seen.read() == std::vector{-2, -1, 0});
}

TEST_CASE_FIXTURE(Simulator, "ldmatrix gives a lane two neighbours, and needs a warp of 32") {
  const Buffer<unsigned> out(64);
  load_numbered_matrices<<<1, 32>>>(false, out.data());
  CHECK(out.read()[6] == (204 | 205 << 16));
  load_numbered_matrices<<<1, 32>>>(true, out.data());
  CHECK(out.read()[6] == (225 | 233 << 16));
  load_numbered_matrices<<<1, 16>>>(false, out.data());
  check_fault(cudaErrorIllegalInstruction, "a full warp of 32 lanes");
}

TEST_CASE("__dp4a multiplies signed bytes") { CHECK(__dp4a(0x7f0102ff, 0x02030480, 1) == 394); }
