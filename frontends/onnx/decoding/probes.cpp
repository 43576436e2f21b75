#include "decoding/probes.hpp"

#include <opdock/opdock.hpp>

#include "decoding/decoding_steps.hpp"
#include "running/executor.hpp"

namespace opdock::onnx {
namespace {

/// A model that cannot take a probe's shapes fails that probe.
template <class Test>
bool passes(const Test& test) {
  try {
    return test();
  } catch (const Error& error) {
    if (error.code() == OD_CANCELLED || error.code() == OD_OUT_OF_MEMORY) throw;
    return false;
  }
}

double largest_magnitude(const Tensor& x) { return max(abs(cast(x, DType::f64))).item<double>(); }

double tolerance_for(DType dtype) {
  return dtype == DType::bf16 ? 0.05 : is_half(dtype) ? 0.01 : 1e-4;
}

}  // namespace

std::vector<Tensor> Probes::run(ProcedureEditor& editor, List<ValueId> outputs,
                                std::vector<Tensor> inputs, bool has_noise_in_caches) const {
  const Device host = editor.host();
  for (const CachePort& cache : ports_.caches) {
    const Tensor like = std::exchange(inputs[cache.past], {});
    const Tensor seed = full({}, -1000 * static_cast<int64_t>(cache.past), DType::f32, host);
    editor.set_constant(static_cast<ValueId>(cache.past),
                        has_noise_in_caches
                            ? decoding_steps::noise(like.shape(), like.dtype(), seed, host)
                            : expand(zeros({}, like.dtype(), host), like.shape()));
  }
  const PlanOptions options{.device = host,
                            .threads = 1,
                            .fallback = Fallback::allow,
                            .rewrites = false,
                            .fixed_constants = true};
  StageCache stages;
  return run_model(editor.finish(outputs), {options, stages, {}}, {inputs.begin(), inputs.end()},
                   std::vector<Tensor>());
}

std::vector<std::vector<int64_t>> Probes::cache_shapes() const {
  ProcedureEditor editor = model_;
  std::vector<ValueId> outputs;
  outputs.reserve(ports_.caches.size());
  for (const CachePort& cache : ports_.caches)
    outputs.push_back(editor.add("Shape", {editor.output(cache.present)}));
  std::vector<std::vector<int64_t>> shapes;
  for (const Tensor& shape : run(editor, outputs, examples_(0, 1), false))
    shapes.push_back(shape.values<int64_t>());
  return shapes;
}

bool Probes::are_causal(List<AttentionCore> cores, int64_t count) const {
  constexpr int64_t length = 2;
  ProcedureEditor editor = model_;
  const ValueId total = editor.add_integers({length + count}, {});
  int64_t seed = 0;
  const auto replace_by_noise = [&](ValueId value) {
    const ValueId noise =
        editor.add(decoding_steps::noise_like, {value, static_cast<ValueId>(ports_.token_ids)},
                   {{"seed", seed += 1000}});
    editor.substitute(value, noise);
    return noise;
  };
  std::vector<ValueId> outputs;
  for (AttentionCore core : cores) {
    replace_by_noise(core.keys.fresh);
    replace_by_noise(core.values.fresh);
    core.query = replace_by_noise(core.query);
    const ValueId ours = core.attend(editor, core.keys.present, core.values.present, total);
    outputs.insert(outputs.end(), {core.result, ours, core.query});
  }
  return passes([&] {
    const std::vector<Tensor> results = run(editor, outputs, examples_(length, count), true);
    for (size_t i = 0; i < results.size(); i += 3) {
      const Tensor& theirs = results[i];
      // A result in f32 may come from scores in halves.
      const double tolerance =
          std::max(tolerance_for(theirs.dtype()), tolerance_for(results[i + 2].dtype()));
      if (theirs.shape() != results[i + 1].shape() || theirs.dtype() != results[i + 1].dtype() ||
          !(largest_magnitude(theirs - results[i + 1]) <= tolerance))
        return false;
    }
    return true;
  });
}

bool Probes::hide_nothing(List<AttentionCore> cores, int64_t total) const {
  std::vector<ValueId> masks;
  std::vector<bool> hiding;
  for (const AttentionCore& core : cores) {
    for (const AttentionCore::Mask& mask : core.masks) {
      masks.push_back(mask.value);
      hiding.push_back(mask.hiding);
    }
  }
  return masks.empty() || passes([&] {
           ProcedureEditor editor = model_;
           const std::vector<Tensor> results = run(editor, masks, examples_(total - 1, 1), false);
           for (size_t i = 0; i < results.size(); ++i) {
             // MultiHeadAttention's mask of integers shows a key by a 1.
             const int neutral = is_float(results[i].dtype()) || hiding[i] ? 0 : 1;
             if (largest_magnitude(cast(results[i], DType::f64) - neutral) != 0) return false;
           }
           return true;
         });
}

}  // namespace opdock::onnx
