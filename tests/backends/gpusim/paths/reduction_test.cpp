// Reductions, running sums and norms.
#include "check.hpp"

namespace opdock::test {
namespace {

TEST_CASE("teams of every kind reduce") {
  struct Case {
    Shape shape;
    Shape axes;
  };
  const Case cases[] = {{{300, 7}, {1}},           // One thread each.
                        {{21, 70}, {1}},           // Part of a warp.
                        {{3, 3001}, {1}},          // Several warps.
                        {{2, 70001}, {1}},         // Several blocks.
                        {{3, 301}, {0}},           // Packs of outputs, one thread each.
                        {{41, 7}, {0}},            // Their teams within a warp,
                        {{41, 301}, {0}},          // across warps,
                        {{1100, 37}, {0}},         // and across blocks.
                        {{9, 5, 3, 21}, {0, 3}}};  // Terms in several rows.
  for (const auto& [shape, axes] : cases) {
    for (const DType dtype : {DType::f16, DType::f32}) {
      const Array x = Array::random(dtype, shape);
      check("mean", {x, Value(Ints(axes))});
      check("argmax", {x, Value(axes[0])});
    }
    check("min", {Array::random(DType::i16, shape, Layout::dense, {1, 30000}), Value(Ints(axes))});
  }
}

TEST_CASE("cumsum goes along whole lanes or their chunks, in either direction") {
  // One thread for a lane; part of a warp; several warps; chunks; lanes to fill the device.
  for (const Shape& shape :
       {Shape{3, 20}, Shape{3, 101}, Shape{3, 2101}, Shape{3, 17001}, Shape{4100, 33}}) {
    const DType dtype = shape[0] > 3 ? DType::i32 : shape[1] == 101 ? DType::f16 : DType::f32;
    for (const bool backwards : {false, true}) {
      const Array x = Array::random(dtype, shape, backwards ? Layout::transposed : Layout::dense);
      check("cumsum", {x, Value(1), Value(backwards), Value(backwards)});
    }
  }
}

TEST_CASE("lanes are normalised in registers, in passes, and in several blocks") {
  struct Case {
    Shape shape;
    Layout layout;
  };
  const Case cases[] = {{{70, 9}, Layout::dense},         {{5, 130}, Layout::dense},
                        {{2, 5001}, Layout::dense},       {{2, 33001}, Layout::offset},
                        {{1, 270001}, Layout::dense},     {{70, 100}, Layout::transposed},
                        {{35, 1100}, Layout::transposed}, {{20, 8200}, Layout::transposed}};
  for (const auto& [shape, layout] : cases) {
    const DType dtype = layout == Layout::transposed ? DType::f32 : DType::bf16;
    const Array affine = Array::random(dtype, {shape[1]});
    check("softmax", {Array::random(DType::f32, shape, layout)});
    check("layer_norm", {Array::random(dtype, shape, layout, {990, 1010}), affine, affine});
    if (shape[1] > 100000) continue;
    check("log_softmax", {Array::random(DType::f32, shape, layout, {-200, 7})});
    check("rms_norm", {Array::random(dtype, shape, layout, {1, 4}), affine});
  }
  const Array rows = Array::random(DType::f32, {3, 5, 19}, Layout::padded_rows);
  check("layer_norm", {rows, Array::random(DType::f32, {5, 1}), Value(), Value(1)});
}

TEST_CASE("each group of group_norm has its own weights, in either format") {
  for (const Layout layout : {Layout::dense, Layout::channels_last}) {
    for (const Shape& shape : {Shape{2, 12, 5, 7}, Shape{1, 6, 150, 151}}) {
      const Array affine = Array::random(DType::f32, {shape[1]}, Layout::gapped);
      const Array x = Array::random(DType::f32, shape, layout, {90, 110});
      check("group_norm", {x, Value(3), affine, Array::random(DType::f32, {shape[1]})});
      check("group_norm", {x, Value(shape[1]), Value(), affine});
    }
  }
}

TEST_CASE("softmax keeps its accuracy far below the largest element") {
  check("softmax", {Array::random(DType::f32, {40, 50}, Layout::dense, {-80, 7})});
  check("softmax", {Array::random(DType::f64, {40, 50}, Layout::dense, {-600, 7})});
}

TEST_CASE("long sums of one value do not drift") {
  for (const Device device : devices()) {
    constexpr int64_t terms = 20000;
    const auto tenths = [&](const Shape& shape) { return repeated(0.1, shape).on(device); };
    const auto ones = [&](const Shape& shape) { return repeated(1, shape).on(device); };
    const Numbers wanted{static_cast<double>(0.1F) * terms};
    for (const Tensor& sums :
         {matmul(tenths({32, terms}), ones({terms, 32})), matmul(tenths({terms}), ones({terms})),
          conv(tenths({1, 1, terms}), ones({1, 1, terms})), sum(tenths({600, terms}), {1})}) {
      CHECK(Numbers(max(sums)).is_within(16 * 0x1p-23, wanted));
    }
  }
}

TEST_CASE("a running sum is found though the total of a chunk overflows") {
  // The two positive terms share the first one's pack, or only its warp, its round, or its lane.
  constexpr int64_t length = 17001;
  for (const int64_t gap : {1, 9, 300, 1100, 2500}) {
    std::vector<double> lane(length, 0);
    lane[0] = -0x1p127;
    lane[2 * gap] = lane[2 * gap + 1] = 0x1p127;
    for (const Device device : devices()) {
      const Tensor sums = cumsum(Array::of(DType::f32, {length}, lane).on(device));
      CHECK(Numbers(select(sums, 0, length - 1)) == Numbers{0x1p127});
    }
  }
}

}  // namespace
}  // namespace opdock::test
