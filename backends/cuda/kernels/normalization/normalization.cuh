// The kernels of softmax and layer_norm, over a rule. Both operators take three steps: find the
// lane's center; sum some moments of each element's deviation from that; shift and scale.
// log_softmax and rms_norm are switches of the plan, so that they cost no more kernels to compile.
//
// A rule has its element type T and its Number, and:
//   neutral, merge(a, b)      the fold from which center(folded, plan) comes
//   deviation(x, center)
//   moments                   the number of sums
//   moment(deviation, k)      an element's term of sum number k
//   scaling(sums, plan)
//   is_affine                 whether there may be a weight and a bias
#pragma once

#include "kernels/device/pack.cuh"
#include "kernels/device/sum.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/normalization/normalization.hpp"

namespace opdock::gpu {

template <class Number>
struct Scaling {
  Number shift;
  Number factor;
};

template <class Rule>
struct Normalization {
  using Plan = NormalizationPlan;
  using Number = typename Rule::Number;
  using Step = PackWalk<Plan::operands>::Step;
  using Members = Team<large_block_threads>;
  static constexpr int width = pack_width<typename Rule::T>;
  using Elements = Pack<typename Rule::T, width>;

  struct Moments {
    Number of[Rule::moments];
  };

  /// A split lane takes one launch for each pass.
  enum class Pass { all, center, moments, results };

  std::byte* addresses[Plan::operands];
  Number* partial_centers;
  Moments* partial_moments;

  __device__ __forceinline__ void run_resident(const Plan& plan, const Members& team, int64_t unit,
                                               bool is_idle) const {
    const Offsets<Plan::operands> start = start_of(plan, unit);
    const int packs = is_idle ? 0 : static_cast<int>(plan.packs.size());
    const auto for_each_pack = [&](auto body) {
#pragma unroll
      for (int i = 0; i < short_share; ++i) {
        const int pack = team.member() + i * team.size();
        if (pack < packs) body(i, plan.packs.in_row(start, pack));
      }
    };

    Elements x[short_share];
    for_each_pack(
        [&](int i, const Step& step) { x[i] = load(plan, Plan::x, step, Rule::neutral); });
    Number center = 0;
    if (plan.is_centered) {
      Number folded = Rule::neutral;
      for_each_pack([&](int i, const Step& /*step*/) { folded = Rule::merge(folded, fold(x[i])); });
      center = Rule::center(team.combine(folded, Merge()), plan);
    }

    Deviations deviations[short_share] = {};
    Moments sums{};
    for_each_pack([&](int i, const Step& step) {
      deviations[i] = deviations_of(x[i], center);
      sums = Merge()(sums, moments_of(deviations[i], step.count));
      if (plan.is_logarithmic) deviations[i] = differences_of(x[i], center);
    });
    const Scaling<Number> scaling = Rule::scaling(team.combine(sums, Merge()).of, plan);
    // Beside a weight and a bias, registers can hold the packs but not their deviations.
    for_each_pack([&](int i, const Step& step) {
      store(plan, step, Rule::is_affine ? deviations_of(x[i], center) : deviations[i], scaling);
    });
  }

