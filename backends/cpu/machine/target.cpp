#include "machine/target.hpp"

#include <hwy/targets.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <iterator>
#include <opdock/error.hpp>

namespace opdock::cpu {
namespace {

struct Target {
  const char* name;
  int64_t bit;
};

// Best first. A build for a newer baseline, such as AVX2, has no target below that one.
constexpr Target targets[] = {
#if (HWY_TARGETS & HWY_AVX3) && HWY_STATIC_TARGET != HWY_AVX3
    {"avx512", HWY_AVX3},
#endif
#if (HWY_TARGETS & HWY_AVX2) && HWY_STATIC_TARGET != HWY_AVX2
    {"avx2", HWY_AVX2},
#endif
    {"baseline", HWY_STATIC_TARGET}};

const Target* chosen = nullptr;
size_t chosen_index = 0;

const Target* best_allowed() {
  const char* setting = std::getenv("OPDOCK_CPU_TARGET");
  if (setting == nullptr || *setting == '\0') return targets;
  std::string wanted = setting;
  for (char& letter : wanted) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  std::string known;
  for (const Target& target : targets) {
    if (wanted == target.name) return &target;
    known += (known.empty() ? "" : ", ") + std::string(target.name);
  }
  throw Error(OD_INVALID_ARGUMENT, "OPDOCK_CPU_TARGET is '" + std::string(setting) +
                                       "'; unset it, or set it to one of: " + known);
}

}  // namespace

void choose_target() {
  const int64_t supported = hwy::SupportedTargets();
  chosen = std::find_if(best_allowed(), std::prev(std::end(targets)),
                        [&](const Target& target) { return (supported & target.bit) != 0; });
  // With a single target, Highway's tables have a single entry.
  if constexpr ((HWY_TARGETS & (HWY_TARGETS - 1)) != 0) {
    hwy::ChosenTarget choice;
    choice.Update(chosen->bit);
    chosen_index = choice.GetIndex();
  }
}

std::string target_name() { return chosen->name; }

size_t target_index() { return chosen_index; }

}  // namespace opdock::cpu
