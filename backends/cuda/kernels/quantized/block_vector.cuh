// The product of one row with a weight in blocks, as in decoding, where reading the weight is all
// the cost. A team takes four columns, and each member 16 bytes of each at a time: a chunk. A
// segment of x waits in shared memory, where the block's teams share it. Within a segment they meet
// no barrier, and the next chunks are on their way while these are multiplied.
#pragma once

#include "kernels/device/dot.cuh"
#include "kernels/device/sum.cuh"
#include "kernels/quantized/block_operands.cuh"
#include "kernels/quantized/conversions.cuh"

namespace opdock::gpu::block_vector {

using Plan = BlockProductPlan;
using Chunks = WeightChunks<Plan::team_columns>;

inline constexpr int team_columns = Plan::team_columns;
inline constexpr int segment_terms = 8192;

/// Calls `use(term, load(term))` for this thread's quads of the terms from `first` to `end`, with
/// several loads in flight. All threads make the same calls of `use`; past the end they get zeros.
template <class Load, class Use>
__device__ __forceinline__ void for_each_quad(int first, int end, Load load, Use use) {
  constexpr int in_flight = 4;
  constexpr int round = 4 * block_threads;
  static_assert(segment_terms % round == 0);
#pragma unroll 1
  for (; first < end; first += in_flight * round) {
    const int own = first + 4 * static_cast<int>(threadIdx.x);
    decltype(load(own)) loaded[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (own + i * round < end) loaded[i] = load(own + i * round);
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (first + i * round < end) use(own + i * round, loaded[i]);
    }
  }
}

/// A row of x, as the prologue leaves it. Only an x of f32 has a norm or a gate. The norm's factor
/// is left out of the terms and applied to the sums, so x is read once, together with the weight.
class Prologue {
 public:
  using Floats = Pack<float, 4>;

  /// What four terms are made of. An x of halves or of 8 bits leaves `x` empty.
  struct Loaded {
    Floats x, norm_weights, gates;
    Pack<uint16_t, 4> halves;
    Pack<int8_t, 4> steps;
    float scale = 0;
  };

  __device__ __forceinline__ Prologue(const Plan& plan, const BlockOperands& operands,
                                      const BlockOperands::Place& row)
      : plan_(plan), operands_(operands), row_(row) {}

  /// All threads call it together, with the sums of all their terms. It is false if those must be
  /// made again: in another unit, if the squares of x left the range of f32; and with the factor in
  /// the terms, if leaving it out may have taken a term or a sum beyond that range.
  __device__ __forceinline__ bool find_norm(const Quad<float>& sums) {
    if (operands_.norm_weight == nullptr || plan_.terms == 0 || has_factor_in_terms_) return true;
    Teams whole_block;
    whole_block.size_bits = 8;
    static_assert(block_threads == 1 << 8);
    const float total =
        Team<block_threads>(whole_block).combine(squares_.value(), [](float a, float b) {
          return a + b;
        });
    const float mean =
        total / static_cast<float>(plan_.terms) + static_cast<float>(plan_.epsilon * unit_ * unit_);
    norm_factor_ = 1 / sqrtf(mean);
    if (unit_ == 1 && !(mean > 0x1p-80F && mean < 0x1p80F)) {
      unit_ = mean < 1 ? 0x1p88F : 0x1p-80F;
      squares_ = {};
      return false;
    }
    const bool is_moderate = unit_ == 1 && mean > 0x1p-24F && mean < 0x1p24F &&
                             std::isfinite(sums.of[0] + sums.of[1] + sums.of[2] + sums.of[3]);
    has_factor_in_terms_ = __syncthreads_or(!is_moderate) != 0;
    return !has_factor_in_terms_;
  }

  __device__ __forceinline__ float factor_for_sums() const {
    return has_factor_in_terms_ ? 1 : norm_factor_;
  }

  template <bool wants_int8>
  __device__ __forceinline__ Loaded load(int first) const {
    Loaded loaded;
    if (wants_int8 && plan_.has_int8_x) {
      loaded.steps = operands_.int8_terms(plan_, row_, first, loaded.scale);
    } else if (!wants_int8 && plan_.dtype != DType::f32) {
      loaded.halves = Pack<uint16_t, 4>::load(in_x(first));
    } else {
      loaded.x = Floats::load(in_x(first));
      if (operands_.norm_weight != nullptr)
        loaded.norm_weights =
            Floats::load(at(operands_.norm_weight, plan_.norm_weight_stride, first));
      if (operands_.beside_x != nullptr) {
        loaded.gates = Floats::load(at(operands_.beside_x + row_[Plan::beside_x],
                                       plan_.to_next_term[Plan::beside_x], first));
      }
    }
    return loaded;
  }

