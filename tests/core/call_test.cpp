#include <opdock/opdock.hpp>
#include <thread>

#include "mocks/mock_devices.hpp"

using namespace opdock;
using test::open;

TEST_CASE("typed calls, arithmetic and calls by name agree") {
  const Tensor a = tensor({1.F, 2.F, 3.F}, open("reference"));
  CHECK_VALUES(a * a + 1, 2, 5, 10);
  CHECK_VALUES(6 / -a - a, -7, -5, -5);
  CHECK_VALUES(call("add", {a, a}), 2, 4, 6);
  CHECK(test::Numbers(call("gelu", {a, "tanh"})) ==
        test::Numbers(gelu(a, GeluApproximation::tanh)));
  CHECK_VALUES(call("concat", {std::vector{a, a}}), 1, 2, 3, 1, 2, 3);
}

TEST_CASE("dtypes promote as in PyTorch") {
  using enum DType;
  const Device device = open("reference");
  const auto vector = [&](DType dtype) { return zeros({1}, dtype, device); };
  const std::vector<std::array<DType, 3>> table{
      {i8, u8, i16},    {i32, u8, i32},  {u32, i8, i64},    {i64, f16, f16},
      {f16, bf16, f32}, {f32, f64, f64}, {boolean, u8, u8}, {u16, u64, u64}};
  for (const auto [a, b, common] : table) {
    CHECK((vector(a) + vector(b)).dtype() == common);
    CHECK((vector(b) + vector(a)).dtype() == common);
  }
  CHECK((vector(f16) * 2.5).dtype() == f16);
  CHECK((vector(i8) + 1).dtype() == i8);
  CHECK((vector(i8) + 0.5).dtype() == f32);
  CHECK((vector(boolean) + 1).dtype() == i64);
  CHECK((vector(f16) + zeros({}, f64, device)).dtype() == f16);
  CHECK((vector(i32) + zeros({}, f64, device)).dtype() == f64);
  CHECK((vector(i32) / 2).dtype() == f32);
  CHECK(sum(vector(u8)).dtype() == i64);
  CHECK_FAILS(vector(u64) + vector(i8), "no dtype holds both");
  CHECK_FAILS(vector(u8) + 256, "add: 256 does not fit u8");
  CHECK_FAILS(trunc_div(vector(f32), 2), "trunc_div: it does not take f32");
}

TEST_CASE("a number's value is no part of the cached signature") {
  for (const char* name : {"reference", "queued"}) {
    const Tensor x = tensor({1.F}, open(name));
    const Tensor first = x + 1;
    const Tensor second = x + 2;
    const Tensor spread = call("expand", {3, Ints{2}}, x.device());
    call("expand", {4, Ints{2}}, x.device());
    CHECK_VALUES(concat({first, second, spread}), 2, 3, 3, 3);
  }
}

TEST_CASE("a bad call says what is wrong, and the next one works") {
  const Tensor x = zeros({2, 3}, DType::f32, open("reference"));
  CHECK_FAILS(call("sofmax", {x}), "did you mean 'softmax'?", OD_NOT_FOUND);
  CHECK_FAILS(x + x.to(open("bare")), "add: tensors are on two devices, reference and bare");
  CHECK_FAILS(call("add", {x}), "add: 'b' is missing; the arguments are a, b");
  CHECK_FAILS(call("add", {x, x, x}), "at most 2 arguments");
  CHECK_FAILS(call("softmax", {x, 0.5}), "'axis' is of type axis, but a float was given");
  CHECK_FAILS(call("gelu", {x, "tan"}), "did you mean 'tanh'?");
  CHECK_FAILS(softmax(x, 2), "there is no axis 2 in the shape [2, 3]");
  CHECK_FAILS(sum(x, {1, -1}), "axis 1 twice");
  CHECK_FAILS(where(x, x, x), "'condition' must be bool, but is f32");
  CHECK_FAILS(concat({x, Tensor()}), "'parts' holds NULL");
  CHECK_FAILS(add_into(transpose(x), x, x),
              "'out' must be f32[2, 3], but the given tensor is f32[3, 2]");
  CHECK_FAILS(add_into(expand(select(x, 0, 0), {2, 3}), x, x), "overlaps itself");
  CHECK_FAILS(take(x, 2), "take on reference: the index 2 is out of range", OD_OUT_OF_RANGE);
  CHECK_FAILS(take(x, zeros({}, DType::u64, x.device())), "'indices' must be i64, but is u64");
  CHECK_VALUES(sum(x + 1), 6);
}

