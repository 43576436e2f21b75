#include "conform/worker/leaks.hpp"

#include <chrono>

#include "conform/worker/case.hpp"
#include "process/memory.hpp"

namespace opdock::conform {

void check_no_leak(std::string_view what, const std::function<void()>& round) {
  constexpr int64_t least_leak = 8;
  // A plugin that does not leak is done after the first window in which nothing grows.
  constexpr std::array<int64_t, 8> windows{4, 8, 16, 32, 64, 128, 256, 512};
  round();
  const auto start = std::chrono::steady_clock::now();
  std::array<bool, 2> grows{true, true};
  int64_t each = 0;
  for (const int64_t rounds : windows) {
    const std::array<int64_t, 2> before = tools::bytes_in_use();
    for (int64_t i = 0; i < rounds; ++i) round();
    const std::array<int64_t, 2> after = tools::bytes_in_use();
    for (size_t i = grows.size(); i-- > 0;) {
      grows[i] = grows[i] && after[i] - before[i] >= least_leak * rounds;
      if (grows[i]) each = (after[i] - before[i]) / rounds;
    }
    if (!grows[0] && !grows[1]) return;
    // Else a slow leak would pass for a hang.
    if (rounds >= 32 && std::chrono::steady_clock::now() - start > std::chrono::seconds(4)) break;
  }
  fail("{} leaks about {} bytes", what, each);
}

}  // namespace opdock::conform
