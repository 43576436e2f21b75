// The interpreter of chains. See Note [Chains].
#include "kernels/chains/chain.hpp"
#include "kernels/elementwise/functors.cuh"

namespace opdock::gpu {
namespace {

namespace scalar = functors::scalar;
using Plan = ChainPlan;
using Instruction = ChainInstruction;
constexpr int width = Plan::width;

struct Values {
  float of[width];
};

/// The sources of an instruction. Its result replaces the first.
using Registers = Values[Instruction::max_sources];

struct Addresses {
  std::byte* of[Plan::max_operands];
};
static_assert(sizeof(Plan) + sizeof(Addresses) <= 4096);

/// A slot is cut into these, and neighbouring threads have neighbouring ones: so each access to
/// shared memory is of 16 bytes, and meets no bank twice.
struct alignas(16) Quad {
  static constexpr int size = 4;
  static constexpr int per_slot = width / size;

  float of[size];
};

class Slots {
 public:
  __device__ explicit Slots(Quad* memory) : own_(memory + threadIdx.x) {}

  __device__ __forceinline__ void read(int slot, Values& values) const {
#pragma unroll
    for (int part = 0; part < Quad::per_slot; ++part) {
      const Quad quad = at(slot, part);
#pragma unroll
      for (int i = 0; i < Quad::size; ++i) values.of[part * Quad::size + i] = quad.of[i];
    }
  }

  __device__ __forceinline__ void write(int slot, const Values& values) const {
#pragma unroll
    for (int part = 0; part < Quad::per_slot; ++part) {
      Quad quad;
#pragma unroll
      for (int i = 0; i < Quad::size; ++i) quad.of[i] = values.of[part * Quad::size + i];
      at(slot, part) = quad;
    }
  }

 private:
  __device__ __forceinline__ Quad& at(int slot, int part) const {
    return own_[(slot * Quad::per_slot + part) * blockDim.x];
  }

