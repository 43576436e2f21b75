// Products of bytes reach the stand-in for a library, which like cuBLASLt takes only signed ones
// without zero points. This needs OPDOCK_FAST_PATHS=always.
#include <opdock/opdock.hpp>

#include "library_check.hpp"
#include "support/weights.hpp"

namespace opdock::test {
namespace {

Array bytes(const Shape& shape, DType dtype = DType::i8, Layout layout = Layout::dense) {
  return Array::random(dtype, shape, layout, dtype == DType::i8 ? Range{-128, 127} : Range{0, 255});
}

}  // namespace

TEST_CASE("a library multiplies bytes of any sign, size and layout, with their zero points") {
  for (const char* device : {"gpusim:0", "gpusim:1"}) {
    for (const DType dtype : {DType::i8, DType::u8}) {
      for (const Layout layout : input_layouts) {
        const Array a = bytes({2, 5, random_choice({1, 16, 37, 1100})}, dtype, layout);
        const int64_t columns = random_integer(1, 9);
        const Shape shape{random_integer(1, 2), a.shape[2], columns};
        const Array b = bytes(shape, DType::i8, random_choice(input_layouts));
        const Array a_zero = bytes({}, dtype);
        const Array b_zero = bytes({columns});
        const Value is_unsigned(random_integer(0, 1) == 0);
        const Array scale = Array::random(DType::f32, {columns}, Layout::gapped, {1e-4, 1e-3});
        CHECK(checked_on(device, "int_matmul", {a, b, a_zero, b_zero, is_unsigned}) == "");
        CHECK(checked_on(
                  device, "scaled_matmul",
                  {a, b, scale, a_zero, b_zero, is_unsigned, Array::random(DType::f32, {columns}),
                   Array::random(DType::f32, {5, columns}), Value("relu")}) == "");
        CHECK(checked_on(device, "quantized_matmul",
                         {a, b, scale, bytes({}, dtype), a_zero, b_zero, is_unsigned,
                          Array::random(DType::i32, {columns}, Layout::dense, {-9999, 9999})}) ==
              "");
      }
    }
  }
  CHECK(checked_on("gpusim:0", "int_matmul", {bytes({2, 0}), bytes({0, 3})})
            .find("inner size is 0") != std::string::npos);
}

TEST_CASE("a weight of bytes is packed for a library, and comes back when it is read") {
  const Device device("gpusim:0");
  const Tensor b = bytes({37, 6}).on(reference());
  const Tensor a = bytes({5, 37}, DType::u8).on(reference());
  const Tensor a_zero = bytes({}, DType::u8).on(reference());
  const Tensor b_zero = bytes({6}).on(reference());
  for (const bool is_unsigned : {true, false}) {
    const Tensor weight = weight_like(b);
    Recorder recorder;
    const Tensor y =
        int_matmul(recorder.input("a", a.shape(), a.dtype()), weight, a_zero, b_zero, is_unsigned);
    const Plan plan = recorder.prepare({y}, {device});
    CHECK(Numbers(plan.run({a})[0]) == Numbers(int_matmul(a, b, a_zero, b_zero, is_unsigned)));
    CHECK(Numbers(weight) == Numbers(b));
  }
}

}  // namespace opdock::test
