#include <doctest/doctest.h>

#include <atomic>
#include <numeric>
#include <opdock/cpp/factories.hpp>
#include <opdock/onnx.hpp>
#include <thread>

#include "mocks/mock_devices.hpp"
#include "model_writer.hpp"

using namespace opdock;

namespace {

constexpr int64_t width = 256;
constexpr uint64_t weight_bytes = width * width * sizeof(float);

Device reference() { return Device("reference"); }
Model open_model(const ScratchFile& file) { return Model(file.path(), {.device = reference()}); }
NamedTensors rows(int64_t count, float value = 1) {
  return {{"x", full({count, width}, value, DType::f32, reference())}};
}

/// y = x w, or x (-w) with a weight that must be folded. Every element of w is `element`.
ModelWriter product(bool negated = false, float element = 0.5F) {
  ModelWriter writer;
  writer.input("x", ModelWriter::f32, {-1, width});
  writer.weight("w", {width, width}, std::vector<float>(width * width, element));
  return writer.node(negated ? "Neg" : "Identity", {"w"}, "v").node("MatMul", {"x", "v"}, "y");
}

uint64_t bytes_in_use() {
  reference().release_cache();
  return reference().memory_usage().reserved_bytes;
}

od_code code_of(od_status* status) {
  const od_code code = od_status_code(status);
  od_status_free(status);
  return code;
}

}  // namespace

TEST_CASE("a model describes its ports") {
  const ScratchFile file(product().input("w", ModelWriter::f32, {width, width}).bytes());
  const Model model = open_model(file);
  CHECK(model.device() == reference());
  REQUIRE(model.inputs().size() == 2);
  const od_model_port& x = *model.inputs()[0];
  CHECK(std::string(x.text) == "x: f32[?, 256]");
  CHECK(x.dtype == OD_F32);
  CHECK(Ints(x.shape, x.rank) == Ints{OD_DYNAMIC, width});
  CHECK(x.has_default == 0);
  CHECK(model.inputs()[1]->has_default == 1);
  REQUIRE(model.outputs().size() == 1);
  CHECK(std::string(model.outputs()[0]->name) == "y");
  CHECK(model.outputs()[0]->rank == -1);
}

TEST_CASE("a model whose sizes depend on the data is several plans, which are kept") {
  ModelWriter writer;
  writer.input("x", ModelWriter::f32, {4}).node("Relu", {"x"}, "r");
  const ScratchFile file(writer.node("NonZero", {"r"}, "i").node("Neg", {"i"}, "y").bytes());
  const Model model = open_model(file);
  const auto given = [](const std::vector<float>& values) {
    return NamedTensors{{"x", tensor(values, reference())}};
  };
  const NamedTensors two = given({0, 1, -1, 2});
  CHECK(model.run(two)[0].values<int64_t>() == std::vector<int64_t>{-1, -3});
  CHECK_THROWS_WITH(model.prepare(two), doctest::Contains("node i (NonZero) depends"));

  const std::vector<Model::Stage> first = model.stages(two);
  const std::vector<Model::Stage> alike = model.stages(given({5, 0, 5, 0}));
  const std::vector<Model::Stage> longer = model.stages(given({5, 5, 5, 0}));
  REQUIRE(first.size() == 2);
  CHECK(alike.at(1).plan.raw() == first[1].plan.raw());
  CHECK(longer.at(0).plan.raw() == first[0].plan.raw());
  CHECK(longer.at(1).plan.raw() != first[1].plan.raw());

  std::atomic<int> wrong = 0;
  const auto run_often = [&](float last) {
    for (int i = 0; i < 200; ++i)
      wrong += model.run(given({1, 0, 0, last}))[0].element_count() != (last > 0 ? 2 : 1);
  };
  std::thread other(run_often, 1);
  run_often(0);
  other.join();
  CHECK(wrong == 0);
}

TEST_CASE("a weight is held once wherever it lies in the file, and goes with the model") {
  for (const size_t misalignment : {0, 1}) {
    // This element has too many digits for the weight to be narrowed to bf16.
    const ScratchFile file(product(false, 513).bytes(misalignment));
    const uint64_t before = bytes_in_use();
    {
      const Model model = open_model(file);
      for (const int64_t count : {1, 2, 3})
        CHECK(model.run(rows(count))[0].values<float>()[0] == 513 * width);
      CHECK((bytes_in_use() - before) / weight_bytes == 1);
    }
    CHECK(reference().memory_usage().reserved_bytes == before);
  }
}

TEST_CASE("plans for new shapes share the folded weights") {
  ModelWriter writer = product(true);
  SUBCASE("of an initializer") {}
  SUBCASE("of a default") { writer.input("w", ModelWriter::f32, {width, width}); }
  const ScratchFile file(writer.bytes());
  const Model model = open_model(file);
  model.run(rows(1));
  const uint64_t before = bytes_in_use();
  for (const int64_t count : {2, 3, 4}) CHECK(model.run(rows(count))[0].values<float>()[0] == -128);
  CHECK(bytes_in_use() < before + weight_bytes);
}

