// Inputs and outputs that are no plain tensors, in C and C++.
#include <doctest/doctest.h>

#include <opdock/onnx.hpp>

#include "model_writer.hpp"

namespace opdock::test {
namespace {

Model open_writer(const ModelWriter& writer) {
  const std::string bytes = writer.bytes();
  return Model::from_bytes(std::as_bytes(std::span(bytes)), {.device = Device("reference")});
}

ModelWriter passing_strings() {
  return ModelWriter().input("x", ModelWriter::string, {-1}).node("Identity", {"x"}, "y");
}

TEST_CASE("an output has each of its strings once, and outlives its model") {
  const std::vector<std::string> words = {"b", "a", "b"};
  const ModelValue x = ModelValue::of_strings(words, {3}, Device("reference"));
  const ModelValue y = open_writer(passing_strings()).run_values({{"x", x}})[0];
  CHECK(y.string_elements() == words);
  CHECK(y.strings == std::vector<std::string>{"b", "a"});
}

TEST_CASE("the functions for plain tensors never show the codes of strings") {
  const Model model = open_writer(passing_strings());
  CHECK(model.outputs()[0]->has_strings == 1);
  const NamedTensors codes = {{"x", tensor<int64_t>({0}, model.device())}};
  CHECK_THROWS_WITH(model.run(codes), doctest::Contains("od_model_run_values"));
  CHECK_THROWS_WITH(model.prepare(codes), doctest::Contains("no plain tensor"));
  CHECK_THROWS_WITH(model.decoder(1), doctest::Contains("no plain tensor"));
}

TEST_CASE("a value that contradicts itself is refused") {
  const Model model = open_writer(passing_strings());
  ModelValue x = ModelValue::of_strings({"a", "b"}, {2}, model.device());
  x.strings.pop_back();
  CHECK_THROWS_WITH(model.run_values({{"x", x}}), doctest::Contains("names string 1, but has 1"));
  x.tensors.clear();
  CHECK_THROWS_WITH(model.run_values({{"x", x}}), doctest::Contains("must have one tensor"));

  od_model_value raw{};
  const od_model_value* input = &raw;
  const char* name = "x";
  const od_model_value* output = nullptr;
  const auto run = [&] { check(od_model_run_values(model.raw(), &name, &input, 1, &output, 1)); };
  CHECK_THROWS_WITH(run(), doctest::Contains("struct_size"));
  raw.struct_size = sizeof(raw);
  raw.tensor_count = 1;
  CHECK_THROWS_WITH(run(), doctest::Contains("tensors must not be NULL"));
  CHECK(output == nullptr);
}

TEST_CASE("an output that declares no type has the kind that the model gives it") {
  const Model model = open_writer(
      ModelWriter().input("x", ModelWriter::f32, {2}).node("SplitToSequence", {"x"}, "y"));
  CHECK(model.outputs()[0]->kind == OD_MODEL_VALUE_SEQUENCE);
  const ModelValue y = model.run_values({{"x", tensor({1.F, 2.F}, model.device())}})[0];
  REQUIRE(y.tensors.size() == 2);
  CHECK(y.tensors[1].item<float>() == 2);
}

}  // namespace
}  // namespace opdock::test
