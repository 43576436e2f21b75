#include "kernels/reduction/scan.hpp"

#include "kernels/planning/lanes.hpp"
#include "kernels/scan.hpp"

namespace opdock::gpu {
namespace {

/// Chunks cost a launch and a second reading of x, so a lane of a few rounds is left whole.
int64_t rounds_in_chunk(int64_t rounds, int64_t threads, const Device& device) {
  constexpr int64_t few_rounds = 8;
  const int64_t capacity = resident_threads(device);
  if (rounds <= few_rounds || 2 * threads >= capacity) return rounds;
  return std::max<int64_t>(2, sdk::ceil_div(rounds, 2 * capacity / threads));
}

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> cumsum(const sdk::CumsumArgs& args, sdk::Preparation& preparation) {
  const Device& device = device_of(args);
  const Scanner scanner = cumsum_scanner(args.x().dtype());
  const Lanes lanes(sdk::axes_of(args.x().shape(), {args.x(), args.out()}), ScanPlan::x,
                    {args.axis()});
  ScanPlan plan{.lanes = Walk<ScanPlan::operands>(lanes.across),
                .packs = {lanes.along, scanner.width},
                .is_exclusive = args.exclusive(),
                .is_reversed = args.reverse()};
  const int64_t units = plan.lanes.size();
  plan.teams =
      Teams({.units = units, .steps = plan.packs.size(), .units_are_adjacent = lanes.are_adjacent},
            device);
  const int64_t members = plan.teams.size();
  const int64_t rounds = sdk::ceil_div(plan.packs.size(), members);
  plan.chunk_packs = members * rounds_in_chunk(rounds, units * members, device);
  plan.teams.splits = static_cast<unsigned>(sdk::ceil_div(plan.packs.size(), plan.chunk_packs));
  if (plan.teams.splits > 1) {
    preparation.request_workspace(units * plan.teams.splits * scanner.state_bytes);
  }
  return planned(plan, scanner.launch);
}

}  // namespace kernels
}  // namespace opdock::gpu
