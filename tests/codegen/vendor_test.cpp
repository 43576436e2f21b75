// A vendor's operators, from their schema through the typed calls to the kernel.
#include <doctest/doctest.h>

#include <acme/generated/operators.hpp>
#include <opdock/runtime.hpp>

extern "C" od_status* echo_from_c(od_tensor* x, od_tensor* mask, od_tensor** text,
                                  od_tensor** results);

namespace {

using opdock::DType;
using opdock::Tensor;

opdock::Device open(const char* name) {
  opdock::add_plugin_folder(ACME_FOLDER);
  return opdock::Device(name);
}

Tensor blank(DType dtype) { return opdock::empty({2, 3}, dtype, open("echoing")); }

std::string text_of(const Tensor& tensor) {
  const std::vector<uint8_t> letters = tensor.values<uint8_t>();
  return {letters.begin(), letters.end()};
}

// After the second bar stand the later arguments as an old host leaves them.
constexpr const char* defaults =
    "2 2 0 1 -9223372036854775808 1e-05 i16 \"é\\?\?/ 0; 1;0.5; 1 0;1; 1"
    " | 0 7;8;  later 1 | 0 7;8;  later 1";
constexpr const char* given =
    "2 1 1 0 5 0.25 f64 word 1;2; 2.5; 0 1; 0 | 1 1; 2.5; now 0 | 0 7;8;  later 1";

}  // namespace

TEST_CASE("the defaults of a C++ call are those of the schema") {
  const Tensor x = blank(DType::f32);
  const auto [text, results] = acme::echo(x, {x, x});
  CHECK(text_of(text) == defaults);
  CHECK(results.dtype() == DType::i16);
  CHECK(text_of(opdock::Operator("acme::echo")({x, std::vector{x, x}})[0]) == defaults);
}

TEST_CASE("every type of argument reaches the kernel from C++") {
  const Tensor x = blank(DType::f32);
  const auto results =
      acme::echo(x, {x}, blank(DType::boolean), false, 5, 0.25, DType::f64, "word", {1, 2}, {2.5},
                 0, {1}, acme::EchoStd::low, x, {1}, {2.5}, "now", acme::EchoOp::off);
  CHECK(text_of(results[0]) == given);
}

TEST_CASE("every type of argument reaches the kernel from C") {
  od_tensor* text = nullptr;
  od_tensor* results = nullptr;
  opdock::check(echo_from_c(blank(DType::f32).raw(), blank(DType::boolean).raw(), &text, &results));
  CHECK(text_of(Tensor::adopt(text)) == given);
  CHECK(Tensor::adopt(results).dtype() == DType::f64);
}

TEST_CASE("a vendor's composite runs on another backend") {
  const Tensor x = opdock::tensor({1.F, 2.F}, open("reference"));
  acme::twice_into(x, acme::twice(x));
  CHECK(x.values<float>() == std::vector{4.F, 8.F});
}
