// Models from bytes and with supplied weights, their metadata, and selections of their outputs.
#include <doctest/doctest.h>

#include <opdock/cpp/factories.hpp>
#include <opdock/onnx.hpp>
#include <optional>

#include "model_writer.hpp"
#include "support/weights.hpp"

namespace opdock::test {
namespace {

constexpr int64_t side = 256;
constexpr uint64_t square_bytes = side * side * sizeof(float);
/// It has more digits than bf16, in which a matrix of rounder numbers is held.
constexpr float element = 1 + 0x1p-10F;

PlanOptions on_reference() { return {.device = Device("reference")}; }
Tensor filled(Ints shape, float value) {
  return full(shape, value, DType::f32, on_reference().device);
}
Model from_text(const std::string& bytes, const NamedTensors& weights = {}) {
  return Model::from_bytes(std::as_bytes(std::span(bytes)), on_reference(), weights);
}
float first_result(const Model& model) {
  return model.run({{"x", filled({1, side}, 1)}})[0].values<float>()[0];
}

/// y = x w, where the caller adds w.
ModelWriter times_w() {
  return ModelWriter().input("x", ModelWriter::f32, {-1, side}).node("MatMul", {"x", "w"}, "y");
}

std::string message_of(od_status* status) {
  const detail::Owned<od_status, od_status_free> owned(status);
  return od_status_code(status) == OD_INVALID_ARGUMENT ? od_status_message(status) : "";
}

TEST_CASE("a model from bytes holds its weights once, and needs the bytes no longer") {
  std::string bytes =
      times_w().weight("w", {side, side}, std::vector<float>(side * side, element)).bytes(1);
  const uint64_t before = bytes_held(on_reference().device.host());
  const Model model = from_text(bytes);
  CHECK(bytes_held(model.device().host()) == before + square_bytes);
  std::ranges::fill(bytes, 0);
  CHECK(first_result(model) == side * element);
  CHECK(model.metadata().ir_version == 10);
  CHECK(model.metadata().has_version == 0);
  CHECK(std::string(model.metadata().description).empty());
  CHECK(model.custom_metadata().empty());
  CHECK(std::string(model.inputs()[0]->dimension_names[0]).empty());
}

TEST_CASE("models share a supplied weight, and copy any other tensor") {
  ModelWriter writer = times_w();
  SUBCASE("for an input") { writer.input("w", ModelWriter::f32, {side, -1}); }
  SUBCASE("for external data that is absent") { writer.external_weight("w", {side, side}, "none"); }
  const std::string bytes = writer.bytes();
  const Device host = on_reference().device.host();
  const Tensor plain = filled({side, side}, element).to(host);
  const uint64_t before = bytes_held(host);

  Tensor shared = weight_like(plain);
  const Model first = from_text(bytes, {{"w", shared}});
  const ScratchFile file(bytes);
  const Model second(file.path(), on_reference(), {{"w", shared}});
  CHECK(bytes_held(host) == before + square_bytes);
  shared = {};
  const Model third = from_text(bytes, {{"w", plain}});
  CHECK(bytes_held(host) == before + 2 * square_bytes);

  plain.write(std::vector<std::byte>(square_bytes));
  for (const Model* model : {&first, &second, &third}) {
    CHECK(model->inputs().size() == 1);
    CHECK(first_result(*model) == side * element);
  }
}

TEST_CASE("a selection is one plan without the rest, shares the weights and outlives its model") {
  ModelWriter writer =
      times_w().weight("w", {side, side}, std::vector<float>(side * side, element));
  writer.input("mask", ModelWriter::f32, {-1}).node("NonZero", {"mask"}, "places");
  writer.node("Neg", {"places"}, "negated").further_output("negated");
  std::optional<Model> whole = from_text(writer.bytes());
  const NamedTensors inputs{{"x", filled({1, side}, 1)}, {"mask", filled({3}, 1)}};
  CHECK_THROWS_AS(whole->prepare(inputs), Error);
  const uint64_t before = bytes_held(whole->device().host());
  const Model selection = whole->select({"y"});
  CHECK(bytes_held(selection.device().host()) == before);
  whole.reset();

  REQUIRE(selection.outputs().size() == 1);
  CHECK(selection.inputs()[0]->has_default == 0);
  CHECK(selection.inputs()[1]->has_default == 1);
  CHECK(selection.metadata().ir_version == 10);
  CHECK(selection.prepare(inputs).info().input_count == 1);
  CHECK(first_result(selection) == side * element);
  CHECK(first_result(selection.select({"y", "y"})) == side * element);
}

TEST_CASE("a wrong source or selection is refused with its cause") {
  const std::string bytes = times_w().input("w", ModelWriter::f32, {side, 1}).bytes();
  const Tensor w = filled({side, 1}, 1);
  const char* names[] = {"w", "w", nullptr};
  od_tensor* weights[] = {w.raw(), w.raw(), nullptr};
  const od_plan_options options = on_reference().raw();
  od_model* made = nullptr;
  const auto refusal = [&](const auto& spoil) {
    od_model_source source{sizeof(source), 1,       nullptr, bytes.data(),
                           bytes.size(),   nullptr, names,   weights};
    spoil(source);
    return message_of(od_model_create(&source, &options, &made));
  };
  CHECK(message_of(od_model_create(nullptr, &options, &made)) == "source must not be NULL");
  CHECK(refusal([](auto& source) { source.struct_size = 0; }).ends_with("(od_model_source)"));
  CHECK(refusal([](auto& source) { source.path = "model.onnx"; }).ends_with("but not both"));
  CHECK(refusal([](auto& source) { source.bytes = nullptr; }).ends_with("bytes must not be NULL"));
  CHECK(refusal([](auto& source) { source.weight_count = 2; }).ends_with("'w' is given twice"));
  CHECK(refusal([](auto& source) { source.weights += 2; }).ends_with("weight must not be NULL"));
  CHECK(refusal([](auto& source) { source.weight_names += 2; }).ends_with("must not be NULL"));

  const Model model = from_text(bytes);
  CHECK(message_of(od_model_select(model.raw(), names, 0, &made)) == "name at least one output");
  CHECK(message_of(od_model_select(model.raw(), names + 2, 1, &made)).ends_with("is NULL"));
  CHECK(message_of(od_model_select(model.raw(), names, 1, &made)).ends_with("y: any[...]"));
  CHECK(made == nullptr);
}

}  // namespace
}  // namespace opdock::test
