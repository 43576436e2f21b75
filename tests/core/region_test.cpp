#include <opdock/opdock.hpp>

#include "mocks/mock_devices.hpp"
#include "support/scoped_variable.hpp"

using namespace opdock;
using test::open;

namespace {

/// Tells the device "regional" how to behave, while it lives. What it compiles is remembered, so
/// each behaviour of `compile` needs a graph or a shape of its own.
struct Behaviour : test::ScopedVariable {
  explicit Behaviour(const char* name) : ScopedVariable("MOCK_REGIONS", name) {}
};

using Graph = std::function<std::vector<Tensor>(const Tensor&)>;

Plan regional_plan(Ints shape, const Graph& graph, Fallback fallback = Fallback::error) {
  Recorder recorder;
  recorder.label("layer");
  return recorder.prepare(graph(recorder.input("x", shape)), {open("regional"), 0, fallback});
}

Tensor counting(Ints shape, const char* device = "reference") {
  return reshape(iota(element_count(shape), DType::f32, open("reference")), shape).to(open(device));
}

/// Against eager calls on the reference.
void check_results(const Plan& plan, Ints shape, const Graph& graph) {
  const std::vector<Tensor> expected = graph(counting(shape));
  const std::vector<Tensor> actual = plan.run({counting(shape)});
  for (size_t i = 0; i < expected.size(); ++i)
    CHECK(test::Numbers(actual[i]).is_within(1e-5, test::Numbers(expected[i])));
}

/// "mul region, sin host"
std::string routes_of(const Explanation& explanation) {
  std::string text;
  for (size_t i = 0; i < explanation.size(); ++i) {
    if (explanation[i].depth != 0) continue;
    text += std::string(text.empty() ? "" : ", ") + explanation[i].operator_name + " " +
            od_route_name(explanation[i].route);
  }
  return text;
}

std::vector<Tensor> short_chain(const Tensor& x) { return {(x + x) * x - x}; }

/// A path leaves the calls that the device can claim, and comes back.
std::vector<Tensor> detour(const Tensor& x) {
  const Tensor y = x + 1;
  const Tensor z = sin(y);
  return {(y * 2) - z};
}

}  // namespace

TEST_CASE("a region is one step, which also delivers an intermediate that is needed elsewhere") {
  const Graph graph = [](const Tensor& x) -> std::vector<Tensor> {
    const Tensor y = matmul(x, transpose(x)) + 1;
    return {sum(y * y, {0}), y};
  };
  const Plan plan = regional_plan({2, 3}, graph);
  CHECK(plan.info().step_count == 1);
  CHECK(routes_of(plan.explain()) ==
        "transpose region, matmul region, add region, mul region, sum region");
  check_results(plan, {2, 3}, graph);
  start_trace();
  plan.run({counting({2, 3}, "regional")});
  CHECK(stop_trace().find("\"region\"") != std::string::npos);
}

TEST_CASE("calls between regions take their ordinary routes, and explanations keep their order") {
  const Plan plan = regional_plan({4}, detour, Fallback::allow);
  CHECK(routes_of(plan.explain()) == "add region, sin host, mul region, sub region");
  check_results(plan, {4}, detour);
}

TEST_CASE("a plugin without kernels gets decompositions and casts as nodes") {
  const Graph graph = [](const Tensor& x) -> std::vector<Tensor> {
    return {softmax(cast(x, DType::f16) + x)};
  };
  const Plan plan = regional_plan({2, 3}, graph);
  CHECK(plan.info().step_count == 1);
  CHECK(routes_of(plan.explain()) == "cast region, add region, softmax decomposition");
  check_results(plan, {2, 3}, graph);

  const Behaviour behaviour("no_sub");
  const Plan in_parts = regional_plan({2, 3}, graph, Fallback::allow);
  CHECK(routes_of(in_parts.explain()) == "cast region, add region, softmax decomposition");
  CHECK(in_parts.explain().text().find("the plugin did not claim it") != std::string::npos);
  check_results(in_parts, {2, 3}, graph);
}

TEST_CASE("a plugin without kernels runs eager calls as regions of one node") {
  const Tensor x = counting({2, 2}, "regional");
  CHECK(routes_of(explain("add", {x, 1})) == "add region");
  CHECK_VALUES(x + select(x, 0, 1), 2, 4, 4, 6);
  CHECK_VALUES(softmax(x * 0), 0.5, 0.5, 0.5, 0.5);
  const Tensor halves = cast(x, DType::f16);
  CHECK_VALUES(halves * halves, 0, 1, 4, 9);
  CHECK_FAILS(sin(x), "fallback", OD_UNSUPPORTED);
}

