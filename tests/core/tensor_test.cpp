#include <array>
#include <numeric>
#include <opdock/opdock.hpp>

#include "mocks/mock_devices.hpp"

using namespace opdock;
using test::open;

TEST_CASE("a tensor without elements has an address in host memory, for kernels to count from") {
  CHECK(empty({0, 3}, DType::f32, open("reference")).layout().memory != nullptr);
}

TEST_CASE("factories convert their values, on any device") {
  for (const char* name : {"reference", "bare", "queued"}) {
    const Device device = open(name);
    const Tensor matrix = tensor({1, 2, 3, 4, 5, 6}, {2, 3}, DType::f16, device);
    CHECK(matrix.dtype() == DType::f16);
    CHECK(matrix.strides() == Ints{3, 1});
    CHECK(matrix.device() == device);
    CHECK_VALUES(matrix, 1, 2, 3, 4, 5, 6);
    CHECK(tensor({true, false}, device).values<bool>() == std::vector{true, false});
    CHECK(full({}, 7, DType::u8, device).item<uint8_t>() == 7);
    CHECK(zeros({2, 0}, DType::f32, device).values<float>().empty());
  }
}

TEST_CASE("any byte but 0 is true, in given bytes and in wrapped memory that changes") {
  const Device device = open("reference");
  std::array bytes{std::byte{0}, std::byte{255}, std::byte{2}};
  const Tensor copied = from_bytes(bytes, {3}, DType::boolean, device);
  CHECK_VALUES(cast(copied, DType::f32), 0, 1, 1);

  const Tensor wrapped = wrap({bytes.data()}, DType::boolean, {3}, {1}, device);
  bytes[0] = std::byte{4};
  CHECK_VALUES(cast(wrapped, DType::f32), 1, 1, 1);
  CHECK_VALUES(cast(wrapped.to(open("queued")), DType::f32), 1, 1, 1);
  std::array<std::byte, 3> read{};
  wrapped.read(read);
  CHECK(read == std::array{std::byte{1}, std::byte{1}, std::byte{1}});

  for (const size_t place : {0, 511, 599}) {
    std::vector<std::byte> mask(600);
    mask[place] = std::byte{2};
    CHECK_VALUES(sum(wrap({mask.data()}, DType::boolean, {600}, {1}, device)), 1);
  }
}

TEST_CASE("factories refuse what cannot be") {
  const Device device = open("reference");
  CHECK_FAILS(tensor({1.F, 2.F}, {3}, device), "3 elements");
  CHECK_FAILS(tensor({300}, DType::u8, device), "300 does not fit u8");
  CHECK_FAILS(tensor({0.5}, DType::i32, device), "0.5 does not fit i32");
  CHECK_FAILS(empty({2, -1}, DType::f32, device), "negative extent");
  CHECK_FAILS(empty({INT64_MAX, INT64_MAX, 0}, DType::f32, device), "over the limit");
  CHECK_FAILS(empty(std::vector<int64_t>(13, 1), DType::f32, device), "rank of 13");
  CHECK_FAILS(empty({1}, static_cast<DType>(12345), device), "unknown dtype");
  CHECK_FAILS(tensor({1.F}, device).values<double>(), "holds f32, not f64");
}

TEST_CASE("megabytes are written whole, also from memory that overlaps the tensor's") {
  constexpr int64_t count = 700'001;
  for (const auto& [to, from] : {std::pair{0, 5}, {5, 0}, {0, count}}) {
    std::vector<int32_t> data(2 * count);
    std::iota(data.begin(), data.end(), 0);
    const std::vector expected(data.begin() + from, data.begin() + from + count);
    const Tensor target = wrap(data.data() + to, {count}, open("reference"));
    target.write(std::as_bytes(std::span(data).subspan(from, count)));
    CHECK(target.values<int32_t>() == expected);
  }
}

