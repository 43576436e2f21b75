// Calls whose prepared state grows with their shapes, met at ever new shapes.
#include <opdock/onnx.hpp>
#include <opdock/opdock.hpp>

#include "frontends/onnx/model_writer.hpp"
#include "load/resident_memory.hpp"
#include "mocks/mock_devices.hpp"

namespace opdock::test {
namespace {

/// The most that the process grew by in any tenth round.
int64_t growth_over(int64_t rounds, const std::function<void(int64_t)>& play) {
  const int64_t before = resident_bytes();
  int64_t growth = 0;
  for (int64_t round = 0; round < rounds; ++round) {
    play(round);
    if (round % 10 == 9) growth = std::max(growth, resident_bytes() - before);
  }
  return growth;
}

TEST_CASE("a model that resamples clips of ever new lengths stays small, and leaves nothing") {
  const ScratchFile file(ModelWriter()
                             .input("x", ModelWriter::f32, {1, 1, -1})
                             .weight("scales", {3}, {1, 1, 48'000.F / 44'100})
                             .node("Resize", {"x", "", "scales"}, "y", "mode", "linear")
                             .bytes());
  const Device cpu = open("cpu");
  cpu.release_cache();
  const int64_t before = resident_bytes();
  {
    const Model model(file.path(), {cpu, 1});
    CHECK(growth_over(200, [&](int64_t round) {
            model.run({{"x", zeros({1, 1, 441'000 + 7 * round}, DType::f32, cpu)}});
          }) < 64 * mebibyte);
  }
  CHECK(resident_bytes() - before < 2 * mebibyte);
}

TEST_CASE("eager calls at 300 lengths stay within the bounds of the caches") {
  const Device cpu = open("cpu");
  set_threads(1);
  const auto ones = [&](Ints shape) { return full(shape, 1, DType::f32, cpu); };
  const std::map<std::string, std::function<void(int64_t)>> calls{
      {"lstm", [&](int64_t n) { lstm(ones({500 + n, 1, 8}), ones({32, 8}), ones({32, 8})); }},
      {"resize", [&](int64_t n) { call("resize", {ones({1, 1000}), 100'000 + n}); }},
      {"det", [&](int64_t n) { det(ones({1 + n / 60, 40 + n % 60, 40 + n % 60})); }},
      {"dft", [&](int64_t n) { dft(ones({1, 500 + n, 1})); }},
      // This one is oneDNN's, which generates code for each shape.
      {"conv",
       [&](int64_t n) {
         call("conv", {ones({1, 8, 8, 8 + n}), ones({8, 2, 3, 3}), {}, {}, {}, {}, 4});
       }},
  };
  for (const auto& entry : calls) {
    INFO(entry.first);
    entry.second(300);
    cpu.release_cache();
    const int64_t before = resident_bytes();
    const int64_t growth = growth_over(300, entry.second);
    CHECK(growth < 64 * mebibyte);
    cpu.release_cache();
    CHECK(resident_bytes() - before < 2 * mebibyte);
  }
}

TEST_CASE("the states of a plugin that does not report their size are bounded in number") {
  const Device device = open("stateful");
  const Log log;
  const auto states = [&] { return log.count("table made") - log.count("table freed"); };
  for (int64_t length = 1; length <= 600; ++length) neg(empty({length}, DType::f32, device));
  CHECK(states() <= 256);
  // With larger operands a state is taken to be larger too.
  for (int64_t length = 0; length < 200; ++length) {
    neg(empty({mebibyte / 8 + length}, DType::f64, device));
    device.synchronize();
  }
  CHECK(states() <= 32);
  device.release_cache();
  CHECK(states() == 0);

  const ScratchFile file(
      ModelWriter().input("x", ModelWriter::f32, {-1}).node("Neg", {"x"}, "y").bytes());
  {
    const Model model(file.path(), {device});
    for (int64_t length = 1; length <= 100; ++length) model.run({{"x", zeros({length})}});
    CHECK(states() == 16);
  }
  CHECK(states() == 0);
}

TEST_CASE("idle plans on a device with streams do not hold an arena for each shape") {
  const ScratchFile file(ModelWriter()
                             .input("x", ModelWriter::f32, {-1, 1})
                             .weight("row", {1024}, std::vector(1024, 1.F))
                             .node("Add", {"x", "row"}, "large")
                             .node("ReduceMax", {"large"}, "y")
                             .bytes());
  const Device device = open("queued");
  const Model model(file.path(), {device});
  // Each arena has 5 MiB, so 16 would overfill the device. A plan keeps its own from the second
  // run.
  for (int64_t rows = 1200; rows < 1216; ++rows) {
    for (int run = 0; run < 2; ++run) CHECK_VALUES(model.run({{"x", zeros({rows, 1})}})[0], 1);
  }
}

}  // namespace
}  // namespace opdock::test
