// The product of one row with a weight in blocks, as in decoding, where reading the weight is all
// the cost. A team of 32 threads takes four columns, and each thread 16 bytes of each at a time: a
// chunk. The terms of x for those chunks wait in shared memory, where the block's teams share them.
#pragma once

#include "kernels/device/dot.cuh"
#include "kernels/quantized/block_operands.cuh"
#include "kernels/quantized/conversions.cuh"

namespace opdock::gpu::block_vector {

using Plan = BlockProductPlan;
using Chunk = Pack<uint8_t, 16>;

inline constexpr int team_size = 32;
inline constexpr int team_columns = 4;
static_assert(block_threads / team_size * team_columns == Plan::vector_columns);

/// A row of a float x, as the prologue leaves it.
class Prologue {
 public:
  __device__ __forceinline__ Prologue(const Plan& plan, const BlockOperands& operands,
                                      const BlockOperands::Place& row)
      : plan_(plan), operands_(operands), row_(row) {}

  /// All threads call it together, before any terms are read.
  __device__ __forceinline__ void find_norm() {
    __shared__ double sums_of_teams[block_threads / team_size];
    if (operands_.norm_weight == nullptr) return;
    // The squares of floats neither overflow nor underflow as doubles.
    double squares = 0;
#pragma unroll 1
    for (int first = 4 * static_cast<int>(threadIdx.x); first < plan_.terms;
         first += 4 * block_threads) {
#pragma unroll
      for (const double x : load(operands_.x, Plan::x, first).of) squares += x * x;
    }
    squares = sum_of_neighbours(squares, team_size);
    if (threadIdx.x % team_size == 0) sums_of_teams[threadIdx.x / team_size] = squares;
    __syncthreads();
    squares = 0;
#pragma unroll
    for (const double sum : sums_of_teams) squares += sum;
    inverse_root_ = rsqrt(squares / plan_.terms + plan_.epsilon);
  }

  /// Zeros past the end of the row.
  __device__ __forceinline__ Quad<float> terms(int first) const {
    if (first >= plan_.terms) return {};
    Quad<float> x = load_floats(operands_.x + row_[Plan::x], plan_.to_next_term[Plan::x],
                                plan_.dtype, first, plan_.terms);
    if (operands_.norm_weight != nullptr) {
      const int64_t stride = plan_.norm_weight_stride;
      const Quad<float> weights =
          widened<float>({operands_.norm_weight + first * stride, stride, 4, {}});
#pragma unroll
      for (int i = 0; i < 4; ++i)
        x.of[i] = static_cast<float>(x.of[i] * inverse_root_) * weights.of[i];
    }
    if (operands_.beside_x != nullptr) {
      const Quad<float> gates = load(operands_.beside_x, Plan::beside_x, first);
#pragma unroll
      for (int i = 0; i < 4; ++i) x.of[i] *= activated(gates.of[i], plan_.gate_activation);
    }
    return x;
  }

  /// The same in 8 bits. All threads of a warp call it together, for neighbouring terms.
  __device__ __forceinline__ Pack<int8_t, 4> int8_terms(int first, float& scale) const {
    if (plan_.has_int8_x) {
      return first < plan_.terms ? operands_.int8_terms(plan_, row_, first, scale)
                                 : Pack<int8_t, 4>{};
    }
    const Quad<float> x = terms(first);
    const float largest = merge_neighbours(largest_magnitude(x, 0), plan_.block_size / 4,
                                           [](float a, float b) { return larger(a, b); });
    scale = largest / 127;
    return quantized(x, scale);
  }

 private:
  __device__ __forceinline__ Quad<float> load(std::byte* address, int operand, int first) const {
    const int64_t stride = plan_.to_next_term[operand];
    return widened<float>({address + row_[operand] + first * stride, stride, 4, {}});
  }

  const Plan& plan_;
  const BlockOperands& operands_;
  BlockOperands::Place row_;
  double inverse_root_ = 1;
};

/// The terms for one chunk of each member of a team, as floats. Here and below, an odd number of
/// quads for each keeps the members in different banks.
template <int weight_bits>
struct FloatTerms {
  static constexpr int bits = weight_bits;
  static constexpr int quads = 32 / bits;

  __device__ __forceinline__ void stage(int place, const Prologue& prologue, int first) {
    of[place / quads][place % quads] = prologue.terms(first);
  }

  /// A weight becomes a float without a conversion, which has a quarter of the rate of an addition:
  /// its bits are put under the exponent that gives them a unit of 1, whose power is then taken
  /// off.
  __device__ __forceinline__ void multiply(float (&dots)[team_columns], int member,
                                           const Chunk (&chunks)[team_columns],
                                           const int (&zeros)[team_columns]) const {
#pragma unroll
    for (int quad = 0; quad < quads; ++quad) {
      const Quad<float> x = of[member][quad];
#pragma unroll
      for (int k = 0; k < 4 * team_columns; ++k) {
        const int column = k % team_columns;
        const int bit = (4 * quad + k / team_columns) * bits;
        const int shift = bit % 16;
        const unsigned power = (127U + 23 - shift) << 23;
        const unsigned half = chunks[column].word(bit / 32) >> (bit % 32 - shift);
        const float raised = __uint_as_float((half & ((1U << bits) - 1) << shift) | power);
        const float origin = __uint_as_float(power) + static_cast<float>(zeros[column]);
        dots[column] += (raised - origin) * x.of[k / team_columns];
      }
    }
  }

