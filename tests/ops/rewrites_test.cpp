// What holds for all rewrites, and those that only take calls away.
#include "mocks/mock_devices.hpp"
#include "ops/rewriting.hpp"
#include "support/scoped_variable.hpp"

using namespace opdock;
using test::Scene;

TEST_CASE("calls that change nothing are dropped, unless they are outputs") {
  Scene s;
  const Tensor x = s.input({2, 3});
  const Tensor same = concat({expand(cast(reshape(reshape(x, {6}), {2, 3}), DType::f32), {2, 3})});
  CHECK(s.rewritten({exp(1 * same / 1)}) == "exp");
  CHECK(s.rewritten({same, exp(same)}) == "concat exp");
  CHECK(s.rewritten({exp(reshape(reshape(x, {6}), {3, 2}))}) == "reshape exp");
  CHECK(s.rewritten({exp(1 / x)}) == "div exp");
  CHECK(s.rewritten({exp(x * full({1, 1, 1}, 1, DType::f32, test::open("reference")))}) ==
        "mul exp");
  CHECK(s.rewritten({-(s.input({3}, DType::i32) * 1.0)}) == "mul neg");
}

TEST_CASE("a call is not repeated with the same arguments") {
  Scene s;
  const Tensor x = s.input({3, 3});
  const auto two = [](DType dtype) { return full({1}, 2, dtype, test::open("reference")); };
  CHECK(s.rewritten({exp(x * two(DType::f32)) - exp(x * two(DType::f32))}) == "mul exp sub");
  CHECK(s.rewritten({concat({x, -x}) + concat({x, -x})}) == "neg concat add");
  CHECK(s.rewritten({-x, -x}) == "neg neg");
  CHECK(s.rewritten({sort(-x)[0] + sort(-x)[1]}) == "neg sort sort add");

  CHECK(s.rewritten({x * two(DType::f32) + x * two(DType::f64)}) == "mul mul add");
  CHECK(s.rewritten({1 / (x * 0.0) + 1 / (x * -0.0)}) == "mul div mul div add");
  CHECK(s.rewritten({sum(x, {0}) + sum(x, {1})}) == "sum sum add");
  const Tensor n = s.input({3}, DType::i64);
  constexpr int64_t large = int64_t{1} << 60;
  CHECK(s.rewritten({(n + large) - (n + (large + 1))}) == "add add sub");
  const Tensor halved = n * 2.0;
  CHECK(s.rewritten({n * 2 + halved}) == "mul mul add");
}

TEST_CASE(
    "a flag or the environment turns rewrites off, and a fused call has its product's label") {
  Scene s;
  s.recorder.label("product");
  const Tensor product = matmul(s.input({2, 2}), s.input({2, 2}));
  s.recorder.label("activation");
  const Tensor y = relu(product);
  const Device device = test::open("reference");
  const Plan fused = s.recorder.prepare({y}, {device});
  REQUIRE(fused.info().call_count == 1);
  CHECK(std::string(fused.explain()[0].label) == "product");
  CHECK(s.recorder.prepare({y}, {.device = device, .rewrites = false}).info().call_count == 2);
  const test::ScopedVariable off("OPDOCK_REWRITES", "off");
  CHECK(s.recorder.prepare({y}, {device}).info().call_count == 2);
}

TEST_CASE("a long chain is rewritten without recursion") {
  Scene s;
  const Tensor x = s.input({1});
  Tensor first = x;
  Tensor second = x;
  constexpr uint32_t length = 20000;
  for (uint32_t i = 0; i < length; ++i) {
    first = first + x;
    second = second + x;
  }
  CHECK(s.recorder.prepare({first * second}, {test::open("reference")}).info().call_count ==
        length + 1);
}