  __device__ __forceinline__ void run_streaming(const Plan& plan, const Members& team, int64_t unit,
                                                bool is_idle, Pass pass) const {
    const Offsets<Plan::operands> start = start_of(plan, unit);
    const int64_t packs = is_idle ? 0 : plan.packs.size();
    const auto load_x = [&](int64_t pack) {
      Step step = plan.packs.at(pack);
      step.offsets.advance(start, 1);
      return Loaded{load(plan, Plan::x, step, Rule::neutral), step};
    };
    const auto splits = static_cast<int>(gridDim.y);
    const auto leave = [&](auto* partials, auto state) {
      if (!is_idle && team.member() == 0) partials[unit * splits + blockIdx.y] = state;
    };

    Number center = 0;
    if (plan.is_centered) {
      Number folded = Rule::neutral;
      if (pass <= Pass::center) {
        // Where this is a sum, the first moment makes up for its rounding.
        const auto add = [&](const Loaded& loaded) {
          folded = Rule::merge(folded, fold(loaded.x));
        };
        team.for_each_step<2>(packs, load_x, add, [] {});
      } else {
        folded = team.collect(folded, partial_centers + unit * splits, splits, Merge());
      }
      folded = team.combine(folded, Merge());
      if (pass == Pass::center) return leave(partial_centers, folded);
      center = Rule::center(folded, plan);
    }

    Moments sums{};
    if (pass <= Pass::moments) {
      Sum<Number> running[Rule::moments];
      const auto add = [&](const Loaded& loaded) {
        const Moments more = moments_of(deviations_of(loaded.x, center), loaded.step.count);
#pragma unroll
        for (int i = 0; i < Rule::moments; ++i) running[i].add(more.of[i]);
      };
      team.for_each_step<2>(packs, load_x, add, [&] {
#pragma unroll
        for (Sum<Number>& sum : running) sum.settle();
      });
#pragma unroll
      for (int i = 0; i < Rule::moments; ++i) sums.of[i] = running[i].value();
    } else {
      sums = team.collect(sums, partial_moments + unit * splits, splits, Merge());
    }
    sums = team.combine(sums, Merge());
    if (pass == Pass::moments) return leave(partial_moments, sums);

    const Scaling<Number> scaling = Rule::scaling(sums.of, plan);
    const auto finish = [&](const Loaded& loaded) {
      store(
          plan, loaded.step,
          plan.is_logarithmic ? differences_of(loaded.x, center) : deviations_of(loaded.x, center),
          scaling);
    };
    team.for_each_step<1>(packs, load_x, finish, [] {});
  }

 private:
  struct Loaded {
    Elements x;
    Step step;
  };

  struct Deviations {
    Number of[width];
  };

  struct Merge {
    __device__ Number operator()(Number a, Number b) const { return Rule::merge(a, b); }
    __device__ Moments operator()(Moments a, const Moments& b) const {
#pragma unroll
      for (int i = 0; i < Rule::moments; ++i) a.of[i] += b.of[i];
      return a;
    }
  };

  static __device__ __forceinline__ Offsets<Plan::operands> start_of(const Plan& plan,
                                                                     int64_t unit) {
    Offsets<Plan::operands> start = plan.lanes.at(unit);
    if (!Rule::is_affine) start.of[Plan::weight] = start.of[Plan::bias] = 0;
    return start;
  }

  __device__ __forceinline__ Strand strand(const Plan& plan, int operand, const Step& step) const {
    return {addresses[operand] + step.offsets[operand], plan.packs.stride(operand), step.count, {}};
  }

  __device__ __forceinline__ Elements load(const Plan& plan, int operand, const Step& step,
                                           Number filler = 0) const {
    return Elements::load(strand(plan, operand, step), filler);
  }

  static __device__ __forceinline__ Number fold(const Elements& x) {
    Number folded = x[0];
#pragma unroll
    for (int i = 1; i < width; ++i) folded = Rule::merge(folded, x[i]);
    return folded;
  }

  static __device__ __forceinline__ Deviations deviations_of(const Elements& x, Number center) {
    Deviations deviations;
#pragma unroll
    for (int i = 0; i < width; ++i) deviations.of[i] = Rule::deviation(x[i], center);
    return deviations;
  }

  static __device__ __forceinline__ Deviations differences_of(const Elements& x, Number center) {
    Deviations differences;
#pragma unroll
    for (int i = 0; i < width; ++i) differences.of[i] = x[i] - center;
    return differences;
  }

  static __device__ __forceinline__ Moments moments_of(const Deviations& deviations, int count) {
    Moments sums{};
#pragma unroll
    for (int i = 0; i < width; ++i) {
      if (i >= count) continue;
#pragma unroll
      for (int k = 0; k < Rule::moments; ++k) sums.of[k] += Rule::moment(deviations.of[i], k);
    }
    return sums;
  }

