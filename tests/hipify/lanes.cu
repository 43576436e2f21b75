// Checks the warp functions, groups and atomics against plain loops, on mock_hip at both widths.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <hip_compat/atomics.hpp>
#include <hip_compat/warp.hpp>

namespace cg = cooperative_groups;

#define CHECK(condition)                                                                          \
  if (!(condition)) {                                                                             \
    std::printf("line %d, width %d, lane %u: " #condition "\n", __LINE__, warpSize, __lane_id()); \
    std::fflush(stdout);                                                                          \
    std::_Exit(1);                                                                                \
  }

const auto all = ~decltype(__activemask()){};

int value_of(unsigned lane) { return static_cast<int>(lane * 2654435761U + 12345) >> 8; }

template <class Predicate>
std::vector<unsigned> lanes_where(Predicate holds) {
  std::vector<unsigned> lanes;
  for (int lane = 0; lane < warpSize; ++lane) {
    if (holds(lane)) lanes.push_back(lane);
  }
  return lanes;
}

void check_warp_functions(const std::vector<unsigned>& members, unsigned long long mask) {
  const int own = value_of(__lane_id());
  int sum = 0, least = INT_MAX, greatest = INT_MIN;
  unsigned low = UINT_MAX, high = 0, in_all = UINT_MAX, in_any = 0, in_odd = 0;
  unsigned long long matches = 0;
  for (const unsigned lane : members) {
    const int value = value_of(lane);
    const unsigned bits = value;
    sum += value, least = std::min(least, value), greatest = std::max(greatest, value);
    low = std::min(low, bits), high = std::max(high, bits);
    in_all &= bits | 5, in_any |= bits & bits >> 1 & bits >> 2, in_odd ^= bits;
    if (lane % 5 == __lane_id() % 5) matches |= 1ULL << lane;
  }
  const unsigned bits = own;
  CHECK(__reduce_add_sync(mask, own) == sum);
  CHECK(__reduce_min_sync(mask, own) == least);
  CHECK(__reduce_max_sync(mask, own) == greatest);
  CHECK(__reduce_add_sync(mask, bits) == static_cast<unsigned>(sum));
  CHECK(__reduce_min_sync(mask, bits) == low);
  CHECK(__reduce_max_sync(mask, bits) == high);
  CHECK(__reduce_and_sync(mask, bits | 5) == in_all);
  CHECK(__reduce_or_sync(mask, bits & bits >> 1 & bits >> 2) == in_any);
  CHECK(__reduce_xor_sync(mask, bits) == in_odd);
  // Doubles of small integers differ only in their upper word.
  CHECK(__match_any_sync(mask, 1.0 * (__lane_id() % 5)) == matches);
  int are_equal = 0;
  CHECK(__match_all_sync(mask, 7, &are_equal) == mask && are_equal);
  CHECK(__match_all_sync(mask, own, &are_equal) == 0 && !are_equal);
}

template <class Group>
void check_group(const Group& group, const std::vector<unsigned>& members) {
  const unsigned lane = __lane_id(), size = members.size();
  const unsigned rank = std::ranges::find(members, lane) - members.begin();
  CHECK(group.size() == size && group.thread_rank() == rank);
  const cg::thread_group& any_group = group;
  CHECK(any_group.size() == size && any_group.thread_rank() == rank);
  CHECK(group.shfl(0.5 * lane, size + 1) == 0.5 * members[1 % size]);
  CHECK(group.shfl_up(lane, 2) == members[rank >= 2 ? rank - 2 : rank]);
  CHECK(group.shfl_down(lane, 2) == members[rank + 2 < size ? rank + 2 : rank]);

  unsigned long long votes = 0, matches = 0, digits = 0;
  double sum = 0;
  for (unsigned i = 0; i < size; ++i) {
    votes |= (members[i] % 7 < 2 ? 1ULL : 0) << i;
    matches |= (members[i] % 5 == lane % 5 ? 1ULL : 0) << i;
    sum += value_of(members[i]);
    digits |= 1ULL << members[i];
  }
  CHECK(group.ballot(lane % 7 < 2) == votes);
  CHECK(group.any(lane == 9) == (digits >> 9 & 1));
  CHECK(group.all(lane != 9) != (digits >> 9 & 1));
  CHECK(group.match_any(lane % 5) == matches);
  CHECK(cg::reduce(group, 1.0 * value_of(lane), cg::plus<double>()) == sum);
  CHECK(cg::reduce(group, lane, cg::less<unsigned>()) == members.front());
  CHECK(cg::reduce(group, lane, cg::greater<unsigned>()) == members.back());
  CHECK(cg::reduce(group, 1ULL << lane, cg::bit_or<unsigned long long>()) == digits);
  CHECK(cg::reduce(group, lane, [](unsigned first, unsigned) { return first; }) == members.front());
}

template <unsigned width>
void check_tile(unsigned lane) {
  const cg::thread_block_tile<width> tile = cg::tiled_partition<width>(cg::this_thread_block());
  CHECK(tile.meta_group_rank() == (warpSize + lane) / width);
  CHECK(tile.meta_group_size() == 128 / width);
  CHECK(tile.shfl_xor(lane, 3) == (lane ^ 3));
  check_group(tile, lanes_where([=](unsigned other) { return other / width == lane / width; }));
}

void check_partitions(unsigned lane) {
  const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  const auto beside = [=](unsigned other) { return other / 16 == lane / 16; };
  const auto side = cg::binary_partition(tile, lane % 3 == 0);
  const auto label = cg::labeled_partition(tile, 2 - lane % 16 % 3);
  CHECK(side.meta_group_rank() == (lane % 3 == 0) && side.meta_group_size() == 2);
  CHECK(label.meta_group_rank() == lane % 16 % 3 && label.meta_group_size() == 3);
  CHECK(side.size() == lanes_where([=](unsigned other) {
                         return beside(other) && (other % 3 == 0) == (lane % 3 == 0);
                       }).size());
  check_group(label,
              lanes_where([=](unsigned other) { return beside(other) && other % 3 == lane % 3; }));
}

bool stays(unsigned lane) { return lane % 4 != 1; }

void check_coalesced(unsigned lane) {
  if (!stays(lane)) return;
  const auto half =
      lanes_where([=](unsigned other) { return stays(other) && other / 32 == lane / 32; });
  const cg::coalesced_group active = cg::coalesced_threads();
  check_group(active, half);
  const unsigned first = active.thread_rank() / 4 * 4;
  check_group(cg::tiled_partition(active, 4), {&half[first], &half[first] + 4});
}

unsigned short add_shorts(unsigned short a, unsigned short b) { return a + b; }
OPDOCK_ATOMIC_ADD(unsigned short, add_shorts)

void check_atomics() {
  alignas(4) unsigned short pair[2] = {0xfff0, 0}, claims[2] = {9, 9};
  std::vector<int> tickets(warpSize);
  long long least = 0, greatest = LLONG_MIN;
  unsigned up = 0, down = 0;
  mock::run_warp([&](unsigned lane) {
    atomicAdd(&pair[0], 3);
    tickets[lane] = atomicAdd(&pair[1], 1);
    atomicCAS(&claims[0], 8, 1), atomicCAS(&claims[1], 9, 2);
    atomicMin(&least, -(1LL << 40) * lane), atomicMax(&greatest, lane - 5LL);
    atomicInc_system(&up, 4), atomicDec_system(&down, 4);
  });
  std::ranges::sort(tickets);
  for (int i = 0; i < warpSize; ++i) CHECK(tickets[i] == i);
  CHECK(pair[0] == 3 * warpSize - 16 && pair[1] == warpSize);
  CHECK(claims[0] == 9 && claims[1] == 2);
  CHECK(least == -(1LL << 40) * (warpSize - 1) && greatest == warpSize - 6);
  CHECK(up == warpSize % 5U && down == 5 - warpSize % 5U);
}

int main() {
  for (const int width : {32, 64}) {
    warpSize = width;
    mock::run_warp(
        [](unsigned) { check_warp_functions(lanes_where([](unsigned) { return true; }), all); });
    mock::run_warp([](unsigned lane) {
      if (stays(lane)) check_warp_functions(lanes_where(stays), all);
    });
    mock::run_warp([](unsigned lane) {
      check_warp_functions(lanes_where([=](unsigned other) { return other % 2 == lane % 2; }),
                           0x5555555555555555ULL << lane % 2);
    });
    mock::run_warp(check_tile<4>);
    mock::run_warp(width == 64 ? check_tile<64> : check_tile<32>);
    mock::run_warp(check_partitions);
    mock::run_warp(check_coalesced);
    check_atomics();
  }
}
