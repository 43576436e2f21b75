#include <cstring>
#include <opdock/cpp/interop.hpp>

#include "mocks/mock_devices.hpp"

using namespace opdock;
using test::open;

namespace {

/// Another library's tensor of floats.
struct Foreign {
  Foreign(void* data, std::vector<int64_t> extents, std::vector<int64_t> steps = {})
      : shape(std::move(extents)), strides(std::move(steps)) {
    managed = {1, 3, this,
               [](dlpack::Managed* self) { ++static_cast<Foreign*>(self->context)->releases; }};
    managed.view = {data,
                    dlpack::cpu,
                    0,
                    static_cast<int32_t>(shape.size()),
                    OD_CODE_FLOAT,
                    32,
                    1,
                    shape.data(),
                    strides.empty() ? nullptr : strides.data()};
  }

  Tensor imported(uint32_t flags = 0, Device device = open("reference")) {
    return Tensor::adopt(
        detail::result_of<od_tensor*>(od_tensor_from_dlpack, device.raw(), managed.raw(), flags));
  }

  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  dlpack::Managed managed{};
  int releases = 0;
};

od_native_stream native_of(const Stream& stream) {
  return detail::result_of<od_native_stream>(od_stream_to_native, stream.raw());
}

}  // namespace

TEST_CASE("an imported tensor shares its memory, and releases it once, after its last view") {
  float data[] = {1, 2, 3, 4};
  Foreign foreign(data, {3});
  foreign.managed.view.byte_offset = sizeof(float);
  Tensor tail = foreign.imported().view({2}, {1}, 1);
  data[3] = 9;
  CHECK_VALUES(tail, 3, 9);
  CHECK(foreign.releases == 0);
  tail = {};
  CHECK(foreign.releases == 1);
}

TEST_CASE("read-only memory stays so, in both directions") {
  float data[] = {1};
  Foreign foreign(data, {1});
  foreign.managed.flags = dlpack::read_only;
  const Tensor x = foreign.imported();
  CHECK_FAILS(Operator("neg")({x}, {x}), "read-only");
  CHECK(to_dlpack(x)->flags == dlpack::read_only);
  CHECK(to_dlpack(call("neg", {x}))->flags == 0);
}

TEST_CASE("negative strides and misaligned elements are copied, unless that is forbidden") {
  float data[] = {0, 1, 2, 3, 4, 5, 6};
  Foreign turned(&data[5], {2, 3}, {-3, -1});
  CHECK_FAILS(turned.imported(OD_DLPACK_NO_COPY), "negative stride", OD_UNSUPPORTED);
  CHECK(turned.releases == 0);
  CHECK_VALUES(turned.imported(), 5, 4, 3, 2, 1, 0);
  CHECK(turned.releases == 1);
  CHECK_VALUES(Foreign(&data[4], {3, 2}, {-2, 1}).imported(), 4, 5, 2, 3, 0, 1);

  alignas(float) char bytes[9]{};
  std::memcpy(&bytes[1], &data[1], 8);
  Foreign odd(&bytes[1], {2});
  CHECK_FAILS(odd.imported(OD_DLPACK_NO_COPY), "misaligned", OD_UNSUPPORTED);
  const Tensor copy = odd.imported();
  CHECK_VALUES(copy, 1, 2);
  CHECK_FAILS(Operator("neg")({copy}, {copy}), "read-only");
}

TEST_CASE("what cannot be imported is named, and stays the caller's") {
  float data[] = {1};
  Foreign foreign(data, {1});
  const dlpack::Managed sound = foreign.managed;
  dlpack::View& view = foreign.managed.view;
  const auto check_refused = [&](const std::string& part, od_code code, Device device) {
    CHECK_FAILS(foreign.imported(0, device), part, code);
    foreign.managed = sound;
  };
  const Device host = open("reference");
  foreign.managed.major = 2;
  check_refused("DLPack 2.3", OD_UNSUPPORTED, host);
  view.dtype_lanes = 4;
  check_refused("4 lanes", OD_UNSUPPORTED, host);
  view.dtype_code = 5;
  check_refused("code 5 and 32 bits", OD_UNSUPPORTED, host);
  view.data = nullptr;
  check_refused("data is NULL", OD_INVALID_ARGUMENT, host);
  view.device_type = 99;
  check_refused("type 99", OD_NOT_FOUND, {});
  check_refused("cannot use memory", OD_UNSUPPORTED, open("linked"));
  CHECK(foreign.releases == 0);
  CHECK_FAILS(to_dlpack(zeros({1}, DType::f32, open("queued"))), "interop", OD_UNSUPPORTED);
}

TEST_CASE("an export outlives its tensor, and finds its device again") {
  const auto there_and_back = [](Device device) {
    dlpack::Owned shared = to_dlpack(tensor({1.F, 2.F, 3.F, 4.F}, device).view({2}, {2}, 1));
    const Tensor back = from_dlpack(std::move(shared));
    CHECK_VALUES(back, 2, 4);
    return back.device();
  };
  CHECK((there_and_back(open("reference")).info().flags & OD_DEVICE_HOST_MEMORY) != 0);
  CHECK(there_and_back(open("linked:1")) == open("linked:1"));
}

TEST_CASE("a consumer's stream follows the producer, and the memory waits for the consumer") {
  const Device device = open("linked");
  const Stream producer(device);
  const Stream consumer(device);
  const StreamScope scope(producer);
  const Tensor x = call("add", {tensor({1.F}, device), 1});
  const Event computed = producer.record();

  const dlpack::Owned unordered = to_dlpack(x, OD_NO_NATIVE_STREAM);
  consumer.synchronize();
  CHECK(!computed.done());
  dlpack::Owned shared = to_dlpack(x, native_of(consumer));
  CHECK(!computed.done());
  consumer.synchronize();
  CHECK(computed.done());

  const Event read = [&] {
    const StreamScope inner(consumer);
    call("neg", {x});
    return consumer.record();
  }();
  to_dlpack(x, native_of(producer)).reset();
  CHECK(!read.done());
  shared.reset();
  call("neg", {x});
  CHECK(read.done());
}

TEST_CASE("a stream of another library takes the work, where the plugin allows it") {
  const Device device = open("linked");
  const Stream theirs(device);
  const detail::Owned<od_stream, od_stream_destroy> ours(
      detail::result_of<od_stream*>(od_stream_from_native, device.raw(), native_of(theirs)));
  check(od_stream_set_current(device.raw(), ours.get()));
  const Tensor x = call("add", {tensor({1.F}, device), 1});
  check(od_stream_set_current(device.raw(), nullptr));
  CHECK(!theirs.record().done());
  CHECK_VALUES(x, 2);

  CHECK(native_of(Stream(open("queued"))) == OD_NO_NATIVE_STREAM);
  CHECK_FAILS(detail::result_of<od_stream*>(od_stream_from_native, open("queued").raw(), 0),
              "interop", OD_UNSUPPORTED);
}
