#include <doctest/doctest.h>

#include "agreement.hpp"
#include "coverage.hpp"
#include "support/checks.hpp"

namespace opdock::test {
namespace {

const Cases copies{"copy"};
const Cases boxes{"concat", "pad"};
const Cases extensions{"extend"};
const Cases casts{"cast"};
const Cases iotas{"iota"};
const Cases gathers{"gather", "take"};
const Cases scatters{"scatter"};

TEST_CASE("copy goes between any two layouts") {
  copies.for_each([](const std::string& op, DType dtype) {
    for (const Layout from : input_layouts) {
      for (const Layout to : output_layouts) {
        check_agreement(op, {Array::random(dtype, {2, 19, 35}, from, {-100, 100})}, {.output = to});
      }
    }
    for (int64_t length = 0; length <= 130; ++length) {
      for (const Layout from : {Layout::padded_rows, Layout::broadcast_columns}) {
        check_agreement(op, {Array::random(dtype, {2, length}, from)},
                        {.output = Layout::padded_rows});
      }
    }
    check_agreement(op, {Array::special_values(dtype)});
    check_agreement(op, {Array::random(dtype, {})});
    check_agreement(op, {Array::random(dtype, {331, 301}, Layout::transposed, {-100, 100})});
    check_agreement(op, {Array::random(dtype, {100003})});
    check_agreement(op, {Array::random(dtype, {2, 3, 5, 7})}, {.output = Layout::channels_last});
    check_agreement(op, {Array::random(dtype, {19, 2048}).viewed({70, 19}, {1, 2048})});
  });
}

TEST_CASE("copy takes pixels apart, and walks many tiny planes") {
  copies.for_each([](const std::string& op, DType dtype) {
    const Array x = Array::random(dtype, {1000}, Layout::dense, {-100, 100});
    for (const int64_t planes : {2, 3})
      check_agreement(op, {x.viewed({planes, 131}, {1, planes})}, {.output = Layout::padded_rows});
    check_agreement(op, {x.viewed({3, 70, 2, 3}, {300, 4, 0, 1})});
    check_agreement(op, {x.viewed({9, 400, 3, 7}, {1, 2, 5, 9})});
  });
}

TEST_CASE("extend repeats any layout, to widths beyond its own") {
  extensions.for_each([](const std::string& op, DType dtype) {
    for (const char* mode : {"reflect", "edge", "wrap"}) {
      for (const Layout layout : input_layouts) {
        check_agreement(op,
                        {Array::random(dtype, {2, 1, 3, 19}, layout, {-100, 100}),
                         Value(Shape{3, 1, 7, 40, 0, 1, 2, 5}), Value(mode)},
                        random_manner());
      }
      check_agreement(op, {Array::random(dtype, {2, 150, 230}, Layout::dense, {-100, 100}),
                           Value(Shape{0, 30, 2, 0, 2, 1}), Value(mode)});
    }
  });
}

TEST_CASE("concat and pad fill their boxes from any layout") {
  boxes.for_each([](const std::string& op, DType dtype) {
    for (const Layout layout : input_layouts) {
      const Array x = Array::random(dtype, {2, 3, 19}, layout);
      const auto joined = [&](Device device) {
        return bytes_of(call(op, {std::vector{x.on(device), x.on(device)}, 1}));
      };
      if (op == "concat") {
        CHECK(joined(cpu()) == joined(reference()));
      } else {
        check_agreement(op, {x, Value(Shape{1, 0, 2, 0, 1, 3}), Value(true)}, random_manner());
      }
    }
  });
}

TEST_CASE("cast converts between any two dtypes") {
  casts.for_each([](const std::string& op, DType from) {
    for (const NamedDType& to : all_dtypes) {
      const Value target(to.dtype);
      check_agreement(op, {Array::special_values(from), target});
      check_agreement(op,
                      {Array::sprinkled(from, {3, 5, 77}, random_choice(input_layouts), 3), target},
                      random_manner());
      if (is_half(from)) check_agreement(op, {Array::every_half(from), target});
    }
    for (int64_t length = 0; length <= 130; ++length) {
      check_agreement(op, {Array::random(from, {length}), Value(DType::f32)},
                      {.output = Layout::dense});
      check_agreement(op, {Array::random(DType::f32, {length}), Value(from)},
                      {.output = Layout::dense});
    }
  });
}

TEST_CASE("f32 rounds to the nearest half, on each tie and on either side of it") {
  for (const DType half : {DType::f16, DType::bf16}) {
    const Array halves = Array::every_half(half);
    const std::vector<size_t> places = halves.places();
    std::vector<double> values;
    for (size_t i = 1; i < places.size(); ++i) {
      const double tie = (value_at(&halves.bytes[places[i - 1]], half) +
                          value_at(&halves.bytes[places[i]], half)) /
                         2;
      values.insert(values.end(), {tie * (1 - 0x1p-23), tie, tie * (1 + 0x1p-23)});
    }
    values.insert(values.end(), {65519.996, 65520, 0x1.fefffep127, 0x1.ffp127});
    check_agreement("cast", {Array::of(DType::f32, {std::ssize(values)}, values), Value(half)});
  }
}

TEST_CASE("iota counts") {
  iotas.for_each([](const std::string& op, DType dtype) {
    for (int64_t count = 0; count <= 130; ++count) {
      check_agreement(op, {Value(count), Value(dtype)}, random_manner());
    }
    check_agreement(op, {Value(100003), Value(dtype)});
  });
}

void check_picking(const std::string& op, DType dtype, const Shape& shape, const Shape& index_shape,
                   int64_t axis) {
  const auto extent = static_cast<double>(shape[axis]);
  check_agreement(
      op,
      {Array::random(dtype, shape, random_choice(input_layouts), {-100, 100}),
       Array::random(DType::i64, index_shape, random_choice(input_layouts), {-extent, extent - 1}),
       Value(axis)},
      random_manner());
}

TEST_CASE("gather and take pick along any axis") {
  gathers.for_each([](const std::string& op, DType dtype) {
    for (int64_t length = 0; length <= 130; ++length) {
      const int64_t axis = length % 3;
      Shape indices{3, 4, length};
      if (op == "take") indices.resize(length / 3 % 3);
      check_picking(op, dtype, {3, 5, length + 1}, indices, axis);
    }
    check_picking(op, dtype, {50, 384}, op == "take" ? Shape{2, 150} : Shape{300, 384}, 0);
    for (int64_t width = 1; op == "take" && width <= 66; ++width)
      check_agreement(op, {Array::random(dtype, {9, width}, Layout::dense, {-100, 100}),
                           Array::random(DType::i64, {20}, Layout::dense, {-9, 8}), Value(0)});
    check_picking(op, dtype, {4, 3}, op == "take" ? Shape{0} : Shape{0, 3}, 0);
  });
}

TEST_CASE("scatter applies repeated indices in order, across tiles") {
  scatters.for_each([](const std::string& op, DType dtype) {
    for (const char* reduction : {"replace", "add", "mul", "max", "min"}) {
      const Shape shape{70, 67};
      check_agreement(op,
                      {Array::random(dtype, shape, random_choice(input_layouts)),
                       Array::random(DType::i64, shape, random_choice(input_layouts), {-9, 9}),
                       Array::random(dtype, shape, random_choice(input_layouts)),
                       Value(random_integer(0, 1)), Value(reduction)},
                      random_manner());
    }
  });
}

TEST_CASE("an index out of range is an error, on any thread") {
  const Tensor x = Array::random(DType::f32, {5}).on(cpu());
  for (const char* op : {"gather", "take"}) {
    for (const int64_t bad : {int64_t{5}, int64_t{-6}, INT64_MIN, INT64_MAX}) {
      std::vector<int64_t> indices(100003);
      indices.back() = bad;
      CHECK_FAILS(call(op, {x, tensor(indices, cpu())}), std::to_string(bad) + " is out of range",
                  OD_OUT_OF_RANGE);
    }
  }
}

}  // namespace
}  // namespace opdock::test
