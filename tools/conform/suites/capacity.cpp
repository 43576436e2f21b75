// The device suite's cases that take much of a device, or all the plugin's devices. They run alone.
// Their answers follow from formulas, so they need no reference.
#include <cstring>

#include "conform/suites/device.hpp"
#include "conform/suites/suites.hpp"

namespace opdock::conform {
namespace {

constexpr uint64_t mebibyte = 1 << 20;

/// Addresses that wrap, or allocations that overlap, show only once the device is nearly full.
void nearly_full(const Subject& subject, CaseRun& run) {
  constexpr uint64_t most = 320 * mebibyte;
  const Driver driver(subject);
  const od_device_info& info = driver.info();
  const uint64_t room =
      info.total_memory != 0 ? std::min(info.total_memory / 16 * 15, most) : most / 2;
  // Few copies of this size end at a power of two.
  const uint64_t piece = std::min(5 * mebibyte + 4104, room / 16);
  const Bytes bytes = noise(2 * piece, run.seed);
  for (const uint64_t count : {1, 7}) {
    const uint64_t size = std::min(room / count, info.max_allocation);
    std::vector<Memory> live;
    const Drained drained = drain_at_exit(driver);
    while (live.size() < count) live.push_back(driver.allocate(size));
    for (const bool is_reading : {false, true}) {
      for (size_t i = 0; i < live.size(); ++i) {
        for (uint64_t offset = 0; offset < size; offset += piece) {
          run.begin_trial(count);
          const std::byte* first = &bytes[scramble(i * size + offset) % piece];
          Bytes part(first, first + std::min(piece, size - offset));
          if (is_reading) {
            require_same(fmt::format("from offset {} on, allocation {} of {}, of {} bytes each,",
                                     offset, i + 1, count, size),
                         part, driver.read(live[i].get(), offset, part.size()));
          } else {
            driver.copy_in(live[i].get(), offset, std::move(part));
          }
        }
      }
    }
  }
}

/// A table of a language model's size: more elements than f32 can count, or 24 bits address.
class LargeTable {
 public:
  static constexpr int64_t rows = 50257;
  static constexpr int64_t columns = 336;
  static constexpr int64_t count = rows * columns;

  LargeTable(const Subject& subject, CaseRun& run) : device_(subject.device), run_(run) {
    const od_device_info& info = device_.info();
    if (info.max_allocation < 4 * count ||
        (info.total_memory != 0 && info.total_memory < 13 * count))
      throw Skip("the device has no room for three tensors of 64 MiB");
    set_fallback(Fallback::allow);
    set_threads(0);
  }

  /// Each element is its own position.
  Tensor positions() const {
    return Operator("iota")({count, DType::i32}, {}, device_)[0].view({rows, columns},
                                                                      {columns, 1});
  }

  /// It also restarts the time limit.
  template <class T = int32_t, class Formula>
  void expect(std::string_view what, const Tensor& found, const Formula& formula) {
    const std::vector<T> values = found.values<T>();
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (values[i] == static_cast<T>(formula(i))) continue;
      fail("element {} of {} is {}, but should be {}; x is the {} by {} table of 0, 1, 2 and so on",
           i, what, values[i], static_cast<T>(formula(i)), rows, columns);
    }
    run_.begin_trial(++run_.result.trials);
  }

 private:
  Device device_;
  CaseRun& run_;
};

void large_lookups(const Subject& subject, CaseRun& run) {
  constexpr int64_t columns = LargeTable::columns;
  LargeTable table(subject, run);
  const Tensor x = table.positions();
  table.expect("iota", x, [](int64_t i) { return i; });
  std::vector<int64_t> rows(500);
  std::vector<int64_t> places(rows.size());
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    rows[i] = LargeTable::rows - 1 - i * i / 5;
    places[i] = LargeTable::count - 1 - i * i * i / 8;
  }
  table.expect("take(x, rows)", call("take", {x, tensor(rows, subject.device)}),
               [&](int64_t i) { return rows[i / columns] * columns + i % columns; });
  const Tensor flat = x.view({LargeTable::count}, {1});
  table.expect("gather(x as one row, places)",
               call("gather", {flat, tensor(places, subject.device)}),
               [&](int64_t i) { return places[i]; });
  const Tensor floats = call("cast", {x, DType::f32});
  table.expect<float>("cast(x, f32)", floats, [](int64_t i) { return i; });
  const std::vector<int64_t> last{LargeTable::count - 1};
  const Tensor changed = call(
      "scatter", {flat, tensor(last, subject.device), full({1}, 7, DType::i32, subject.device)});
  table.expect("scatter(x as one row, the last place, 7)", changed,
               [&](int64_t i) { return i == last[0] ? 7 : i; });
}

