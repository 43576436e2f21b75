// The most that this machine can multiply and read. It is compiled for the very processor.
#include <cstdint>
#include <vector>

#include "side_by_side.hpp"

namespace {

#if defined(__AVX512F__)
constexpr int lane_count = 16;
#elif defined(__AVX__)
constexpr int lane_count = 8;
#else
constexpr int lane_count = 4;
#endif

using Floats = float __attribute__((vector_size(lane_count * sizeof(float))));

/// Results go here, so that the compiler keeps the work.
thread_local volatile float sink = 0;

}  // namespace

/// Of f32 multiplications and additions.
extern "C" double operations_per_second(int threads) {
  // Enough independent sums to hide the latency of every multiplier.
  constexpr int sum_count = 12;
  constexpr int64_t rounds = 5'000'000;
  const double seconds = time_side_by_side(threads, [](int /*number*/) {
    return [] {
      const Floats factor = Floats{} + 0.5F + sink * 0;
      const Floats term = factor + 1;
      Floats sums[sum_count];
#pragma GCC unroll 12
      for (int i = 0; i < sum_count; ++i) sums[i] = factor + static_cast<float>(i);
      for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
        for (Floats& sum : sums) sum = sum * factor + term;
      }
#pragma GCC unroll 12
      for (const Floats& sum : sums) sink = sum[0] + sum[lane_count - 1];
    };
  });
  return 2.0 * lane_count * sum_count * rounds * threads / seconds;
}

/// Of reading `bytes`, which start at a multiple of 64, in `streams` places at a time.
extern "C" double bytes_per_second(int threads, const void* memory, int64_t bytes, int streams) {
  constexpr int64_t line = 64 / sizeof(Floats);
  const int64_t length = bytes / 64 / threads / streams * line;
  const double seconds = time_side_by_side(threads, [&](int number) {
    const Floats* first = static_cast<const Floats*>(memory) + length * streams * number;
    return [=] {
      Floats total{};
      for (int64_t i = 0; i < length; i += line) {
        // One load brings the whole line.
        Floats sum{};
        for (int64_t stream = 0; stream < streams; ++stream) sum += first[stream * length + i];
        total += sum;
      }
      sink = total[0] + total[lane_count - 1];
    };
  });
  return static_cast<double>(length * streams * threads * int64_t{sizeof(Floats)}) / seconds;
}
