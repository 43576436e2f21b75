#include "libraries/dnn.hpp"

#include "libraries/dnn_trials.hpp"
#include "libraries/fast_path.hpp"

namespace opdock::gpu {
namespace {

/// Chooses among the engines that are exact enough and keep NaN.
class EngineSearch {
 public:
  EngineSearch(const DnnMapping& mapping, const Device& device)
      : mapping_(mapping), device_(device), candidates_(DnnPlan::candidates(mapping, device)) {}

  /// The fastest, which the compile cache then remembers; without autotuning, the first. Declines
  /// if there is none.
  DnnPlan choose(sdk::Preparation& preparation) {
    if (device_.autotunes) {
      if (std::optional<DnnPlan> kept = remembered(preparation)) return *kept;
    }
    std::vector<std::pair<size_t, DnnPlan>> passed;
    for (size_t rank = 0; rank < candidates_.size() && trials_left_ > 0; ++rank) {
      if (std::optional<DnnPlan> plan = try_candidate(rank)) passed.emplace_back(rank, *plan);
      if (!passed.empty() && !device_.autotunes) return passed[0].second;
    }
    if (passed.empty())
      sdk::decline("it has no exact, compiled engine for this convolution" + last_failure_);
    size_t best = 0;
    float best_time = 0;
    for (size_t i = 0; i < passed.size() && passed.size() > 1; ++i) {
      const float time = trials_.milliseconds(passed[i].second);
      // Between engines that noise could swap, cuDNN's ranking decides.
      if (i != 0 && time >= 0.95F * best_time) continue;
      best = i;
      best_time = time;
    }
    const std::string entry = cache_entry(passed[best].first);
    preparation.store_compiled(std::as_bytes(std::span(entry)));
    return passed[best].second;
  }

 private:
  /// A rank only means something in one release's list for one problem. The cache's key has neither
  /// that release, nor the bias and the format with which the call was passed on to this kernel.
  std::string cache_entry(size_t rank) const {
    return std::to_string(load_once<Dnn>().version()) + (mapping_.bias ? " bias " : " plain ") +
           to_string(Ints(mapping_.x.strides)) + " " + std::to_string(rank);
  }

  std::optional<DnnPlan> remembered(sdk::Preparation& preparation) {
    const std::span<const std::byte> found = preparation.find_compiled();
    const std::string_view entry(reinterpret_cast<const char*>(found.data()), found.size());
    for (size_t rank = 0; rank < candidates_.size() && !entry.empty(); ++rank) {
      if (entry == cache_entry(rank)) return try_candidate(rank);
    }
    return {};
  }

  std::optional<DnnPlan> try_candidate(size_t rank) {
    try {
      if (!DnnPlan::is_suitable(candidates_[rank], mapping_.dtype, device_)) return {};
      DnnPlan plan(candidates_[rank], device_);
      --trials_left_;
      trials_.check_nan(plan);
      return plan;
    } catch (const Error& error) {
      // The list is a ranking, and not all on it support the problem.
      last_failure_ = " (" + std::string(error.what()) + ")";
      return {};
    }
  }

  const DnnMapping& mapping_;
  const Device& device_;
  std::vector<DnnDescriptor> candidates_;
  DnnTrials trials_{mapping_};
  /// Each trial waits for the device.
  int trials_left_ = 6;
  std::string last_failure_;
};

struct Convolution : sdk::Prepared {
  explicit Convolution(DnnPlan chosen) : plan(std::move(chosen)) {}

  void run(const sdk::Invocation& call) const override {
    const sdk::ConvArgs args(call.raw());
    plan.execute({args.x().data(), args.weight().data(), args.out().data(),
                  args.bias() ? args.bias().data() : nullptr, call.workspace()},
                 stream_of(call));
  }

  DnnPlan plan;
};

std::unique_ptr<sdk::Prepared> prepare(const sdk::Invocation& call, sdk::Preparation& preparation) {
  const DnnMapping mapping = map_to_dnn(sdk::ConvArgs(call.raw()), preparation.outputs_are_free());
  need_enough_work(mapping.work());
  auto convolution =
      std::make_unique<Convolution>(EngineSearch(mapping, device_of(call)).choose(preparation));
  if (preparation.outputs_are_free())
    preparation.request_strides(call.output(), mapping.output_strides);
  preparation.request_workspace(convolution->plan.workspace_bytes());
  // cuDNN does not tell what a plan holds, which may include a kernel that it compiled.
  preparation.add_prepared_bytes(uint64_t{256} * 1024);
  return convolution;
}

}  // namespace

const od_kernel* dnn_kernel() {
  static const od_kernel conv = fast_path<prepare>("conv", "cuDNN");
  return &conv;
}

}  // namespace opdock::gpu
