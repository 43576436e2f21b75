// An open model owns its weights, and holds each once.
#include "support/weights.hpp"

#include <fstream>
#include <opdock/onnx.hpp>
#include <opdock/opdock.hpp>

#include "mocks/mock_devices.hpp"
#include "model_writer.hpp"

namespace opdock::test {
namespace {

constexpr int64_t words = 192;
constexpr int64_t features = 128;
constexpr uint64_t table_bytes = words * features * sizeof(float);

Tensor table() { return small_numbers({words, features}, open("cpu")); }

std::string bytes_of(const Tensor& tensor) {
  std::string bytes(tensor.byte_count(), 0);
  tensor.read(std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

/// y = table[ids] · output_tableᵀ, as at the two ends of a language model.
std::string language_model(ModelWriter writer, const std::string& output_table) {
  writer.input("ids", ModelWriter::i64, {-1}).node("Gather", {"table", "ids"}, "embedded");
  writer.node("Transpose", {output_table}, "turned");
  return writer.node("MatMul", {"embedded", "turned"}, "y").bytes();
}

bool is_right(const Model& model, int64_t length) {
  const Tensor ids = iota(length, DType::i64, open("cpu")) * 7;
  return Numbers(model.run({{"ids", ids}})[0]) ==
         Numbers(matmul(take(table(), ids, 0), transpose(table())));
}

void overwrite(const ScratchFile& file, const std::string& content) {
  std::ofstream(file.path(), std::ios::binary) << content;
}

TEST_CASE("replacing, shortening or deleting its files changes nothing in an open model") {
  for (const bool is_external : {false, true}) {
    for (const char* name : {"cpu", "reference", "stateful"}) {
      INFO(std::string(name), is_external ? " with external data" : "");
      const ScratchFile data(bytes_of(table()));
      const auto content = [&](const Tensor& values) {
        ModelWriter writer;
        if (is_external) {
          writer.external_weight("table", values.shape(), data.path());
        } else {
          writer.weight("table", values.shape(), values.values<float>());
        }
        return language_model(writer.weight("output", values.shape(), values.values<float>()),
                              "output");
      };
      const ScratchFile file(content(table()));
      const Model used(file.path(), {open(name)});
      const Model unused(file.path(), {open(name)});
      CHECK(is_right(used, 2));

      overwrite(file, content(table() + 1));
      overwrite(data, bytes_of(table() + 1));
      CHECK(is_right(used, 2));
      CHECK(is_right(used, 1));
      CHECK(is_right(unused, 3));
      overwrite(file, "");
      overwrite(data, "");
      CHECK(is_right(used, 20));
      std::filesystem::remove(file.path());
      std::filesystem::remove(data.path());
      CHECK(is_right(unused, 1));
    }
  }
}

TEST_CASE("a model holds a weight once, packed or uploaded, whatever shapes it meets") {
  const Tensor w = table();
  ModelWriter writer;
  writer.input("x", ModelWriter::f32, {-1, words}).weight("w", w.shape(), w.values<float>());
  const ScratchFile file(writer.node("MatMul", {"x", "w"}, "y").bytes());
  for (const char* name : {"cpu", "plain", "linked", "stateful"}) {
    INFO(std::string(name));
    const Device device = open(name);
    const auto held = [&] {
      return bytes_held(device) + (device != device.host() ? bytes_held(device.host()) : 0);
    };
    const uint64_t before = held();
    {
      const Model model(file.path(), {device});
      for (const int64_t rows : {2, 3, 17, 40}) {
        const Tensor x = small_numbers({rows, words}, w.device());
        CHECK(Numbers(model.run({{"x", x}})[0]) == Numbers(matmul(x, w)));
      }
      CHECK((held() - before) / table_bytes == 1);
    }
    CHECK(held() == before);
  }
}

TEST_CASE("tied weights are read once, and stay right while plans come and go") {
  const ScratchFile data(bytes_of(table()));
  ModelWriter writer;
  writer.external_weight("table", {words, features}, data.path());
  std::string output = "table";
  SUBCASE("by their name") {}
  SUBCASE("by their place in the external data") {
    writer.external_weight(output = "output", {words, features}, data.path());
  }
  const ScratchFile file(language_model(writer, output));
  for (const char* name : {"cpu", "reference", "stateful"}) {
    INFO(std::string(name));
    const Device device = open(name);
    const uint64_t before = bytes_held(device.host());
    const Model model(file.path(), {device});
    CHECK(bytes_held(device.host()) == before + table_bytes);
    for (int64_t length = 20; length > 0; --length) CHECK(is_right(model, length));
    // The rows that are looked up are plain. Only below 1 MiB may a packed copy be beside them.
    CHECK((bytes_held(device.host()) - before) / table_bytes == (device == open("cpu") ? 2
                                                                 : device == open("reference")
                                                                     ? 1
                                                                     : 0));
  }
}

}  // namespace
}  // namespace opdock::test
