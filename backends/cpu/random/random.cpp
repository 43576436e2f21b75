// random_uniform and random_normal.
#include "kernels/random.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "elementwise/functor.hpp"
#include "layout/loop_nest.hpp"
#include "layout/stage.hpp"
#include "machine/threads.hpp"

namespace opdock::cpu {
namespace {

/// The elements that are made at a time, which start at a block.
constexpr int64_t batch_length = 512;
constexpr int64_t words_per_block = 4;

struct PhiloxKey {
  explicit PhiloxKey(sdk::Operand key)
      : seed(static_cast<uint64_t>(key.data<int64_t>()[0])),
        stream(static_cast<uint64_t>(key.data<int64_t>()[1])) {}

  uint64_t seed;
  uint64_t stream;
};

constexpr uint32_t low_word(uint64_t x) { return static_cast<uint32_t>(x); }
constexpr uint32_t high_word(uint64_t x) { return static_cast<uint32_t>(x >> 32); }

/// Neighbouring blocks of Philox4x32-10. They advance together, so that the rounds are vectorised.
struct PhiloxBlocks {
  static constexpr int64_t capacity = 32;

  PhiloxBlocks(PhiloxKey key, uint64_t first) {
    for (int64_t i = 0; i < capacity; ++i) {
      words[0][i] = low_word(first + i);
      words[1][i] = high_word(first + i);
      words[2][i] = low_word(key.stream);
      words[3][i] = high_word(key.stream);
    }
    for (uint32_t round = 0; round < 10; ++round) {
      const uint32_t low_key = low_word(key.seed) + round * 0x9E3779B9;
      const uint32_t high_key = high_word(key.seed) + round * 0xBB67AE85;
#pragma omp simd
      for (int64_t i = 0; i < capacity; ++i) {
        const uint64_t a = uint64_t{0xD2511F53} * words[0][i];
        const uint64_t b = uint64_t{0xCD9E8D57} * words[2][i];
        words[0][i] = high_word(b) ^ words[1][i] ^ low_key;
        words[1][i] = low_word(b);
        words[2][i] = high_word(a) ^ words[3][i] ^ high_key;
        words[3][i] = low_word(a);
      }
    }
  }

  uint32_t words[words_per_block][capacity];
};

/// Writes the elements of random_uniform from `first` on, with `bits` bits each. It may pass
/// `count`, but not the next multiple of `batch_length`.
template <class T>
void draw_uniform(T* out, PhiloxKey key, int64_t first, int64_t count, int bits) {
  constexpr int64_t per_block = words_per_block * sizeof(uint32_t) / sizeof(T);
  static_assert(batch_length % (per_block * PhiloxBlocks::capacity) == 0);
  const T unit = std::ldexp(T{1}, -bits);
  for (int64_t done = 0; done < count; done += per_block * PhiloxBlocks::capacity) {
    const PhiloxBlocks blocks(key, static_cast<uint64_t>(first + done) / per_block);
    const auto& words = blocks.words;
#pragma omp simd
    for (int64_t i = 0; i < PhiloxBlocks::capacity; ++i) {
      T* const block = out + done + i * per_block;
#pragma GCC unroll 4
      for (int64_t j = 0; j < per_block; ++j) {
        if constexpr (std::is_same_v<T, float>) {
          block[j] = static_cast<T>(static_cast<int32_t>(words[j][i] >> (32 - bits))) * unit;
        } else {
          const uint64_t draw = uint64_t{words[2 * j + 1][i]} << 32 | words[2 * j][i];
          block[j] = static_cast<T>(static_cast<int64_t>(draw >> (64 - bits))) * unit;
        }
      }
    }
  }
}

template <class T>
void draw_normal(T* out, PhiloxKey key, int64_t first, int64_t count, int /*bits*/) {
  std::array<T, 2 * batch_length> pairs;
  std::array<T, batch_length> angles;
  draw_uniform(pairs.data(), key, 2 * first, 2 * count, std::numeric_limits<T>::digits);
  const auto apply = [&](FunctorId functor, T* values) {
    const void* input = values;
    find_functor_loop(functor, dtype_of<T>)(values, &input, count, nullptr);
  };
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    out[i] = 1 - pairs[2 * i];
    angles[i] = pairs[2 * i + 1] * static_cast<T>(2 * std::numbers::pi);
  }
  apply(FunctorId::log, out);
  apply(FunctorId::cos, angles.data());
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) out[i] = std::sqrt(out[i] * -2) * angles[i];
}

template <class T>
using Draw = void (*)(T* out, PhiloxKey key, int64_t first, int64_t count, int bits);

template <class T>
void fill_with_draws(const sdk::Invocation& call, Draw<T> draw) {
  const sdk::Operand out = call.output();
  const DType dtype = out.dtype();
  const int bits = dtype == DType::f16    ? 11
                   : dtype == DType::bf16 ? 8
                                          : std::numeric_limits<T>::digits;
  const PhiloxKey key(call.operand(0));
  const Stage stage(dtype, {0, element_size(out)});
  const int64_t count = out.element_count();
  const int threads = threads_for(8 * count, call.threads());
  parallel_for(threads, ceil_div(count, batch_length), [&](int64_t begin, int64_t end, int) {
    StageBuffer<batch_length> buffer;
    for (int64_t first = begin * batch_length; first < end * batch_length; first += batch_length) {
      const TileShape shape{1, std::min(batch_length, count - first)};
      std::byte* target = out.data() + first * element_size(out);
      draw(reinterpret_cast<T*>(buffer.bytes), key, first, shape.columns, bits);
      stage.store(target, buffer.bytes, shape);
    }
  });
}

}  // namespace

void kernels::random_uniform(const sdk::RandomUniformArgs& args) {
  if (args.dtype() == DType::f64) return fill_with_draws<double>(args, draw_uniform<double>);
  fill_with_draws<float>(args, draw_uniform<float>);
}

void kernels::random_normal(const sdk::RandomNormalArgs& args) {
  if (args.dtype() == DType::f64) return fill_with_draws<double>(args, draw_normal<double>);
  fill_with_draws<float>(args, draw_normal<float>);
}

}  // namespace opdock::cpu
