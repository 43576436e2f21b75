// What Highway's headers call in its library, for a build that does without it.
// clang-format off
#include "machine/target.hpp"
#include <hwy/targets.h>
// clang-format on

namespace hwy {

int64_t SupportedTargets() {
  int64_t supported = HWY_STATIC_TARGET;
#if HWY_ARCH_X86
  // These also ask whether the system saves the wide registers.
  if (__builtin_cpu_supports("x86-64-v3")) supported |= HWY_AVX2;
  if (__builtin_cpu_supports("x86-64-v4")) supported |= HWY_AVX3;
#endif
  return supported;
}

ChosenTarget& GetChosenTarget() {
  static ChosenTarget chosen;
  return chosen;
}

}  // namespace hwy