TEST_CASE("views alone are no region") {
  const Graph graph = [](const Tensor& x) -> std::vector<Tensor> { return {sin(transpose(x))}; };
  const Plan plan = regional_plan({2, 3}, graph, Fallback::allow);
  CHECK(routes_of(plan.explain()) == "transpose none, sin host");
  check_results(plan, {2, 3}, graph);
}

TEST_CASE("without rewrites, each call is a step of its own") {
  Recorder recorder;
  const PlanOptions options{.device = open("regional"), .rewrites = false};
  const Plan plan = recorder.prepare(short_chain(recorder.input("x", {5})), options);
  CHECK(plan.info().step_count == 3);
  check_results(plan, {5}, short_chain);
}

TEST_CASE("a region that is declined takes the ordinary routes") {
  {
    const Behaviour behaviour("only_small");
    const Plan plan = regional_plan({6}, short_chain);
    CHECK(plan.info().step_count == 3);
    CHECK(std::string(plan.explain()[0].reasons).starts_with("region: it is too large"));
    check_results(plan, {6}, short_chain);
  }
  const Behaviour behaviour("claim_declines");
  const Plan plan = regional_plan({6}, short_chain, Fallback::allow);
  CHECK(routes_of(plan.explain()) == "add host, mul host, sub host");
  check_results(plan, {6}, short_chain);
}

TEST_CASE("claims that make no sense, and failures, are errors") {
  const auto prepare = [](const char* name, const Graph& graph) {
    const Behaviour behaviour(name);
    return regional_plan({7}, graph, Fallback::allow);
  };
  CHECK_FAILS(prepare("one_region", detour), "cannot run as one step", OD_INTERNAL);
  CHECK_FAILS(prepare("alternates", short_chain), "cannot run as one step", OD_INTERNAL);
  CHECK_FAILS(prepare("claims_all", detour), "node 1 (sin), which cannot be claimed", OD_INTERNAL);
  CHECK_FAILS(prepare("wild_number", detour), "the numbers end at 4", OD_INTERNAL);
  CHECK_FAILS(prepare("claim_fails", detour), "regional: the driver is gone", OD_DEVICE_ERROR);
  CHECK_FAILS(prepare("compile_fails", short_chain),
              "layer: region on regional: the compiler crashed", OD_DEVICE_ERROR);
  const Plan plan = prepare("", short_chain);
  const Behaviour behaviour("run_fails");
  CHECK_FAILS(plan.run({counting({7})}), "layer: region on regional: it overheated",
              OD_DEVICE_ERROR);
}

TEST_CASE("a region's kernel gets the layouts that it asks for") {
  const Behaviour behaviour("wants_columns");
  const Graph graph = [](const Tensor& x) -> std::vector<Tensor> {
    return {sin(short_chain(x)[0])};
  };
  const Plan plan = regional_plan({3, 5}, graph, Fallback::allow);
  CHECK(routes_of(plan.explain()) == "add region, mul region, sub region, sin host");
  CHECK(plan.explain()[2].bytes_moved != 0);
  check_results(plan, {3, 5}, graph);
}

TEST_CASE("equal regions are compiled once, and share their packed constants") {
  const test::Log log;
  const Behaviour behaviour("packs");
  const auto plan_for = [](int64_t rows, const Tensor& weights) {
    return regional_plan({rows, 2},
                         [&](const Tensor& x) -> std::vector<Tensor> { return {x * weights + x}; });
  };
  const Tensor weights = tensor({2.F, 3.F}, open("reference"));
  const Plan first = plan_for(1, weights);
  const Plan longer = plan_for(2, weights);
  CHECK(log.count("mock: pack") == 1);
  const Plan other = plan_for(2, tensor({5.F, 6.F}, open("reference")));
  CHECK(log.count("mock: compile") == 2);
  CHECK_VALUES(longer.run({counting({2, 2})})[0], 0, -2, -2, -6);
  CHECK_VALUES(other.run({counting({2, 2})})[0], 0, -5, -8, -15);
}

TEST_CASE("a constant that a region has baked in is never copied, whatever its strides") {
  const Tensor with_gaps = slice(counting({6}), 0, 0, 6, 2);
  Recorder recorder;
  const Tensor x = recorder.input("x", {3});
  const Plan plan = recorder.prepare({x - with_gaps}, {open("baking"), 0, Fallback::allow});
  CHECK(plan.info().step_count == 1);
  CHECK_VALUES(plan.run({counting({3})})[0], 0, -1, -2);
}

TEST_CASE("a region may have 100,000 nodes") {
  const Plan plan = regional_plan({1}, [](const Tensor& x) -> std::vector<Tensor> {
    Tensor total = x;
    for (int i = 0; i < 100000; ++i) total = total + x;
    return {total};
  });
  CHECK(plan.info().step_count == 1);
  CHECK_VALUES(plan.run({tensor({1.F}, open("reference"))})[0], 100001);
}