  __device__ __forceinline__ void store(const Plan& plan, const Step& step,
                                        const Deviations& deviations,
                                        Scaling<Number> scaling) const {
    const bool has_weight = Rule::is_affine && addresses[Plan::weight] != nullptr;
    const bool has_bias = Rule::is_affine && addresses[Plan::bias] != nullptr;
    const Elements weight = has_weight ? load(plan, Plan::weight, step) : Elements();
    const Elements bias = has_bias ? load(plan, Plan::bias, step) : Elements();
    Elements results;
#pragma unroll
    for (int i = 0; i < width; ++i) {
      Number result = (deviations.of[i] - scaling.shift) * scaling.factor;
      if (has_weight) result *= weight[i];
      if (has_bias) result += bias[i];
      results.set(i, result);
    }
    results.store(strand(plan, Plan::out, step));
  }
};

template <class Operation>
__global__ void __launch_bounds__(large_block_threads)
    normalize_resident(const NormalizationPlan plan, const Operation operation) {
  const typename Operation::Members team(plan.teams);
  team.for_each_unit(
      [&](int64_t unit, bool is_idle) { operation.run_resident(plan, team, unit, is_idle); });
}

template <class Operation>
__global__ void __launch_bounds__(large_block_threads)
    normalize_streaming(const NormalizationPlan plan, const Operation operation,
                        const typename Operation::Pass pass) {
  const typename Operation::Members team(plan.teams);
  team.for_each_unit([&](int64_t unit, bool is_idle) {
    operation.run_streaming(plan, team, unit, is_idle, pass);
  });
}

template <class Rule>
Normalization<Rule> normalization_of(const NormalizationPlan& plan, const sdk::Invocation& call) {
  return {{call.output().data(), call.operand(0).data(),
           Rule::is_affine ? address_of(call.operand(plan.weight_argument)) : nullptr,
           Rule::is_affine && plan.is_centered ? address_of(call.operand(plan.weight_argument + 1))
                                               : nullptr},
          nullptr,
          nullptr};
}

template <class Rule>
void launch_resident(const NormalizationPlan& plan, const sdk::Invocation& call) {
  normalize_resident<Normalization<Rule>>
      <<<plan.teams.blocks(), plan.teams.grid.threads, 0, stream_of(call)>>>(
          plan, normalization_of<Rule>(plan, call));
  check_launch();
}

template <class Rule>
void launch_streaming(const NormalizationPlan& plan, const sdk::Invocation& call) {
  using Operation = Normalization<Rule>;
  using Pass = typename Operation::Pass;
  Operation operation = normalization_of<Rule>(plan, call);
  const auto launch = [&](Pass pass) {
    normalize_streaming<Operation>
        <<<plan.teams.blocks(), plan.teams.grid.threads, 0, stream_of(call)>>>(plan, operation,
                                                                               pass);
    check_launch();
  };
  if (plan.teams.splits == 1) return launch(Pass::all);
  operation.partial_centers = call.workspace<typename Rule::Number>();
  operation.partial_moments = reinterpret_cast<typename Operation::Moments*>(
      operation.partial_centers + plan.lanes.size() * plan.teams.splits);
  if (plan.is_centered) launch(Pass::center);
  launch(Pass::moments);
  launch(Pass::results);
}

template <template <class> class Rule>
Normalizer normalizer(DType dtype) {
  return visit_dtype(dtype, []<class T>(T /*type*/) {
    if constexpr (is_real<T>) {
      return Normalizer{launch_resident<Rule<T>>, launch_streaming<Rule<T>>, pack_width<T>,
                        (1 + Rule<T>::moments) * sizeof(Computed<T>)};
    } else {
      return Normalizer{};
    }
  });
}

}  // namespace opdock::gpu
