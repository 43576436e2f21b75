// The C and C++ faces of a decoder. The Python tests try it on models of each real kind.
#include <doctest/doctest.h>

#include <opdock/cpp/factories.hpp>
#include <opdock/onnx.hpp>

#include "model_writer.hpp"

using namespace opdock;

namespace {

/// Its logits are the last id, and ten times that, each plus the sum of all ids so far.
Model open_summing_model() {
  ModelWriter writer;
  writer.input("input_ids", ModelWriter::i64, {1, -1})
      .input("past_key", ModelWriter::f32, {1, 1, -1, 1})
      .weight("keys", {4, 1, 1}, {0, 1, 2, 3})
      .weight("rows", {4, 2}, {0, 0, 1, 10, 2, 20, 3, 30})
      .node("Gather", {"keys", "input_ids"}, "by_token")
      .node("Transpose", {"by_token"}, "key", "perm", {0, 2, 1, 3})
      .node_along("Concat", {"past_key", "key"}, "present_key", 2)
      .node("Flatten", {"present_key"}, "all")
      .node("ReduceSum", {"all"}, "sum")
      .node("Gather", {"rows", "input_ids"}, "row")
      .node("Add", {"row", "sum"}, "y")
      .further_output("present_key");
  return Model(ScratchFile(writer.bytes()).path(), {.device = Device("reference")});
}

Tensor ids(const std::vector<int64_t>& values) {
  return tensor(values, {1, std::ssize(values)}, DType::i64, Device("reference"));
}

using Logits = std::vector<float>;

}  // namespace

TEST_CASE("a decoder outlives its model, steps and rewinds") {
  Decoder decoder = open_summing_model().decoder(8);
  CHECK(decoder.step(ids({1, 2})).values<float>() == Logits{5, 23});
  CHECK(decoder.step(ids({3})).values<float>() == Logits{9, 36});
  CHECK(decoder.length() == 3);
  decoder.rewind(1);
  CHECK(decoder.step(ids({3})).values<float>() == Logits{7, 34});
  CHECK_THROWS_WITH(decoder.rewind(3), doctest::Contains("the decoder has 2"));
}

TEST_CASE("a step past max_tokens gives its code, and loses nothing") {
  Decoder decoder = open_summing_model().decoder(3);
  decoder.step(ids({1, 2}));
  od_tensor* logits = nullptr;
  od_status* status = od_decoder_step(decoder.raw(), ids({1, 1}).raw(), &logits);
  CHECK(od_status_code(status) == OD_OUT_OF_RANGE);
  od_status_free(status);
  CHECK(logits == nullptr);
  CHECK(od_decoder_length(decoder.raw()) == 2);
  CHECK(decoder.step(ids({1})).values<float>() == Logits{5, 14});
}

TEST_CASE("a decoder needs options that say their size") {
  const Model model = open_summing_model();
  const auto create = [&](const od_decoder_options* options) {
    return Decoder(detail::result_of<od_decoder*>(od_decoder_create, model.raw(), options, nullptr,
                                                  nullptr, 0));
  };
  const od_decoder_options unsized{0, 8};
  CHECK_THROWS_WITH(create(nullptr), doctest::Contains("options must not be NULL"));
  CHECK_THROWS_WITH(create(&unsized), doctest::Contains("sizeof(od_decoder_options)"));
}
