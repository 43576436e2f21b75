#include "machine/processor.hpp"

#include <array>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#ifdef _WIN32
#include <windows.h>
#else
#include <unistd.h>
#endif

namespace opdock::cpu {

std::string processor_name() {
  std::string name;
#if defined(__x86_64__)
  constexpr unsigned first_brand_leaf = 0x80000002;
  for (unsigned leaf = first_brand_leaf; leaf < first_brand_leaf + 3; ++leaf) {
    std::array<unsigned, 4> words{};
    if (__get_cpuid(leaf, &words[0], &words[1], &words[2], &words[3]) == 0) break;
    name.append(reinterpret_cast<const char*>(words.data()), sizeof(words));
  }
  name.resize(std::strlen(name.c_str()));
  name.erase(name.find_last_not_of(' ') + 1);
  name.erase(0, name.find_first_not_of(' '));
#endif
  return name.empty() ? "host processor" : name;
}

uint64_t physical_memory() {
#if defined(_WIN32)
  MEMORYSTATUSEX status{.dwLength = sizeof(status)};
  if (GlobalMemoryStatusEx(&status) != 0) return status.ullTotalPhys;
#elif defined(_SC_PHYS_PAGES)
  const int64_t pages = sysconf(_SC_PHYS_PAGES);
  if (pages > 0) return pages * sysconf(_SC_PAGESIZE);
#endif
  return 0;
}

}  // namespace opdock::cpu
