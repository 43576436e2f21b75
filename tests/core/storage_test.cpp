#include <opdock/opdock.hpp>

#include "mocks/mock_devices.hpp"

using namespace opdock;
using test::open;

namespace {

Tensor reinterpreted(const Tensor& base, DType dtype, int64_t count, int64_t stride,
                     uint64_t byte_offset) {
  return Tensor::adopt(detail::result_of<od_tensor*>(od_tensor_reinterpret, base.raw(), raw(dtype),
                                                     1U, &count, &stride, byte_offset));
}

}  // namespace

TEST_CASE("bytes can be viewed in any dtype, and work on the views is ordered across streams") {
  for (const char* name : {"reference", "queued"}) {
    const Device device = open(name);
    const Tensor bytes = zeros({20}, DType::u8, device);
    const Stream side(device);
    {
      const StreamScope scope(side);
      Operator("copy")({tensor({1.F, 2.F}, device)}, {reinterpreted(bytes, DType::f32, 2, 2, 4)});
    }
    CHECK(reinterpreted(bytes, DType::u32, 5, 1, 0).values<uint32_t>() ==
          std::vector<uint32_t>{0, 0x3F800000, 0, 0x40000000, 0});
  }
}

TEST_CASE("a view in another dtype must be aligned, and lie inside the memory") {
  const Tensor bytes = zeros({20}, DType::u8, open("reference"));
  CHECK_FAILS(reinterpreted(bytes, DType::f32, 1, 1, 2), "not aligned");
  CHECK_FAILS(reinterpreted(bytes, DType::f32, 3, 2, 4), "leaves the memory");
  CHECK_FAILS(reinterpreted(bytes, DType::f32, 1, 1, UINT64_MAX - 3), "leaves the memory");
}
