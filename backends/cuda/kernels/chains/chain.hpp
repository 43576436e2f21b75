// A chain of elementwise calls in one launch.
//
// Note [Chains]
// Nothing is compiled at run time, so one kernel interprets all chains. Its program is a launch
// argument, and all threads take the same branches. Each thread runs it on a pack of elements,
// which shares the cost of decoding an instruction among them. Every value is held as an f32, and
// rounded to its dtype after each instruction, as storing it would. The result of the last
// instruction stays in registers. Those cannot be indexed at run time, so a value that is needed
// later waits in a slot of shared memory that belongs to its thread alone.
//
// Note [Norms in chains]
// Language models in halves put casts, a residual and a gain around each rms_norm, and those would
// cost a launch before it and another after. So a norm may be an instruction too. The packs of a
// row then go to the members of one team, which add up their squares. In other chains a team is a
// single thread.
#pragma once

#include <opdock/sdk/chain.hpp>

#include "kernels/elementwise/functors.hpp"

namespace opdock::gpu {

/// The dtypes whose values a chain can hold. It can also cast integers that it reads from memory.
constexpr bool is_chainable(DType dtype) {
  return dtype == DType::f32 || is_half(dtype) || dtype == DType::boolean;
}

struct ChainInstruction {
  static constexpr int max_sources = 3;
  static constexpr uint8_t none = UINT8_MAX;

  enum class Kind : uint8_t { load, cast, on_floats, on_bools, rms_norm };

  struct Source {
    enum class Kind : uint8_t {
      last_result,
      slot,
      /// An operand that stays put. It is read where it is used, from the cache.
      number,
    };

    Kind kind = Kind::last_result;
    uint8_t index = 0;
  };

  DType dtype = DType::f32;  ///< Of the result.
  Kind kind = Kind::load;
  uint8_t functor = 0;     ///< A FunctorId.
  uint8_t attributes = 0;  ///< Their place in the plan, if it has any.
  /// The operand that a load reads, or that any other result is stored to.
  uint8_t operand = none;
  uint8_t slot = none;
  uint8_t source_count = 0;
  Source sources[max_sources];
};

struct ChainPlan {
  static constexpr int width = 8;
  // A launch has room for 4 KiB of arguments.
  static constexpr int max_nodes = 48;
  static constexpr int max_operands = 64;
  static constexpr int max_attributes = 16;

  struct Operand {
    DType dtype = {};
    uint8_t argument = 0;  ///< Its place among the region's outputs, or its inputs.
    uint8_t pattern = 0;   ///< See sdk::experimental::StridePatterns.
    uint8_t step = 0;
  };

  /// The bytes of a functor, or of a norm's epsilon.
  struct Attributes {
    uint64_t words[2] = {};
  };

  PackWalk<sdk::max_operands> packs;
  int instruction_count = 0;
  int output_count = 0;
  int operand_count = 0;
  ChainInstruction instructions[max_nodes + max_operands];
  Operand operands[max_operands];  ///< The outputs come first.
  Attributes attributes[max_attributes];
  /// A unit is so many packs, of which each member of its team has at most one.
  int packs_per_unit = 1;
  Teams teams;
  unsigned shared_bytes = 0;
};

/// What the `data` of a node points to, unless that is a cast or a norm and has none.
struct ChainFunctor {
  FunctorId id;
  /// Null for a functor without attributes.
  ChainPlan::Attributes (*attributes_of)(const od_invocation* call);
};

std::unique_ptr<sdk::Prepared> compile_chain(sdk::Subgraph region, const sdk::Invocation& signature,
                                             sdk::Preparation& preparation);

void launch_chain(const ChainPlan& plan, const sdk::Invocation& call);

}  // namespace opdock::gpu