TEST_CASE("a wrapped array is shared, and its owner is kept until the last view goes") {
  auto array = std::make_shared<std::array<float, 4>>(std::array{1.F, 2.F, 3.F, 4.F});
  const std::weak_ptr watch = array;
  float* data = array->data();
  Tensor tail =
      slice(wrap({data, 0, false, std::move(array)}, DType::f32, {4}, {}, open("reference")), 0, 2);
  add_into(tail, tail, 10);
  CHECK(data[3] == 14);
  CHECK(!watch.expired());
  tail = {};
  CHECK(watch.expired());
}

TEST_CASE("wrapped memory must be aligned, and stays read-only if it was") {
  const Device device = open("reference");
  const std::array<float, 2> data{1, 2};
  const Tensor fixed = wrap(data.data(), {2}, device);
  CHECK_VALUES(fixed + 1, 2, 3);
  CHECK_FAILS(add_into(fixed, fixed, 1), "'out' is read-only");
  CHECK_FAILS(wrap({data.data(), 1}, DType::f32, {1}, {}, device), "not aligned");
  CHECK_FAILS(wrap({data.data()}, DType::f32, {2}, {-1}, device), "negative");
}

TEST_CASE("a view cannot leave its memory") {
  const Tensor x = tensor({0, 1, 2, 3, 4, 5}, open("reference"));
  CHECK_VALUES(x.view({2, 2}, {1, 2}, 1), 1, 3, 2, 4);
  CHECK_FAILS(x.view({3}, {3}), "leaves the memory");
  CHECK_FAILS(x.view({1}, {1}, 6), "leaves the memory");
  CHECK_FAILS(x.view({1}, {1}, INT64_MAX), "leaves the memory");
}

TEST_CASE("gaps in strides survive a trip to another device and back") {
  const Device home = open("reference");
  const Tensor gapped = slice(reshape(iota(12, DType::f32, home), {3, 4}), 1, 0, 4, 2);
  for (const char* name : {"bare", "queued"}) {
    CHECK_VALUES(gapped.to(open(name)).to(open("plain")).to(home), 0, 2, 4, 6, 8, 10);
    const Tensor whole = zeros({2, 3}, DType::i32, open(name));
    select(whole, 1, 1).write(std::as_bytes(Ints{int64_t{5} << 32 | 4}));
    CHECK_VALUES(whole, 0, 4, 0, 0, 5, 0);
    CHECK_VALUES(transpose(whole), 0, 0, 4, 5, 0, 0);
    const Tensor far_apart = iota(100000, DType::f32, home).to(open(name));
    CHECK_VALUES(slice(far_apart, 0, 1, 100000, 99000), 1, 99001);
  }
}

TEST_CASE("text shows the values, abridged when long") {
  const Device device = open("reference");
  CHECK(tensor({1.5F, -2.F, 3.F, NAN}, {2, 2}, device).text() ==
        "[[1.5, -2],\n [3, nan]] (f32[2, 2] on reference)");
  CHECK(iota(1000, DType::i32, device).text() ==
        "[0, 1, 2, ..., 997, 998, 999] (i32[1000] on reference)");
  CHECK(full({}, true, DType::boolean, device).text() == "true (bool[] on reference)");
}

TEST_CASE("the C API answers NULL with an error") {
  od_tensor* result = nullptr;
  CHECK_FAILS(check(od_tensor_empty(open("reference").raw(), OD_F32, 2, nullptr, &result)), "NULL");
  CHECK_FAILS(check(od_tensor_read(nullptr, nullptr, 0)), "NULL");
  CHECK_FAILS(check(od_call(nullptr, nullptr, nullptr, 0, &result, 1)), "NULL");
  CHECK_FAILS(check(od_plan_run(nullptr, nullptr, 0, nullptr, 0)), "NULL");
  CHECK(result == nullptr);
}

TEST_CASE("flags of a later version are refused") {
  float element = 0;
  const od_operand layout{.struct_size = sizeof(od_operand), .dtype = OD_F32, .memory = &element};
  od_tensor* tensor = nullptr;
  CHECK_FAILS(check(od_tensor_wrap(open("reference").raw(), &layout, 4, nullptr, nullptr, &tensor)),
              "upgrade opdock");
}