TEST_CASE("the plans of the latest 16 shapes are kept") {
  const ScratchFile file(product().bytes());
  const Model model = open_model(file);
  const Plan first = model.prepare(rows(1));
  const Plan second = model.prepare(rows(2));
  for (int64_t count = 3; count <= 16; ++count) model.prepare(rows(count));
  CHECK(model.prepare(rows(1, 5)).raw() == first.raw());
  model.prepare(rows(17));
  CHECK(model.prepare(rows(1)).raw() == first.raw());
  CHECK(model.prepare(rows(2)).raw() != second.raw());
}

TEST_CASE("few large plans are kept, until their shapes return") {
  ModelWriter writer;
  writer.input("x", ModelWriter::f32, {-1, width}).node("Sin", {"x"}, "0");
  for (int i = 0; i < 2000; ++i) writer.node("Sin", {std::to_string(i)}, std::to_string(i + 1));
  const Model model = open_model(ScratchFile(writer.node("Sin", {"2000"}, "y").bytes()));
  const auto first_plan_of_round = [&] {
    Plan first = model.prepare(rows(1));
    for (int64_t count = 2; count <= 8; ++count) model.prepare(rows(count));
    return first;
  };
  const Plan first = first_plan_of_round();
  REQUIRE(7 * first.info().held_bytes > uint64_t{4} << 20);
  CHECK(first_plan_of_round().raw() != first.raw());
  const Plan settled = first_plan_of_round();
  CHECK(first_plan_of_round().raw() == settled.raw());
}

TEST_CASE("an input whose values decide a shape is built into the plan") {
  ModelWriter writer;
  writer.input("extents", ModelWriter::i64, {2}).input("x", ModelWriter::f32, {-1});
  writer.node("Shape", {"x"}, "own").node("Reshape", {"x", "own"}, "same");
  const ScratchFile file(writer.node("Reshape", {"same", "extents"}, "y").bytes());
  const Model model = open_model(file);
  const Tensor extents = tensor<int64_t>({2, 3}, reference());
  const NamedTensors inputs{{"extents", extents}, {"x", zeros({6}, DType::f32, reference())}};

  const Plan plan = model.prepare(inputs);
  REQUIRE(plan.info().input_count == 1);
  CHECK(std::string(plan.info().input_names[0]) == "x");
  CHECK(model.run(inputs)[0].shape() == Ints{2, 3});
  const int64_t swapped[] = {3, 2};
  extents.write(std::as_bytes(std::span(swapped)));
  CHECK(model.run(inputs)[0].shape() == Ints{3, 2});
}

TEST_CASE("one plan serves every position of a slice") {
  ModelWriter writer;
  writer.input("x", ModelWriter::f32, {1000});
  writer.input("start", ModelWriter::i64, {1}).input("count", ModelWriter::i64, {1});
  writer.node("Add", {"start", "count"}, "end").node("Slice", {"x", "start", "end"}, "part");
  const ScratchFile file(writer.node("Neg", {"part"}, "y").bytes());
  const Model model = open_model(file);
  std::vector<float> numbers(1000);
  std::iota(numbers.begin(), numbers.end(), 0.F);
  const auto inputs = [&](int64_t start, int64_t count) {
    return NamedTensors{{"x", tensor(numbers, reference())},
                        {"start", tensor<int64_t>({start}, reference())},
                        {"count", tensor<int64_t>({count}, reference())}};
  };
  // A short slice is gathered, and a long one is a view.
  for (const int64_t count : {2, 300}) {
    std::vector<Plan> plans;
    for (const int64_t start : {0, 7, 700, -400}) {
      const std::vector<float> result = model.run(inputs(start, count))[0].values<float>();
      REQUIRE(std::ssize(result) == count);
      CHECK(result.back() == -numbers[(start + 1000) % 1000 + count - 1]);
      plans.push_back(model.stages(inputs(start, count)).at(0).plan);
    }
    CHECK(plans.front().raw() == plans.back().raw());
  }
  CHECK(model.run(inputs(999, 300))[0].shape() == Ints{1});
  CHECK(model.prepare(inputs(7, 2)).info().input_count == 1);
}

TEST_CASE("no bare plan takes an input whose bytes must be checked") {
  const ScratchFile file(
      ModelWriter().input("x", ModelWriter::int4, {1}).node("Shape", {"x"}, "y").bytes());
  const NamedTensors inputs{{"x", zeros({1}, DType::i8, reference())}};
  CHECK(open_model(file).run(inputs)[0].values<int64_t>()[0] == 1);
  CHECK_THROWS_WITH(open_model(file).prepare(inputs), doctest::Contains("run the model instead"));
}

TEST_CASE("calls are labelled with their nodes") {
  const ScratchFile file(product().bytes());
  const Plan plan = open_model(file).prepare(rows(1));
  REQUIRE(plan.info().call_count == 1);
  CHECK(std::string(plan.info().calls[0]->label) == "y (MatMul)");
}

TEST_CASE("a given output is written to") {
  const ScratchFile file(product().bytes());
  const Tensor target = zeros({1, width}, DType::f32, reference());
  open_model(file).run(rows(1), {target});
  CHECK(target.values<float>()[0] == 128);
}

