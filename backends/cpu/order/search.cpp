// unique. The sizes of its results are known only as it runs, so nothing is prepared.
#include "kernels/search.hpp"

#include <cstring>

#include "layout/lanes.hpp"
#include "order/keys.hpp"
#include "order/radix_sort.hpp"

namespace opdock::cpu {
namespace {

/// The slices that are equal, as a run of the sorted order.
struct Group {
  int64_t start;
  int64_t count;
};

/// Sorts `order`, the indices of the slices, and cuts it into groups.
std::vector<Group> group_slices(sdk::Operand x, const Lanes& lanes, std::vector<int64_t>& order) {
  const ReadKey read_key = find_read_key(x.dtype());
  const int64_t width = lanes.starts.size();
  const int64_t count = lanes.along.extent;
  std::vector<uint64_t> keys(static_cast<size_t>(width * count));
  for (int64_t j = 0; j < width && count != 0; ++j) {
    const std::byte* lane = x.data() + lanes.starts.at(j)[0];
    for (int64_t i = 0; i < count; ++i)
      keys[i * width + j] = read_key(lane + i * lanes.along.strides[0]);
  }
  const auto precedes = [&](int64_t a, int64_t b) {
    const auto start = [&](int64_t slice) { return keys.begin() + slice * width; };
    return std::lexicographical_compare(start(a), start(a + 1), start(b), start(b + 1));
  };
  if (width == 1) {
    radix_sort(std::span(order), std::vector<int64_t>(order.size()).data(),
               [&](int64_t slice) { return keys[slice]; });
  } else {
    std::stable_sort(order.begin(), order.end(), precedes);
  }
  std::vector<Group> groups;
  for (int64_t i = 0; i < count; ++i) {
    if (i == 0 || precedes(order[i - 1], order[i])) groups.push_back({i, 0});
    ++groups.back().count;
  }
  return groups;
}

void copy_slices(sdk::Operand x, const int64_t* indices, int64_t axis, sdk::Operand out) {
  if (out.element_count() == 0) return;
  const Lanes lanes({out, x}, axis);
  for (int64_t j = 0; j < lanes.starts.size(); ++j) {
    const Offsets start = lanes.starts.at(j);
    for (int64_t i = 0; i < lanes.along.extent; ++i) {
      std::memcpy(out.data() + start[0] + i * lanes.along.strides[0],
                  x.data() + start[1] + indices[i] * lanes.along.strides[1], size_of(x.dtype()));
    }
  }
}

}  // namespace

void kernels::unique(const sdk::UniqueArgs& args) {
  const sdk::Operand x = args.x();
  std::vector<int64_t> order(static_cast<size_t>(x.extent(args.axis())));
  std::iota(order.begin(), order.end(), 0);
  std::vector<Group> groups = group_slices(x, Lanes({x}, args.axis()), order);
  if (!args.sorted())
    std::ranges::sort(groups, {}, [&](const Group& group) { return order[group.start]; });

  const int64_t count = std::ssize(groups);
  auto* const firsts = args.allocate_output(1, {count}).data<int64_t>();
  auto* const counts = args.allocate_output(3, {count}).data<int64_t>();
  const sdk::Operand inverse = args.output(2);
  for (int64_t i = 0; i < count; ++i) {
    firsts[i] = order[groups[i].start];
    counts[i] = groups[i].count;
    for (const int64_t slice : std::span(order).subspan(groups[i].start, groups[i].count))
      inverse.data<int64_t>()[slice * inverse.stride(0)] = i;
  }
  std::vector<int64_t> shape = x.shape().to_vector();
  shape[args.axis()] = count;
  copy_slices(x, firsts, args.axis(), args.allocate_output(0, shape));
}

}  // namespace opdock::cpu
