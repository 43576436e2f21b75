// lerp, addcmul and addcdiv. An optimizer's tensors come from memory, for which even the baseline's
// vectors have to wait, so the compiler's loops are enough.
#include "elementwise/elementwise.hpp"
#include "kernels/training.hpp"

namespace opdock::cpu {
namespace {

template <class T, class Formula, size_t... input>
void formula_loop(void* out, const void* const* inputs, int64_t count,
                  const od_invocation* /*call*/) {
  const T* const sources[] = {static_cast<const T*>(inputs[input])...};
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = Formula()(sources[input][i]...);
}

template <size_t... input, class Formula>
std::unique_ptr<sdk::Prepared> prepare_formula(const sdk::Invocation& call,
                                               sdk::Preparation& preparation, Formula /*formula*/) {
  const Loop loop = call.output().dtype() == DType::f32 ? formula_loop<float, Formula, input...>
                                                        : formula_loop<double, Formula, input...>;
  return prepare_elementwise(loop, sizeof...(input), call, preparation);
}

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> lerp(const sdk::LerpArgs& args, sdk::Preparation& preparation) {
  return prepare_formula<0, 1, 2>(args, preparation, [](auto start, auto end, auto weight) {
    return start + weight * (end - start);
  });
}

std::unique_ptr<sdk::Prepared> addcmul(const sdk::AddcmulArgs& args,
                                       sdk::Preparation& preparation) {
  return prepare_formula<0, 1, 2, 3>(
      args, preparation, [](auto x, auto a, auto b, auto scale) { return x + scale * a * b; });
}

std::unique_ptr<sdk::Prepared> addcdiv(const sdk::AddcdivArgs& args,
                                       sdk::Preparation& preparation) {
  return prepare_formula<0, 1, 2, 3>(
      args, preparation, [](auto x, auto a, auto b, auto scale) { return x + scale * a / b; });
}

}  // namespace kernels
}  // namespace opdock::cpu
