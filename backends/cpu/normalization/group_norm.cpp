// group_norm, which scales and shifts each group while that is in the cache.
#include "kernels/normalization.hpp"
#include "machine/threads.hpp"
#include "simd/normalize_rows.hpp"

namespace opdock::cpu {
namespace {

template <class T>
void normalize_groups(const sdk::GroupNormArgs& args) {
  const NormalizeRows normalize = find_normalize_rows(Normalization::layer, dtype_of<T>);
  const int64_t channels = args.x().extent(1) / args.groups();
  const int64_t pixels = element_count(args.x().shape().subspan(2));
  const int64_t length = channels * pixels;
  const T* const weights = args.weight() ? args.weight().data<T>() : nullptr;
  const T* const biases = args.bias() ? args.bias().data<T>() : nullptr;
  const int threads = threads_for(4 * args.x().element_count(), args.threads());
  parallel_for(threads, args.x().extent(0) * args.groups(), [&](int64_t begin, int64_t end, int) {
    for (int64_t group = begin; group < end; ++group) {
      T* out = args.out().data<T>() + group * length;
      normalize(out, args.x().data<T>() + group * length, {1, length},
                {nullptr, nullptr, args.epsilon()});
      const int64_t first = group % args.groups() * channels;
      for (int64_t channel = first; channel < first + channels; ++channel, out += pixels) {
        const T weight = weights != nullptr ? weights[channel] : 1;
        const T bias = biases != nullptr ? biases[channel] : 0;
#pragma omp simd
        for (int64_t i = 0; i < pixels; ++i) out[i] = out[i] * weight + bias;
      }
    }
  });
}

}  // namespace

void kernels::group_norm(const sdk::GroupNormArgs& args) {
  if (args.x().dtype() == DType::f64) return normalize_groups<double>(args);
  normalize_groups<float>(args);
}

}  // namespace opdock::cpu