  __device__ __forceinline__ Quad<float> terms(const Loaded& loaded) {
    if (plan_.dtype == DType::f32) return f32_terms(loaded);
    Quad<float> x;
#pragma unroll
    for (int i = 0; i < 4; ++i) x.of[i] = LoadedFloat{loaded.halves[i]}.value(plan_.dtype);
    return x;
  }

  /// The same in 8 bits. All threads of a warp call it together, for neighbouring terms.
  __device__ __forceinline__ Pack<int8_t, 4> int8_terms(const Loaded& loaded, float& scale) {
    scale = loaded.scale;
    if (plan_.has_int8_x) return loaded.steps;
    const Quad<float> x = f32_terms(loaded);
    const float largest = merge_neighbours(largest_magnitude(x, 0), plan_.block_size / 4,
                                           [](float a, float b) { return larger(a, b); });
    scale = largest / 127;
    return quantized(x, scale);
  }

 private:
  static __device__ __forceinline__ Strand at(std::byte* row, int64_t stride, int first) {
    return {row + first * stride, stride, 4, {}};
  }

  __device__ __forceinline__ Strand in_x(int first) const {
    return at(operands_.x + row_[Plan::x], plan_.to_next_term[Plan::x], first);
  }

  __device__ __forceinline__ Quad<float> f32_terms(const Loaded& loaded) {
    Quad<float> x{loaded.x[0], loaded.x[1], loaded.x[2], loaded.x[3]};
    if (operands_.norm_weight != nullptr) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        x.of[i] *= unit_;
        squares_.add(x.of[i] * x.of[i]);
        if (has_factor_in_terms_) x.of[i] *= norm_factor_;
        x.of[i] *= loaded.norm_weights[i];
      }
      squares_.settle();
    }
    if (operands_.beside_x != nullptr) {
#pragma unroll
      for (int i = 0; i < 4; ++i) x.of[i] *= activated(loaded.gates[i], plan_.gate_activation);
    }
    return x;
  }

  const Plan& plan_;
  const BlockOperands& operands_;
  BlockOperands::Place row_;
  float unit_ = 1;
  Sum<float> squares_;
  float norm_factor_ = 1;
  bool has_factor_in_terms_ = false;
};

/// The terms of a segment as floats, by chunk. Here and below, an odd number of quads for each
/// chunk keeps the members in different banks.
template <int weight_bits>
struct FloatTerms {
  static constexpr int bits = weight_bits;
  static constexpr int quads = 32 / bits;
  static constexpr bool is_int8 = false;

  __device__ __forceinline__ void stage(unsigned place, Prologue& prologue,
                                        const Prologue::Loaded& loaded) {
    of[place / quads][place % quads] = prologue.terms(loaded);
  }

  __device__ __forceinline__ void multiply(float (&dots)[team_columns], unsigned chunk,
                                           const Chunks& chunks) const {
#pragma unroll
    for (int quad = 0; quad < quads; ++quad) {
      const Quad<float> x = of[chunk][quad];
#pragma unroll
      for (int k = 0; k < 4 * team_columns; ++k) {
        const int column = k % team_columns;
        const int bit = (4 * quad + k / team_columns) * bits;
        dots[column] += steps_at<bits>(chunks.numbers[column].of[bit / 32], bit % 32,
                                       static_cast<float>(chunks.zero_points[column])) *
                        x.of[k / team_columns];
      }
    }
  }

  Quad<float> of[segment_terms / (4 * quads)][quads | 1];
};

/// The same in 8 bits. One mask leaves the same field of each byte in a word of the weight, so the
/// terms are reordered to match.
template <int weight_bits>
struct Int8Terms {
  static constexpr int bits = weight_bits;
  static constexpr int quads = 32 / bits;
  static constexpr int fields = 8 / bits;
  static constexpr bool is_int8 = true;

  __device__ __forceinline__ void stage(unsigned place, Prologue& prologue,
                                        const Prologue::Loaded& loaded) {
    float scale = 0;
    const Pack<int8_t, 4> steps = prologue.int8_terms(loaded, scale);
    if (place % quads == 0) scales[place / quads] = scale;
    auto* const bytes = reinterpret_cast<unsigned char*>(of[place / quads]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const unsigned term = place % quads * 4 + i;
      const unsigned in_word = term % (4 * fields);
      bytes[term - in_word + in_word % fields * 4 + in_word / fields] = steps[i];
    }
  }

