#include "provider.hpp"

#include <fmt/core.h>

#include "compiled_partition.hpp"
#include "partitioning.hpp"
#include "provider_options.hpp"
#include "session_allocator.hpp"
#include "termination.hpp"

namespace opdock::ort {
namespace {

/// Before this, fused nodes are numbered anew in each graph, and a session refuses two of one name.
constexpr Release first_to_number_nodes_apart{1, 24, 4};

/// What is needed only while the session is being made.
struct Setup {
  Setup(Device host, Overrides& overrides) : support(host, overrides), weights(host) {}

  Support support;
  Weights weights;
  bool has_compiled = false;
};

class Provider : public OrtEp {
 public:
  Provider(Device device, const OrtSessionOptions* options, const OrtLogger* logger);

 private:
  struct Kernel : OrtNodeComputeInfo {
    Kernel(Provider& its_provider, Graph graph, Node fused);
    void run(OrtKernelContext* context) const;

    Provider& provider;
    CompiledPartition partition;
  };

  Setup& setup() { return setup_ ? *setup_ : setup_.emplace(options_.device.host(), overrides_); }
  void claim(Graph graph, OrtEpGraphSupportInfo* claims);
  void compile(std::span<const OrtGraph*> graphs, const OrtNode** fused,
               OrtNodeComputeInfo** infos);

  PlanOptions options_;
  const OrtLogger* logger_;
  Overrides overrides_;
  std::optional<Setup> setup_;
  SessionAllocator::Handle allocator_;
};

Provider::Provider(Device device, const OrtSessionOptions* options, const OrtLogger* logger)
    : OrtEp{},
      options_(apply_provider_options(device, options)),
      logger_(logger),
      overrides_(options),
      allocator_(SessionAllocator::create(options_.device)) {
  ort_version_supported = api_version;
  GetName = [](const OrtEp*) noexcept { return provider_name; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return as_status([&] { static_cast<Provider*>(self)->claim({graph}, claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** infos, OrtNode** /*contexts*/) noexcept {
    return as_status([&] { static_cast<Provider*>(self)->compile({graphs, count}, fused, infos); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** infos, size_t count) noexcept {
    for (OrtNodeComputeInfo* info : std::span(infos, count)) delete static_cast<Kernel*>(info);
  };
  OnRunStart = [](OrtEp*, const OrtRunOptions* run) noexcept -> OrtStatus* {
    set_current_run(run);
    return nullptr;
  };
  OnRunEnd = [](OrtEp*, const OrtRunOptions*, bool /*synchronize*/) noexcept -> OrtStatus* {
    set_current_run(nullptr);
    return nullptr;
  };
  // Without this function, ONNX Runtime asks the factory.
  if (allocator_) {
    CreateAllocator = [](OrtEp* self, const OrtMemoryInfo*, OrtAllocator** allocator) noexcept {
      return as_status([&] { *allocator = static_cast<Provider*>(self)->allocator_->wrap(); });
    };
  }
}

Provider::Kernel::Kernel(Provider& its_provider, Graph graph, Node fused)
    : OrtNodeComputeInfo{},
      provider(its_provider),
      partition(graph, fused, provider.options_, provider.setup().weights) {
  ort_version_supported = api_version;
  // States are made once all partitions are compiled.
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    static_cast<Kernel*>(self)->provider.setup_.reset();
    *state = nullptr;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void* /*state*/, OrtKernelContext* context) {
    return as_status([&] { static_cast<Kernel*>(self)->run(context); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void* /*state*/) {};
}

void Provider::Kernel::run(OrtKernelContext* context) const {
  if (provider.allocator_) provider.allocator_->pin(context);
  partition.run(context);
}

void Provider::claim(Graph graph, OrtEpGraphSupportInfo* claims) {
  Support& support = setup().support;
  // A nested graph is shown before the graph around it, where its node may be claimed whole.
  const std::optional<Node> parent = graph.parent();
  if (parent && !support.refusal_of(*parent, graph)) return;
  // ONNX Runtime turns it into a Loop, which fails if the body has a fused node, and asks again.
  if (parent && parent->type() == "SequenceMap") return;

  const bool would_repeat_a_name =
      release() < first_to_number_nodes_apart && (parent || setup().has_compiled);
  const std::vector<Node> nodes = graph.nodes();
  std::vector<Refusal> refusals;
  refusals.reserve(nodes.size());
  for (const Node node : nodes) {
    if (node.is_assigned()) {
      refusals.emplace_back("");
    } else if (would_repeat_a_name) {
      refusals.emplace_back("ONNX Runtime before 1.24.4 lets a provider claim only once");
    } else {
      refusals.push_back(support.refusal_of(node, graph));
    }
  }

  for (const Partition& partition : find_partitions(graph, options_.device, refusals)) {
    const OrtNodeFusionOptions fusion{.ort_version_supported = api_version,
                                      .drop_constant_initializers = !partition.borrows_constants};
    check(ep_api().EpGraphSupportInfo_AddNodesToFuse(claims, partition.nodes.data(),
                                                     partition.nodes.size(), &fusion));
    log(logger_, ORT_LOGGING_LEVEL_INFO,
        fmt::format("{} claims a partition of {} nodes", options_.device.name(),
                    partition.nodes.size()));
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Refusal& refusal = refusals[i];
    if (!refusal || nodes[i].is_assigned()) continue;
    log(logger_, ORT_LOGGING_LEVEL_INFO,
        fmt::format("node {} ({}) is left to ONNX Runtime: {}", nodes[i].label(), nodes[i].type(),
                    *refusal));
  }
}

void Provider::compile(std::span<const OrtGraph*> graphs, const OrtNode** fused,
                       OrtNodeComputeInfo** infos) {
  setup().has_compiled = true;
  setup().weights.find_shared(graphs);
  // After a failure, ONNX Runtime releases those that were made.
  for (size_t i = 0; i < graphs.size(); ++i) infos[i] = new Kernel(*this, {graphs[i]}, {fused[i]});
}

}  // namespace

OrtEp* create_provider(Device device, const OrtSessionOptions* options, const OrtLogger* logger) {
  return new Provider(device, options, logger);
}

void release_provider(OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); }

}  // namespace opdock::ort
