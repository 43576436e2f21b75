// Sorting, and selecting elements and boxes.
#include "check.hpp"

namespace opdock::test {
namespace {

/// For operators whose outputs are exact, and may be several.
void check_exactly(const std::string& op, const std::vector<Argument>& args) {
  const Operator function(op);
  const std::vector<Tensor> expected = function(values_on(reference(), args), {}, reference());
  for (const Device device : devices()) {
    const std::vector<Tensor> actual = function(values_on(device, args), {}, device);
    for (size_t i = 0; i < expected.size(); ++i) {
      const bool is_same =
          actual[i].shape() == expected[i].shape() && bytes_of(actual[i]) == bytes_of(expected[i]);
      CHECK_MESSAGE(is_same, "output ", i, " of ", describe(op, args, device));
    }
  }
}

TEST_CASE("lanes are sorted several to a tile, in tiles again, and by merging") {
  for (const DType dtype : {DType::i8, DType::f16, DType::f64}) {
    check_exactly("sort", {Array::sprinkled(dtype, {70, 11}, Layout::transposed, 5)});
    // Five runs, so that the last has no partner in two of the merges.
    const Array x = Array::sprinkled(dtype, {1, 8300}, Layout::gapped, 50);
    check_exactly("sort", {x, Value(1), Value(dtype == DType::f16)});
    if (dtype != DType::f16) continue;
    for (const int64_t k : {3, 512, 700}) check_exactly("top_k", {x, Value(k)});
  }
  check_exactly("top_k",
                {Array::random(DType::f32, {2100, 2}), Value(600), Value(0), Value(false)});
}

TEST_CASE("nonzero counts in several blocks, and in more than one block can sum at once") {
  check_exactly("nonzero", {Array::random(DType::i8, {7, 31, 29}, Layout::transposed, {-1, 1})});
  const Array sparse = Array::of(DType::f16, {4}, {0, -0.0, std::nan(""), 0});
  std::vector<double> row(2050);
  row[2049] = 1;
  check_exactly("nonzero", {sparse});
  check_exactly("nonzero", {Array::of(DType::u8, {2050}, row).viewed({260, 2050}, {0, 1})});
}

TEST_CASE("boxes are suppressed by those of an earlier round of threads") {
  const Array boxes = Array::random(DType::f32, {2, 300, 4}, Layout::dense, {0, 20});
  const Array scores = Array::sprinkled(DType::f32, {2, 1, 300}, Layout::transposed, 40);
  check_exactly("non_max_suppression", {boxes, scores, Value(1000), Value(0.1)});
  check_exactly("non_max_suppression",
                {boxes, scores, Value(9), Value(0.4), Array::of(DType::f32, {}, {1})});
}

}  // namespace
}  // namespace opdock::test
