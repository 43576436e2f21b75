// A device with only the primitives must keep every operator, and agree with the reference.
#include <cmath>
#include <map>

#include "entries/example_call.hpp"
#include "mocks/mock_devices.hpp"
#include "support/difference.hpp"
#include "support/schema_entry.hpp"

namespace opdock::test {
namespace {

using Arguments = std::vector<Argument>;

std::vector<Arguments> elementwise_cases(const std::string& op, DType dtype) {
  Arguments ordinary;
  Arguments special;
  for (const TensorArgument& tensor : tensors_of(op)) {
    const DType own = tensor.dtype.value_or(dtype);
    ordinary.emplace_back(Array::random(own, {3, 5}, random_choice(input_layouts), tensor.domain));
    special.emplace_back(Array::sprinkled(own, {7, 40}, Layout::dense, 1));
  }
  std::vector<Arguments> cases{ordinary, special};
  if (op == "gelu") cases.push_back({special[0], Value("tanh")});
  return cases;
}

std::vector<Arguments> cases_of(const std::string& op, DType dtype) {
  if (schema_of(op).has_functor) return elementwise_cases(op, dtype);
  const auto any = [&](const Shape& shape) {
    return Array::random(dtype, shape, random_choice(input_layouts));
  };
  const auto wild = [&](const Shape& shape) {
    return Array::sprinkled(dtype, shape, Layout::dense, 6);
  };
  const auto ints = [](const Shape& values) { return Value(values); };
  const Array indices = Array::of(DType::i64, {2, 2}, {2, -1, 0, -3});
  const Value none;
  // An image padded by this much would not fit any memory.
  constexpr int64_t vast = 1 << 24;
  const double huge = dtype == DType::f64                       ? 0x1p700
                      : dtype == DType::f16 || !is_float(dtype) ? 64
                                                                : 0x1p90;
  const std::map<std::string, std::vector<Arguments>> cases{
      {"sum", {{any({3, 4, 5}), ints({0, 2})}, {any({2, 0})}}},
      {"mean", {{any({3, 4, 5}), ints({0, 2})}, {any({2, 0})}, {any({})}}},
      {"max", {{wild({9, 4}), ints({1})}}},
      {"min", {{wild({9, 4}), ints({1})}, {any({3, 4})}}},
      {"argmax", {{wild({9, 4})}, {any({5, 3, 2}), Value(1), Value(true)}}},
      {"matmul", {{any({2, 3, 4}), any({4})}}},
      {"gemm",
       {{any({2, 3, 4}), any({4, 5}), any({5}), Value(0.5), Value(-2.0)},
        {any({3, 0}), any({0, 2}), wild({3, 2}), none, Value(0)}}},
      {"conv",
       {{any({2, 4, 7, 6}), any({6, 2, 3, 2}), any({6}), ints({2, 1}), ints({1, 0, 2, 1}),
         ints({1, 2}), Value(2)},
        {any({1, 2, 9}), any({3, 2, 4}), none, ints({3})},
        {any({1, 1, 3, 4, 3}), any({2, 1, 2, 2, 3}), none, none, ints({1, 1, 1, 0, 0, 0})},
        {any({1, 2, 3, 3}), any({2, 2, 1, 1}), none, ints({vast, vast}),
         ints({vast, vast, vast, vast})},
        {any({1, 0, 4}), any({3, 0, 2}), any({3})}}},
      {"conv_transpose",
       {{any({1, 2, 3, 3}), any({2, 3, 2, 2}), none, ints({vast, vast}),
         ints({vast, vast, vast, vast})}}},
      {"conv_weight_gradient",
       {{any({2, 4, 7, 6}), any({2, 6, 3, 3}), ints({5, 3}), ints({2, 1}), ints({1, 0, 2, 1}),
         ints({1, 2}), Value(2)},
        {any({1, 2, 3, 3}), any({1, 2, 3, 3}), ints({1, 1}), ints({vast, vast}),
         ints({vast, vast, vast, vast})},
        {any({0, 2, 4}), any({0, 3, 3}), ints({2})}}},
      {"avg_pool",
       {{any({1, 2, 3, 3}), ints({2, 2}), ints({vast, vast}), ints({vast, vast, vast, vast}), none,
         none, Value(true)},
        {any({1, 2, 150}), ints({70}), none, ints({9, 9})},
        {any({1, 2, 20, 5}), ints({9, 2}), ints({6, 1}), ints({10, 1, 2, 0}), none, Value(true),
         Value(true)}}},
      {"max_pool",
       {{wild({2, 2, 7, 6}), ints({3, 2}), ints({2, 2}), ints({1, 1, 1, 0}), none, Value(true)},
        {any({1, 2, 9}), ints({2}), none, none, ints({3})},
        {any({1, 2, 3, 3}), ints({2, 2}), ints({vast, vast}), ints({vast, vast, vast, vast}),
         ints({vast, vast})},
        {any({1, 2, 3}), ints({1})}}},
      {"softmax",
       {{any({4, 9}), Value(0)},
        {Array::of(dtype, {4, 2}, {0.3, -600, 0.3, -80, 700.3, 20.1, -0.3, -700})},
        {Array::of(dtype, {7, 2},
                   {NAN, 1, INFINITY, 1, -INFINITY, 1, -INFINITY, -INFINITY, 1000, 992, -1000, -992,
                    256, 1})}}},
      {"layer_norm",
       {{any({2, 3, 8}), any({3, 8}), any({8}), Value(1)},
        {Array::of(dtype, {4}, {99, 101, 99, 101})},
        {Array::of(dtype, {2, 2}, {huge, 3 * huge, huge, huge})}}},
      {"rms_norm", {{Array::of(dtype, {2}, {huge, -3 * huge})}}},
      // In f32, bf16 or f64, some of these factors overflow or underflow if they are regrouped.
      {"prod",
       {{Array::of(dtype, {4}, {huge, 1 / huge, huge, 1 / huge})},
        {Array::of(dtype, {5}, {0, huge, huge, huge, huge})}}},
      {"cumprod",
       {{Array::of(dtype, {3}, {1 / huge, huge, huge})},
        {Array::of(dtype, {4}, {1 / huge, 1 / huge, huge, 3}), Value(0), Value(true),
         Value(true)}}},
      {"copy", {{any({3, 4})}}},
      {"cast", {{wild({5, 4}), Value(DType::i16)}}},
      {"iota", {{Value(300), Value(dtype)}}},
      {"gather", {{any({3, 3}), indices, Value(1)}}},
      {"take", {{any({2, 3, 4}), indices, Value(1)}, {any({3}), Value(-1)}}},
      {"pad", {{any({2, 3}), ints({1, 0, 2, 1}), any({1})}, {any({0}), ints({1, 1})}}},
  };
  return cases.contains(op) ? cases.at(op) : std::vector<Arguments>();
}

}  // namespace

TEST_CASE("every operator and dtype stays on a device that has only the primitives") {
  const Device plain = open("plain");
  std::map<schema::Kind, int> counts;
  for (const Operator& op : operators()) {
    const schema::Operator& entry = schema_of(op.name());
    ++counts[entry.kind];
    if (entry.kind == schema::Kind::standalone) continue;
    for (const DType dtype : entry.dtypes) {
      const Explanation routes = op.explain(tools::example_call(entry, dtype, plain), {}, plain);
      CHECK_MESSAGE(routes[0].route != OD_ROUTE_HOST, routes.text());
    }
  }
  CHECK(counts[schema::Kind::primitive] <= 30);
  CHECK(counts[schema::Kind::standalone] <= 8);
}

// The conformance kit draws calls of every operator. These are chosen for their corners.
TEST_CASE("results on a device that has only the primitives agree with the reference") {
  const Device plain = open("plain");
  for (const Operator& op : operators()) {
    for (const DType dtype : schema_of(op.name()).dtypes) {
      for (const Arguments& args : cases_of(op.name(), dtype)) {
        const Tensor expected = call(op.name(), values_on(reference(), args), reference());
        const std::string difference = first_difference(
            op.name(), args, expected, call(op.name(), values_on(plain, args), plain));
        CHECK_MESSAGE(difference.empty(), op.name(), " of ", std::string(name_of(dtype)), ": ",
                      difference);
      }
    }
  }
}

TEST_CASE("concat of gapped, empty and promoted parts agrees with the reference") {
  for (const auto& [dtype, name] : all_dtypes) {
    const std::array parts{Array::random(dtype, {2, 3}, Layout::gapped),
                           Array::random(dtype, {2, 0}), Array::random(DType::boolean, {2, 1})};
    const auto joined = [&](Device device) {
      return bytes_of(
          call("concat",
               {std::vector{parts[0].on(device), parts[1].on(device), parts[2].on(device)}, 1}));
    };
    CHECK(joined(open("plain")) == joined(reference()));
  }
}

}  // namespace opdock::test
