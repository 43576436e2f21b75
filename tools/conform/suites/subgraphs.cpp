// The device suite's cases for the subgraphs extension: drawn graphs, against the reference.
#include "conform/suites/drawn_graph.hpp"
#include "conform/suites/suites.hpp"
#include "conform/worker/case.hpp"
#include "conform/worker/threads.hpp"

namespace opdock::conform {
namespace {

enum class GraphTwist : uint8_t {
  none,
  variants,  ///< A second graph differs only in its wiring, to expose a cache whose key lacks that.
  shared     ///< Threads run one plan at once.
};

struct GraphCase {
  const char* name;
  GraphStyle style;
  uint32_t trials;
  GraphTwist twist = GraphTwist::none;
};

constexpr GraphStyle every_style{true, true, true, true, true, true, true};

constexpr std::array<GraphCase, 11> graph_cases{{
    {"chains", {}, 12},
    {"diamonds", {.diamonds = true}, 24},
    {"outputs", {.diamonds = true, .more_outputs = true}, 24},
    {"constants", {.constants = true}, 16},
    {"broadcasts", {.diamonds = true, .broadcasts = true}, 24},
    {"layouts", {.more_outputs = true, .layouts = true}, 24},
    {"dtypes", {.diamonds = true, .dtypes = true}, 24},
    {"mixed", every_style, 48},
    {"large", {.diamonds = true, .more_outputs = true, .broadcasts = true, .is_large = true}, 2},
    {"variants", {.diamonds = true}, 24, GraphTwist::variants},
    {"threads", {.diamonds = true, .is_large = true}, 1, GraphTwist::shared},
}};

bool has_region(const Explanation& explanation) {
  for (size_t i = 0; i < explanation.size(); ++i) {
    if (explanation[i].route == OD_ROUTE_REGION) return true;
  }
  return false;
}

/// Two plans that differ in their constants alone may share what was compiled, so they take turns.
void try_graph(const DrawnGraph& graph, GraphTwist twist, uint32_t threads, Result& result) {
  result.details = graph.describe();
  const std::array plans{graph.prepare(0, threads), graph.prepare(1, threads)};
  for (const size_t set : {0, 1, 0}) graph.check(plans[set], set);
  if (twist == GraphTwist::shared) {
    run_together(3, [&](size_t thread) { graph.check(plans[thread % 2], thread % 2); });
  }
  result.details.clear();
  if (!has_region(plans[0].explain())) return;
  result.route = OD_ROUTE_REGION;
  ++result.trials;
}

void run_graph_case(const Subject& subject, const GraphCase& each, CaseRun& run) {
  set_fallback(Fallback::allow);
  const uint32_t count = each.trials * (run.is_full ? 8 : 1);
  run.for_each_trial(count, [&](uint32_t trial) {
    Random random(scramble(run.seed + trial, each.name));
    // The smallest first, since a failure is not shrunk.
    const int64_t calls = each.style.is_large ? 5 : 2 + trial % each.trials / 2;
    DrawnGraph graph(subject, each.style, calls, random);
    const uint32_t threads = 1 + trial % 2;
    try_graph(graph, each.twist, threads, run.result);
    if (each.twist != GraphTwist::variants) return;
    graph.swap_operands();
    try_graph(graph, each.twist, threads, run.result);
  });
  if (run.result.trials == 0) throw Skip("the plugin claimed no region of any graph");
}

}  // namespace

void add_subgraph_cases(const Subject& subject, Cases& cases) {
  if (subject.extension(OD_EXTENSION_SUBGRAPHS) == nullptr) return;
  for (const GraphCase& each : graph_cases) {
    cases.push_back({fmt::format("device/subgraphs/{}", each.name), "device",
                     [&subject, &each](CaseRun& run) { run_graph_case(subject, each, run); }});
  }
}

}  // namespace opdock::conform
