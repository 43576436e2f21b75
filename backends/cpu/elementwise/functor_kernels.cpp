// The kernel of every operator that has a functor.
#include "elementwise/elementwise.hpp"
#include "elementwise/functor.hpp"

namespace opdock::cpu {
namespace {

std::unique_ptr<sdk::Prepared> prepare_functor(FunctorId functor, uint32_t input_count,
                                               const sdk::Invocation& call,
                                               sdk::Preparation& preparation) {
  const Loop loop = find_functor_loop(functor, functors::operator_dtype(call, input_count));
  return prepare_elementwise(loop, input_count, call, preparation);
}

}  // namespace

Loop find_functor_loop(FunctorId functor, DType dtype) {
  if (const Loop loop = find_vector_loop(functor, computed_dtype(dtype))) return loop;
  if (const Loop loop = find_scalar_loop(functor, computed_dtype(dtype))) return loop;
  sdk::decline("there is no loop for " + std::string(name_of(dtype)));
}

namespace kernels {

#define OPDOCK_CPU_KERNEL(name, Functor, Args)                                                   \
  std::unique_ptr<sdk::Prepared> name(const Args& args, sdk::Preparation& preparation) {         \
    static_assert(FunctorArgs<Args>::tensor_count < max_operands);                               \
    return prepare_functor(FunctorId::name, FunctorArgs<Args>::tensor_count, args, preparation); \
  }
OPDOCK_CPU_FOR_EACH_FUNCTOR(OPDOCK_CPU_KERNEL)
#undef OPDOCK_CPU_KERNEL

}  // namespace kernels
}  // namespace opdock::cpu
