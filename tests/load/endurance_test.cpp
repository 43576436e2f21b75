// Memory stays flat, however many shapes come and go.
#include <malloc.h>

#include <opdock/onnx.hpp>

#include "frontends/onnx/model_writer.hpp"
#include "support/checks.hpp"

namespace opdock::test {
namespace {

uint64_t bytes_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  if (heap.uordblks == 0) {
    std::puts("skipped: a sanitizer has replaced the heap that this measures");
    std::exit(77);
  }
  return heap.uordblks + heap.hblkhd + Device("cpu").memory_usage().reserved_bytes;
}

/// The caches are full after a fifth of the rounds.
template <class Round>
void check_flat(int64_t rounds, uint64_t slack, const Round& play) {
  uint64_t early = bytes_in_use();
  for (int64_t round = 0; round < rounds; ++round) {
    if (round == rounds / 5) early = bytes_in_use();
    play(round);
  }
  const uint64_t late = bytes_in_use();
  MESSAGE("bytes in use: ", early, " and then ", late);
  CHECK(late <= early + slack);
}

TEST_CASE("a million calls, none with the layout of an earlier one") {
  set_threads(1);
  const Tensor base = full({200'000}, 1, DType::f32, Device("cpu"));
  const Operator ops[] = {Operator("add"), Operator("sum"), Operator("softmax"), Operator("exp"),
                          Operator("transpose")};
  check_flat(1'000'000, 256 << 10, [&](int64_t round) {
    const Tensor x = base.view({2 + round % 7, 1 + round / 7 % 11}, {11 + round / 77, 1});
    round % 5 == 0 ? ops[0]({x, x}) : ops[round % 5]({x});
  });
}

TEST_CASE("a model that meets a new shape in each run") {
  const ScratchFile file(ModelWriter()
                             .input("x", ModelWriter::f32, {-1, -1, -1, 4})
                             .weight("w", {4, 4}, std::vector(16, 0.5F))
                             .node("MatMul", {"x", "w"}, "product")
                             .node("Softmax", {"product"}, "y")
                             .bytes());
  const Model model(file.path(), {Device("cpu"), 1});
  check_flat(27'000, 1 << 20, [&](int64_t round) {
    // In an order that mixes large and small.
    const int64_t code = round * 7919 % 27'000;
    const std::vector<int64_t> shape{1 + code % 30, 1 + code / 30 % 30, 1 + code / 900, 4};
    model.run({{"x", zeros(shape, DType::f32, model.device())}});
  });
}

}  // namespace
}  // namespace opdock::test
