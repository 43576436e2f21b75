// Kernels that move elements: maps, copies, gathers and scatters.
#include "check.hpp"

namespace opdock::test {
namespace {

TEST_CASE("a pack is moved whole, repeated, or element by element") {
  for (const DType dtype : {DType::boolean, DType::i8, DType::f16, DType::f32, DType::i64}) {
    for (const Layout layout : input_layouts) {
      const Array a = Array::random(dtype, {3, 37}, layout);
      check("add", {a, Array::random(dtype, {37})}, random_choice(output_layouts));
      check("less", {Array::random(dtype, {3, 1}), a});
    }
  }
}

TEST_CASE("a walk takes twelve axes that cannot be merged") {
  const Array x = Array::random(DType::f32, Shape(12, 2), Layout::transposed);
  check("copy", {x});
  check("sum", {x, Value(Ints{0, 2, 4, 6, 8, 10})});
}

TEST_CASE("transposes take partial tiles of every element size") {
  for (const DType dtype : {DType::u8, DType::bf16, DType::f32, DType::f64}) {
    check("copy", {Array::random(dtype, {70, 3, 67}, Layout::transposed)});
    check("copy", {Array::random(dtype, {2, 17, 5, 7})}, Layout::channels_last);
  }
}

TEST_CASE("take moves the widest word that its slices allow") {
  const Array indices = Array::random(DType::i64, {2, 3}, Layout::dense, {-5, 4});
  for (const int64_t width : {1, 2, 3, 4, 8, 16, 48}) {
    for (const Layout layout : {Layout::dense, Layout::offset, Layout::padded_rows}) {
      check("take", {Array::random(DType::u8, {5, width}, layout, {0, 255}), indices});
    }
  }
}

TEST_CASE("concat and pad take more boxes than one launch holds") {
  const Array x = Array::random(DType::f16, {2, 3, 2, 8});
  check("pad", {x, Value(Ints{1, 2, 1, 8, 2, 1, 1, 8}), Array::of(DType::f16, {}, {7})});
  check("pad", {x, Value(Ints{0, 0, 1, 1, 0, 0, 0, 2})}, Layout::padded_rows);
  const auto joined = [](Device device) {
    const Tensor row = reshape(iota(96, DType::u8, device), {2, 48});
    std::vector<Tensor> parts;
    for (const int64_t width : {16, 8, 4, 0, 2, 1, 1, 32, 48})
      parts.push_back(slice(row, 1, 0, width));
    return Numbers(concat(parts, 1));
  };
  CHECK(joined(devices()[0]) == joined(reference()));
}

TEST_CASE("a bad index is reported by the next synchronisation, and only once") {
  for (const Device device : devices()) {
    const Tensor x = tensor({1.0F, 2.0F, 3.0F}, device);
    CHECK_FAILS(take(x, tensor<int64_t>({0, -4}, device)).values<float>(), "-4", OD_OUT_OF_RANGE);
    CHECK_VALUES(take(x, tensor<int64_t>({0, -1}, device)), 1, 3);
  }
}

TEST_CASE("scatter keeps the order of repeated indices, with one thread for a lane or many") {
  // Few turns; batches, or last writers; a lane that is sorted; lanes to fill the device.
  for (const Shape& shape : {Shape{5, 3}, Shape{300, 2}, Shape{4100, 1}, Shape{33, 4100}}) {
    const Array indices = Array::random(DType::i64, shape, Layout::transposed, {-21, 20});
    for (const DType dtype : {DType::i8, DType::f16, DType::f32}) {
      if (shape[0] * shape[1] > 1000 && dtype != DType::f32) continue;
      const Array x = Array::random(dtype, {21, shape[1] + 1});
      const Array updates = Array::random(dtype, shape, Layout::offset, {-2, 2});
      for (const char* reduction : {"replace", "add", "min"}) {
        check("scatter", {x, indices, updates, Value(0), Value(reduction)});
      }
    }
  }
}

TEST_CASE("scatter sorts the indices once for the lanes that share them") {
  const Array indices = Array::random(DType::i64, {2, 70}, Layout::dense, {-9, 8});
  const Array shared = indices.viewed({2, 70, 9}, {70, 1, 0});
  for (const DType dtype : {DType::boolean, DType::i8, DType::f16, DType::f64}) {
    const Array x = Array::random(dtype, {2, 9, 10});
    for (const char* reduction : {"add", "mul", "max"}) {
      check("scatter", {x, shared, Array::sprinkled(dtype, shared.shape, Layout::gapped, 60),
                        Value(1), Value(reduction)});
    }
  }
}

TEST_CASE("a batch of scatter keeps apart the targets that share a claim") {
  std::vector<double> indices(40);
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = static_cast<double>(i % 3 * 4093);
  check("scatter", {Array::random(DType::f32, {8200}), Array::of(DType::i64, {40}, indices),
                    Array::random(DType::f32, {40}), Value(0), Value("add")});
}

TEST_CASE("every way of scattering reports a bad index") {
  for (const int64_t count : {4, 400, 4100}) {
    const Device device = devices()[0];
    const Tensor indices = iota(count, DType::i64, device);
    const Tensor updates = iota(count, DType::f16, device);
    for (const auto reduction : {ScatterReduction::replace, ScatterReduction::add}) {
      const Tensor x = slice(updates, 0, 1);
      CHECK_FAILS(Numbers(scatter(x, indices, updates, 0, reduction)),
                  "index " + std::to_string(count - 1), OD_OUT_OF_RANGE);
    }
  }
}

}  // namespace
}  // namespace opdock::test
