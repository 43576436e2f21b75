#include <opdock/opdock.hpp>

#include "mocks/mock_devices.hpp"

using namespace opdock;
using test::open;

namespace {

std::string reasons(const Explanation& explanation) { return explanation[0].reasons; }

}  // namespace

TEST_CASE("each route is taken when the earlier ones cannot be, and says why") {
  const Tensor x = tensor({1.F, -2.F, 3.F, -4.F}, {2, 2}, open("plain"));
  CHECK(explain("add", {x, x})[0].route == OD_ROUTE_KERNEL);
  CHECK(explain("transpose", {x})[0].route == OD_ROUTE_NONE);

  const Explanation copied = explain("add", {x, transpose(x)});
  CHECK(copied[0].route == OD_ROUTE_ADAPTED);
  CHECK(reasons(copied) == "kernel: it takes only row-major operands");
  CHECK(copied[0].bytes_moved == 16);
  CHECK_VALUES(x + transpose(x), 2, 1, 1, -8);

  const Tensor narrow = tensor({127, -128}, DType::i8, x.device());
  CHECK(reasons(explain("add", {narrow, narrow})) == "kernel: it does not take i8");
  CHECK((narrow + narrow).values<int8_t>() == std::vector<int8_t>{-2, 0});

  const Explanation decomposed = explain("relu", {x});
  CHECK(decomposed[0].route == OD_ROUTE_DECOMPOSITION);
  CHECK(std::string(decomposed[1].operator_name) == "maximum");
  CHECK(decomposed[1].depth == 1);

  const Explanation hosted = explain("relu", {x.to(open("bare"))});
  CHECK(hosted[0].route == OD_ROUTE_HOST);
  CHECK(hosted[0].device == open("bare").host().name());
  CHECK(hosted[0].bytes_moved == 32);
  CHECK(reasons(hosted).find("decomposition: maximum of f32 has no route on bare") !=
        std::string::npos);
}

TEST_CASE("the fallback policy refuses, warns once, or stays silent") {
  const Tensor x = tensor({4.F}, open("bare"));
  CHECK_FAILS(sqrt(x), "sqrt(f32[1] -> f32[1]) cannot run on bare", OD_UNSUPPORTED);
  {
    const test::Log log(Fallback::allow);
    CHECK_VALUES(sqrt(x), 2);
    CHECK(log.count("") == 0);
  }
  {
    const test::Log log(Fallback::warn);
    CHECK_VALUES(sqrt(x), 2);
    CHECK_VALUES(sqrt(expand(x, {2})), 2, 2);
    CHECK(log.count("sqrt") == 1);
  }
  CHECK_FAILS(sqrt(x), "policy is 'error'", OD_UNSUPPORTED);
}

TEST_CASE("a kernel gets the layouts that it asks for, and is prepared once for a signature") {
  const test::Log log(Fallback::error);
  const Tensor rows = reshape(iota(6, DType::f32, open("acme")), {2, 3});
  const Tensor result = call("acme::weigh", {rows, rows});
  CHECK(result.strides() == Ints{1, 2});
  CHECK_VALUES(result, 0, 1, 4, 9, 16, 25);
  CHECK(reasons(explain("acme::weigh", {rows, rows})) == "kernel: it wants columns");
  CHECK(explain("acme::weigh", {result, result})[0].route == OD_ROUTE_KERNEL);
  CHECK(log.count("prepare") == 2);

  const Tensor given = zeros({2, 3}, DType::f32, rows.device());
  Operator("acme::weigh")({rows, result}, {given});
  CHECK_VALUES(given, 0, 1, 8, 27, 64, 125);
  CHECK(explain("acme::weigh", {select(rows, 0, 0), 2})[0].route == OD_ROUTE_DECOMPOSITION);
}

TEST_CASE("a kernel serves only the calls that use no newer argument or choice") {
  const Tensor x = full({2, 2}, 3, DType::f32, open("acme"));
  CHECK(explain("acme::weigh", {x, x, "kept", 0.0})[0].route == OD_ROUTE_ADAPTED);
  CHECK(reasons(explain("acme::weigh", {x, x, "kept", 1.0}))
            .starts_with("kernel: it is older than the argument 'shift'"));
  CHECK_VALUES(call("acme::weigh", {x, x, "kept", 1.0}), 10, 10, 10, 10);
  CHECK_VALUES(call("acme::weigh", {x, x, "flipped"}), -9, -9, -9, -9);
}

TEST_CASE("a plugin's operator runs on other devices too") {
  const test::Log allow_the_host;
  for (const char* name : {"acme", "reference", "plain", "bare", "queued"}) {
    INFO(name);
    const Tensor x = tensor({1.F, -2.F, 3.F}, open(name));
    const std::vector<Tensor> parts = Operator("acme::halves")({x});
    CHECK_VALUES(parts[0], 1, 0, 3);
    CHECK_VALUES(parts[1], 0, -2, 0);
    CHECK_VALUES(call("acme::positives", {x}), 1, 3);
    CHECK(call("acme::positives", {parts[1]}).shape() == Ints{0});
    CHECK(call("acme::positives", {x}).device() == x.device());
    CHECK_FAILS(Operator("acme::halves")({x}, {x, x}), "two outputs are the same tensor");
    CHECK_FAILS(Operator("acme::positives")({x}, {x}), "cannot write to a given one");
    CHECK_FAILS(call("acme::endless", {x}), "one calls itself", OD_INTERNAL);
  }
}