TEST_CASE("outputs may overlap inputs on every route") {
  const test::Log allow_the_host;
  for (const char* name : {"reference", "plain", "bare", "queued"}) {
    INFO(name);
    const Device device = open(name);
    const Tensor x = tensor({1.F, 2.F, 3.F, 4.F}, device);
    add_into(slice(x, 0, 1), slice(x, 0, 1), slice(x, 0, 0, -1));
    CHECK_VALUES(x, 1, 3, 5, 7);
    const Tensor square = reshape(x, {2, 2});
    matmul_into(square, square, square);
    CHECK_VALUES(x, 16, 24, 40, 64);
    copy_into(square, transpose(square));
    CHECK_VALUES(x, 16, 40, 24, 64);
    neg_into(x, x);
    CHECK_VALUES(x, -16, -40, -24, -64);
    const Tensor grid = zeros({3, 4}, DType::f32, device);
    add_into(select(grid, 1, 1), select(grid, 1, 1), 1);
    CHECK_VALUES(grid, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0);
  }
}

TEST_CASE("two wraps of one array are seen to overlap") {
  std::array<float, 4> data{1, 2, 3, 4};
  copy_into(wrap(data.data() + 1, {3}, open("reference")),
            wrap(data.data(), {3}, open("reference")));
  CHECK(data == std::array<float, 4>{1, 1, 2, 3});
}

TEST_CASE("elementwise results keep the axis order of their inputs") {
  const Tensor channels_last =
      permute(zeros({2, 4, 5, 3}, DType::f32, open("reference")), {0, 3, 1, 2});
  CHECK(relu(1 + channels_last).strides() == channels_last.strides());
  CHECK(copy(channels_last).strides() == Ints{60, 20, 5, 1});
}

TEST_CASE("threads share tensors, and outlive the cache's capacity") {
  const Tensor shared = tensor({1.F}, open("reference"));
  std::vector<double> totals(4);
  std::vector<std::thread> workers;
  workers.reserve(totals.size());
  for (double& total : totals) {
    workers.emplace_back([&] {
      for (int64_t length = 1; length <= 600; ++length)
        total += sum(expand(shared, {length})).item<float>();
    });
  }
  for (std::thread& worker : workers) worker.join();
  CHECK(totals == std::vector<double>(4, 180300));
}

TEST_CASE("a number is not rounded to a half before it is used") {
  for (const char* name : {"reference", "plain"}) {
    const Tensor x = tensor({0x1p-10, 0.0}, DType::f16, open(name));
    CHECK_VALUES(x * 2, 0x1p-9, 0);
    CHECK_VALUES(x * 131072, 128, 0);
    Recorder recorder;
    const Tensor scaled = recorder.input("x", {2}, DType::f16) * 131072;
    CHECK(scaled.dtype() == DType::f16);
    CHECK(recorder.prepare({scaled}, {x.device()}).run({x})[0].dtype() == DType::f16);
    CHECK_FAILS(mul_into(cast(x, DType::f32), x, 131072), "must be f16[2]");
    div_into(x, x, 0x1p-25);
    CHECK_VALUES(x, 32768, 0);
    CHECK_VALUES(tensor({255}, DType::bf16, x.device()) / 257, 0.9921875);
    CHECK_VALUES(call("cast", {0.1, DType::f64}, x.device()), 0.1);
  }
}