  __device__ __forceinline__ void multiply(float (&dots)[team_columns], unsigned chunk,
                                           const Chunks& chunks) const {
    // Only weights of 8 bits can look negative. They are lowered by 128, and so is the zero point.
    constexpr unsigned flip = bits == 8 ? sign_bits : 0;
    constexpr unsigned mask = ((1U << bits) - 1) * four_ones;
    unsigned sums[team_columns] = {};
    unsigned sum_of_x = 0;
#pragma unroll
    for (int quad = 0; quad < fields; ++quad) {
      const Quad<unsigned> x = of[chunk][quad];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int word = 4 * quad + i;
        sum_of_x = dot4(x.of[i], four_ones, sum_of_x);
#pragma unroll
        for (int column = 0; column < team_columns; ++column) {
          const unsigned numbers =
              chunks.numbers[column].of[word / fields] >> word % fields * bits & mask;
          sums[column] = dot4(numbers ^ flip, x.of[i], sums[column]);
        }
      }
    }
#pragma unroll
    for (int column = 0; column < team_columns; ++column) {
      const unsigned zero = chunks.zero_points[column] - (flip & 0xff);
      dots[column] = static_cast<int>(sums[column] - zero * sum_of_x) * scales[chunk];
    }
  }

  Quad<unsigned> of[segment_terms / (4 * quads)][fields | 1];
  float scales[segment_terms / (4 * quads)];
};

/// This member's share of the sums of its team's columns. All threads call it together.
template <class Terms>
__device__ __forceinline__ Quad<float> own_sums(const Plan& plan, const BlockOperands& operands,
                                                const Team<block_threads>& team,
                                                int64_t first_column, Prologue& prologue) {
  __shared__ Terms terms;
  constexpr int chunk_terms = 4 * Terms::quads;
  const int step = team.size() * chunk_terms;
  const int own = team.member() * chunk_terms;
  Chunks next = Chunks::load(plan, operands, first_column, own);
  Sum<float> sums[team_columns];
#pragma unroll 1
  for (int start = 0; start < plan.terms; start += segment_terms) {
    const int end = plan.terms - start < segment_terms ? plan.terms : start + segment_terms;
    __syncthreads();
    for_each_quad(
        start, end, [&](int first) { return prologue.load<Terms::is_int8>(first); },
        [&](int first, const Prologue::Loaded& loaded) {
          terms.stage(static_cast<unsigned>(first - start) / 4, prologue, loaded);
        });
    __syncthreads();
#pragma unroll 1
    for (int term = start + own; term < end; term += step) {
      // A wait is for all of a thread's loads, so it must come before the next are issued.
      const Chunks chunks = next;
      next = Chunks::load(plan, operands, first_column, term + step);
      float dots[team_columns] = {};
      terms.multiply(dots, static_cast<unsigned>(term - start) / chunk_terms, chunks);
#pragma unroll
      for (int i = 0; i < team_columns; ++i) {
        sums[i].add(dots[i] * chunks.scales[i].value(plan.dtype));
        sums[i].settle();
      }
    }
  }
  return {sums[0].value(), sums[1].value(), sums[2].value(), sums[3].value()};
}

/// `rows` is the plan's, as an argument of its own, or hipcc would copy it to private memory.
template <class Terms>
__global__ void __launch_bounds__(block_threads, Plan::resident_vector_blocks)
    multiply_blocks_by_vector(const Plan plan, const Walk<Plan::operands> rows,
                              const BlockOperands operands) {
  const Team<block_threads> team(plan.teams);
  for (int64_t unit = blockIdx.x; unit < plan.units.size(); unit += gridDim.x) {
    const int64_t own_team =
        (unit / rows.size() * block_threads + threadIdx.x) >> plan.teams.size_bits;
    const int64_t first_column = own_team * team_columns;
    const BlockOperands::Place row = rows.at(unit % rows.size());
    const int64_t column = first_column + team.member();
    const bool has_output = team.member() < team_columns && column < plan.columns;
    BlockOperands::Output output;
    if (has_output) output = operands.output(plan, row, column);
    Prologue prologue(plan, operands, row);
    Quad<float> sums;
    do {
      sums = own_sums<Terms>(plan, operands, team, first_column, prologue);
    } while (!prologue.find_norm(sums));
    sums = team.combine(sums, [](Quad<float> a, const Quad<float>& b) {
#pragma unroll
      for (int i = 0; i < team_columns; ++i) a.of[i] += b.of[i];
      return a;
    });
    // Registers cannot be indexed.
    float total = sums.of[0];
#pragma unroll
    for (int i = 1; i < team_columns; ++i) total = team.member() == i ? sums.of[i] : total;
    if (has_output) output.finish(plan, total * prologue.factor_for_sums());
  }
}

}  // namespace opdock::gpu::block_vector