void large_arithmetic(const Subject& subject, CaseRun& run) {
  constexpr int64_t rows = LargeTable::rows;
  constexpr int64_t columns = LargeTable::columns;
  constexpr int64_t count = LargeTable::count;
  using Axes = std::vector<int64_t>;
  LargeTable table(subject, run);
  const Tensor x = table.positions();
  table.expect("x + x", call("add", {x, x}), [](int64_t i) { return 2 * i; });
  table.expect("a copy of x, transposed", call("copy", {call("transpose", {x})}),
               [](int64_t i) { return i % rows * columns + i / rows; });
  const Tensor corners = x.view({4, 2}, {1, count - 4});
  table.expect("twice the first and the last four of x",
               call("add", {call("copy", {corners}), corners}),
               [](int64_t i) { return 2 * (i / 2 + i % 2 * (count - 4)); });
  table.expect("max(x)", call("max", {x}), [](int64_t /*i*/) { return count - 1; });
  {
    const Tensor odd = call("cast", {call("bitwise_and", {x, 1}), DType::f32});
    table.expect<float>("the sum of x & 1 in f32", call("sum", {odd}),
                        [](int64_t /*i*/) { return count / 2; });
    table.expect<float>("the sums of the columns of x & 1 in f32", call("sum", {odd, Axes{0}}),
                        [](int64_t i) { return i % 2 * rows; });
  }
  const Tensor floats = call("cast", {x, DType::f32});
  table.expect<float>("x * 0.5 in f32", call("mul", {floats, 0.5}),
                      [](int64_t i) { return static_cast<float>(i) / 2; });
}

/// Two devices multiply square matrices at once, for up to `most_steps` steps each.
void multiply_side_by_side(const Subject& subject, CaseRun& run, int64_t side, int64_t most_steps) {
  const std::array devices{subject.device, subject.siblings.front()};
  constexpr std::array stride{1, 3};
  std::array<Tensor, 2> x;
  std::array<Tensor, 2> shift;
  std::array<std::vector<float>, 2> start;
  for (size_t i = 0; i < 2; ++i) {
    std::vector<float> permutation(side * side);
    for (int64_t row = 0; row < side; ++row) permutation[row * side + (row + stride[i]) % side] = 1;
    shift[i] = tensor(permutation, {side, side}, DType::f32, devices[i]);
    for (int64_t k = 0; k < side * side; ++k)
      start[i].push_back(static_cast<float>(scramble(run.seed + 2 * k + i) % 8));
    x[i] = tensor(start[i], {side, side}, DType::f32, devices[i]);
  }
  // Each step moves the columns on, by a stride that is the device's own.
  int64_t steps = 0;
  for (const Deadline deadline(2); steps < most_steps && !deadline.has_passed(); ++steps) {
    // Nothing here comes from the host, since an upload might wait for its device.
    for (size_t i = 0; i < 2; ++i) {
      const Tensor moved = call("matmul", {x[i], shift[i]});
      x[i] = call("sub", {call("add", {moved, moved}), moved});
    }
  }
  for (size_t i = 0; i < 2; ++i) {
    for (auto row = start[i].begin(); row != start[i].end(); row += side)
      std::rotate(row, row + side - steps * stride[i], row + side);
    require(x[i].to(devices[1 - i]).values<float>() == start[i],
            "{} gave a wrong result while {} worked too", devices[i].name(), devices[1 - i].name());
  }
}

/// What one device keeps in a global variable is spoilt by the next. Only large calls use some of
/// those, such as a buffer for packed panels.
void siblings(const Subject& subject, CaseRun& run) {
  set_fallback(Fallback::allow);
  multiply_side_by_side(subject, run, 128, 32);
  multiply_side_by_side(subject, run, 530, 6);
}

}  // namespace

void add_capacity_cases(const Subject& subject, Cases& cases) {
  add_device_cases(subject,
                   {{"nearly-full", nearly_full, true},
                    {"large-lookups", large_lookups, true},
                    {"large-arithmetic", large_arithmetic, true}},
                   cases);
  if (!subject.siblings.empty()) add_device_cases(subject, {{"siblings", siblings, true}}, cases);
}

}  // namespace opdock::conform