TEST_CASE("plans and outputs outlive their model") {
  const ScratchFile file(product().bytes());
  const Plan plan = open_model(file).prepare(rows(1));
  CHECK(plan.run({rows(1).at("x")})[0].values<float>()[0] == 128);

  const ScratchFile constant(ModelWriter().weight("y", {1}, {7}).bytes());
  const Tensor output = open_model(constant).run({})[0];
  CHECK(output.item<float>() == 7);
}

TEST_CASE("threads share a model while its plans come and go") {
  const ScratchFile file(product().bytes());
  const Model model = open_model(file);
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 1; thread <= 4; ++thread) {
      threads.emplace_back([&, value = static_cast<float>(thread)] {
        for (int64_t count = 1; count <= 20; ++count) {
          const std::vector<float> expected(count * width, 128 * value);
          if (model.run(rows(count, value))[0].values<float>() == expected) ++right;
        }
      });
    }
  }
  CHECK(right == 80);
}

TEST_CASE("a model's plans have a partial fallback if its options ask for one") {
  const ScratchFile file(
      ModelWriter().input("x", ModelWriter::f32, {2}).node("Softmax", {"x"}, "y").bytes());
  const NamedTensors inputs{{"x", full({2}, 1, DType::f32, reference())}};
  for (const bool is_partial : {false, true}) {
    const Model model(file.path(), {.device = test::open("bare"),
                                    .fallback = Fallback::allow,
                                    .partial_fallback = is_partial});
    const Explanation routes = model.prepare(inputs).explain();
    CHECK(routes[0].route == (is_partial ? OD_ROUTE_DECOMPOSITION : OD_ROUTE_HOST));
    CHECK(model.run(inputs)[0].values<float>() == std::vector{0.5F, 0.5F});
  }
}

TEST_CASE("the C API refuses what is missing, and stays usable") {
  const ScratchFile file(product().bytes());
  const Model model = open_model(file);
  const Tensor x = rows(1).at("x");
  const char* names[] = {"x", "x", nullptr};
  od_tensor* inputs[] = {x.raw(), x.raw(), nullptr};
  od_tensor* outputs[2] = {};
  od_model* opened = nullptr;
  od_plan* plan = nullptr;
  const od_plan_options unsized{};
  const od_plan_options options = PlanOptions{.device = reference()}.raw();

  CHECK(code_of(od_model_open("absent.onnx", &options, &opened)) == OD_NOT_FOUND);
  for (od_status* status : {
           od_model_open(nullptr, &options, &opened),
           od_model_open("absent.onnx", &options, nullptr),
           od_model_open("absent.onnx", &unsized, &opened),
           od_model_prepare(nullptr, names, inputs, 1, &plan),
           od_model_prepare(model.raw(), nullptr, inputs, 1, &plan),
           od_model_prepare(model.raw(), names, nullptr, 1, &plan),
           od_model_prepare(model.raw(), names, inputs, 1, nullptr),
           od_model_prepare(model.raw(), names, inputs, 2, &plan),
           od_model_prepare(model.raw(), names + 2, inputs, 1, &plan),
           od_model_prepare(model.raw(), names, inputs + 2, 1, &plan),
           od_model_run(nullptr, names, inputs, 1, outputs, 1),
           od_model_run(model.raw(), names, inputs, 1, nullptr, 1),
           od_model_run(model.raw(), names, inputs, 1, outputs, 2),
       }) {
    CHECK(code_of(status) == OD_INVALID_ARGUMENT);
  }
  CHECK((opened == nullptr && plan == nullptr && outputs[0] == nullptr));
  CHECK(od_model_describe(nullptr) == nullptr);
  od_model_destroy(nullptr);
  CHECK(model.run(rows(1))[0].values<float>()[0] == 128);
}

TEST_CASE("a damaged file gives a result or an error of its own") {
  ModelWriter writer;
  writer.input("x", ModelWriter::f32, {1, 1, -1}).weight("w", {1, 1, 2}, {1, 2});
  writer.node("Conv", {"x", "w"}, "a", "pads", {1, 1}).node("Shape", {"a"}, "s");
  writer.node("Transpose", {"a"}, "t", "perm", {2, 0, 1}).node("Reshape", {"t", "s"}, "y");
  const std::string whole = writer.bytes();
  const NamedTensors inputs{{"x", zeros({1, 1, 3}, DType::f32, reference())}};
  const auto outcome = [&](const std::string& content) {
    const ScratchFile file(content);
    return code_of(catch_as_status(od_status_create, [&] { open_model(file).run(inputs); }));
  };

  REQUIRE(outcome(whole) == OD_OK);
  for (size_t at = 0; at < whole.size(); ++at) {
    CAPTURE(at);
    CHECK(outcome(whole.substr(0, at)) == OD_INVALID_FILE);
    for (const int flip : {0x01, 0x02, 0x08, 0x10, 0x80, 0xff}) {
      std::string damaged = whole;
      damaged[at] = static_cast<char>(damaged[at] ^ flip);
      CHECK(outcome(damaged) != OD_INTERNAL);
    }
  }
}