  Quad* own_;
};

/// These take a hundred instructions or more, so a copy for each element would crowd the rest of
/// the interpreter out of the instruction cache.
template <class Functor>
constexpr bool is_long =
    std::is_same_v<Functor, scalar::Pow> || std::is_same_v<Functor, scalar::TruncMod> ||
    std::is_same_v<Functor, scalar::Sin> || std::is_same_v<Functor, scalar::Cos> ||
    std::is_same_v<Functor, scalar::Atan2>;

__device__ __forceinline__ void shift_down(Values& values, float last) {
#pragma unroll
  for (int i = 0; i + 1 < width; ++i) values.of[i] = values.of[i + 1];
  values.of[width - 1] = last;
}

/// A class, since hipcc looks at a functor's parameters only outside device functions.
template <class Functor, class Args, class Number, size_t... input>
struct Bound {
  using Function =
      OnNumbers<Functor, Args, functors::Parameter<Functor, scalar::Value<Number>, input>...>;
};

template <class Functor, class Args, class Number, size_t... input>
__device__ __forceinline__ void apply(const Plan& plan, const Instruction& instruction,
                                      Registers& registers,
                                      std::index_sequence<input...> /*inputs*/) {
  if constexpr (functors::operator_takes<Args, Number> &&
                sizeof...(input) <= Instruction::max_sources) {
    typename Bound<Functor, Args, Number, input...>::Function function{};
    if constexpr (!std::is_empty_v<Functor>) {
      const Plan::Attributes attributes = plan.attributes[instruction.attributes];
      __builtin_memcpy(&function.functor, attributes.words, sizeof(Functor));
    }
    if constexpr (is_long<Functor>) {
      // Registers cannot be indexed, so the elements move past the first one.
#pragma unroll 1
      for (int i = 0; i < width; ++i) {
        const float result = function(registers[input].of[0]...);
        (shift_down(registers[input], result), ...);
      }
    } else {
#pragma unroll
      for (int i = 0; i < width; ++i) registers[0].of[i] = function(registers[input].of[i]...);
    }
  }
}

template <class Number>
__device__ __forceinline__ void apply_functor(const Plan& plan, const Instruction& instruction,
                                              Registers& registers) {
  switch (static_cast<FunctorId>(instruction.functor)) {
#define OPDOCK_GPU_CASE(name, Functor, Args)                                  \
  case FunctorId::name:                                                       \
    return apply<scalar::Functor, Args, Number>(plan, instruction, registers, \
                                                std::make_index_sequence<Args::tensor_count>());
    OPDOCK_FOR_EACH_FUNCTOR(OPDOCK_GPU_CASE)
#undef OPDOCK_GPU_CASE
  }
}

template <class T>
constexpr bool is_held = is_chainable(dtype_of<T>);

using Step = PackWalk<sdk::max_operands>::Step;

__device__ __forceinline__ Strand strand_of(const Plan& plan, const Addresses& addresses,
                                            const Step& step, int number) {
  const int pattern = plan.operands[number].pattern;
  const int size = plan.operands[number].step;
  int64_t offset = 0;
  int64_t stride = 0;
#pragma unroll
  for (int i = 0; i < static_cast<int>(sdk::max_operands); ++i) {
    offset = i == pattern ? step.offsets[i] : offset;
    stride = i == pattern ? plan.packs.stride(i) : stride;
  }
  return {addresses.of[number] + offset * size, stride * size, step.count,
          plan.operands[number].dtype};
}

__device__ __forceinline__ void load(const Strand& strand, Values& values) {
  with_type_of(strand.dtype, [&]<class T>(T /*type*/) {
    if constexpr (!std::is_same_v<T, double>) {
      const auto pack = Pack<T, width>::load(strand);
#pragma unroll
      for (int i = 0; i < width; ++i) values.of[i] = static_cast<float>(pack[i]);
    }
  });
}

__device__ __forceinline__ void store(const Strand& strand, const Values& values) {
  with_type_of(strand.dtype, [&]<class T>(T /*type*/) {
    if constexpr (is_held<T>) {
      Pack<T, width> pack;
#pragma unroll
      for (int i = 0; i < width; ++i) pack.set(i, values.of[i]);
      pack.store(strand);
    }
  });
}

__device__ __forceinline__ void round_to(DType dtype, Values& values) {
  if (dtype == DType::f32) return;
  with_type_of(dtype, [&]<class T>(T /*type*/) {
    if constexpr (is_held<T>) {
#pragma unroll
      for (int i = 0; i < width; ++i) values.of[i] = convert<float>(convert<T>(values.of[i]));
    }
  });
}

/// A thread without a pack repeats another's work, so that its team stays together. It stores
/// nothing.
struct Member {
  Team<block_threads> team;
  bool has_pack;
};

/// In f64, where no square overflows or underflows. The second source is the weight.
__device__ __forceinline__ void normalize(const Plan& plan, const Instruction& instruction,
                                          const Member& member, Registers& registers) {
  double squares = 0;
#pragma unroll
  for (const double x : registers[0].of) squares += x * x;
  squares =
      member.team.combine(member.has_pack ? squares : 0, [](double a, double b) { return a + b; });
  const auto epsilon = __builtin_bit_cast(double, plan.attributes[instruction.attributes].words[0]);
  const double inverse_root = rsqrt(squares / (plan.packs_per_unit * width) + epsilon);
#pragma unroll
  for (int i = 0; i < width; ++i) {
    const float weight = instruction.source_count > 1 ? registers[1].of[i] : 1;
    registers[0].of[i] = static_cast<float>(registers[0].of[i] * inverse_root) * weight;
  }
}

/// Replaces the last result by that of the instruction.
__device__ __forceinline__ void compute(const Plan& plan, const Addresses& addresses,
                                        const Slots& slots, const Instruction& instruction,
                                        const Member& member, Values& result) {
  using Kind = Instruction::Source::Kind;
  Registers registers = {};
#pragma unroll
  for (int i = 0; i < Instruction::max_sources; ++i) {
    if (i >= instruction.source_count) continue;
    const int index = instruction.sources[i].index;
    if (instruction.sources[i].kind == Kind::slot) {
      slots.read(index, registers[i]);
    } else if (instruction.sources[i].kind == Kind::number) {
      const float number = read<Any<float>>(addresses.of[index], plan.operands[index].dtype);
#pragma unroll
      for (int j = 0; j < width; ++j) registers[i].of[j] = number;
    } else {
      registers[i] = result;
    }
  }
  if (instruction.kind == Instruction::Kind::on_floats) {
    apply_functor<float>(plan, instruction, registers);
  } else if (instruction.kind == Instruction::Kind::on_bools) {
    apply_functor<bool>(plan, instruction, registers);
  } else if (instruction.kind == Instruction::Kind::rms_norm) {
    normalize(plan, instruction, member, registers);
  }
  result = registers[0];
  round_to(instruction.dtype, result);
}

__global__ void __launch_bounds__(block_threads)
    interpret_chain(const Plan plan, const Addresses addresses) {
  extern __shared__ Quad slot_memory[];
  const Slots slots(slot_memory);
  const Team<block_threads> team(plan.teams);
  team.for_each_unit([&](int64_t unit, bool is_idle) {
    const Member member{team, !is_idle && team.member() < plan.packs_per_unit};
    const Step step =
        plan.packs.at(unit * plan.packs_per_unit + (member.has_pack ? team.member() : 0));
    Values result{};
#pragma unroll 1
    for (int i = 0; i < plan.instruction_count; ++i) {
      const Instruction& instruction = plan.instructions[i];
      if (instruction.kind == Instruction::Kind::load) {
        load(strand_of(plan, addresses, step, instruction.operand), result);
      } else {
        compute(plan, addresses, slots, instruction, member, result);
        if (instruction.operand != Instruction::none && member.has_pack)
          store(strand_of(plan, addresses, step, instruction.operand), result);
      }
      if (instruction.slot != Instruction::none) slots.write(instruction.slot, result);
    }
  });
}

}  // namespace

void launch_chain(const ChainPlan& plan, const sdk::Invocation& call) {
  const od_operand* const* inputs = call.raw()->args[0].as.operands;
  Addresses addresses{};
  for (int i = 0; i < plan.operand_count; ++i) {
    const uint32_t argument = plan.operands[i].argument;
    addresses.of[i] =
        (i < plan.output_count ? call.output(argument) : sdk::Operand(inputs[argument])).data();
  }
  const Grid grid = plan.teams.grid;
  interpret_chain<<<grid.blocks, grid.threads, plan.shared_bytes, stream_of(call)>>>(plan,
                                                                                     addresses);
  check_launch();
}

}  // namespace opdock::gpu