  Quad<float> of[team_size][quads | 1];
};

/// The same in 8 bits. One mask leaves the same field of each byte in a word of the weight, so the
/// terms are reordered to match.
template <int weight_bits>
struct Int8Terms {
  static constexpr int bits = weight_bits;
  static constexpr int quads = 32 / bits;
  static constexpr int fields = 8 / bits;

  __device__ __forceinline__ void stage(int place, const Prologue& prologue, int first) {
    float scale = 0;
    const Pack<int8_t, 4> steps = prologue.int8_terms(first, scale);
    if (place % quads == 0) scales[place / quads] = scale;
    auto* const bytes = reinterpret_cast<unsigned char*>(of[place / quads]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int term = place % quads * 4 + i;
      const int in_word = term % (4 * fields);
      bytes[term - in_word + in_word % fields * 4 + in_word / fields] = steps[i];
    }
  }

  __device__ __forceinline__ void multiply(float (&dots)[team_columns], int member,
                                           const Chunk (&chunks)[team_columns],
                                           const int (&zeros)[team_columns]) const {
    // Only weights of 8 bits can look negative. They are lowered by 128, and so is the zero point.
    constexpr unsigned flip = bits == 8 ? sign_bits : 0;
    constexpr unsigned mask = ((1U << bits) - 1) * four_ones;
    unsigned sums[team_columns] = {};
    unsigned sum_of_x = 0;
#pragma unroll
    for (int quad = 0; quad < fields; ++quad) {
      const Quad<unsigned> x = of[member][quad];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int word = 4 * quad + i;
        sum_of_x = dot4(x.of[i], four_ones, sum_of_x);
#pragma unroll
        for (int column = 0; column < team_columns; ++column) {
          const unsigned numbers =
              chunks[column].word(word / fields) >> word % fields * bits & mask;
          sums[column] = dot4(numbers ^ flip, x.of[i], sums[column]);
        }
      }
    }
#pragma unroll
    for (int column = 0; column < team_columns; ++column) {
      const unsigned zero = zeros[column] - (flip & 0xff);
      dots[column] = static_cast<int>(sums[column] - zero * sum_of_x) * scales[member];
    }
  }

  Quad<unsigned> of[team_size][fields | 1];
  float scales[team_size];
};

/// `rows` is the plan's, as an argument of its own, or hipcc would copy it to private memory.
template <class Terms>
__global__ void __launch_bounds__(block_threads, 3)
    multiply_blocks_by_vector(const Plan plan, const Walk<Plan::operands> rows,
                              const BlockOperands operands) {
  __shared__ Terms terms;
  constexpr int chunk_terms = 4 * Terms::quads;
  const auto member = static_cast<int>(threadIdx.x % team_size);
  for (int64_t unit = blockIdx.x; unit < plan.units.size(); unit += gridDim.x) {
    const BlockOperands::Place row = rows.at(unit % rows.size());
    const int64_t first_column =
        unit / rows.size() * Plan::vector_columns + threadIdx.x / team_size * team_columns;
    Prologue prologue(plan, operands, row);
    float sums[team_columns] = {};
#pragma unroll 1
    for (int first = 0; first < plan.terms; first += team_size * chunk_terms) {
      // The weights are asked for first, so that the prologue runs while they are on their way.
      const int term = first + member * chunk_terms;
      const bool has_chunks = term < plan.terms && first_column < plan.columns;
      Chunk chunks[team_columns];
      float scales[team_columns] = {};
      int zeros[team_columns] = {};
      if (has_chunks) {
        const int block = term / plan.block_size;
#pragma unroll
        for (int i = 0; i < team_columns; ++i) {
          const int64_t column = first_column + i < plan.columns ? first_column + i : first_column;
          chunks[i] = Chunk::load(operands.bytes(plan, column, block, term % plan.block_size, 16));
          scales[i] = operands.scale(plan, column, block);
          zeros[i] = operands.zero_point(plan, column, block);
        }
      }
      if (first == 0) prologue.find_norm();
#pragma unroll 1
      for (auto place = static_cast<int>(threadIdx.x); place < team_size * Terms::quads;
           place += block_threads)
        terms.stage(place, prologue, first + 4 * place);
      __syncthreads();
      if (has_chunks) {
        float dots[team_columns] = {};
        terms.multiply(dots, member, chunks, zeros);
#pragma unroll
        for (int i = 0; i < team_columns; ++i) sums[i] += dots[i] * scales[i];
      }
      __syncthreads();
    }

    // Each exchange halves the sums that a member has, until it has that of column member % 4.
#pragma unroll
    for (int distance = 2; distance > 0; distance /= 2) {
      const bool is_upper = (member & distance) != 0;
#pragma unroll
      for (int i = 0; i < distance; ++i) {
        const float given = is_upper ? sums[i] : sums[i + distance];
        sums[i] = (is_upper ? sums[i + distance] : sums[i]) + shuffle_xor(given, distance);
      }
    }
#pragma unroll
    for (int distance = team_columns; distance < team_size; distance *= 2)
      sums[0] += shuffle_xor(sums[0], distance);
    if (member < team_columns && first_column + member < plan.columns)
      operands.finish(plan, row, first_column + member, sums[0]);
  }
}

}  // namespace opdock::gpu::block_vector
