#include "runtime/other_users.hpp"

#include <link.h>

#include <algorithm>

namespace opdock::gpu {
namespace {

/// A program or a library, as the loader lists it.
class LoadedFile {
 public:
  explicit LoadedFile(const dl_phdr_info& info) : info_(info) {}

  /// Empty for the program.
  std::string_view name() const {
    const std::string_view path = info_.dlpi_name;
    return path.substr(path.rfind('/') + 1);
  }

  bool holds(const void* address) const {
    const auto place = reinterpret_cast<uintptr_t>(address) - info_.dlpi_addr;
    return std::ranges::any_of(segments(), [&](const auto& segment) {
      return segment.p_type == PT_LOAD && place - segment.p_vaddr < segment.p_memsz;
    });
  }

  template <class Test>
  bool links(Test is_wanted) const {
    const auto all = segments();
    const auto dynamic = std::ranges::find(all, uint32_t{PT_DYNAMIC}, &ElfW(Phdr)::p_type);
    if (dynamic == all.end()) return false;
    const auto* first = at<ElfW(Dyn)>(info_.dlpi_addr + dynamic->p_vaddr);
    uintptr_t names = 0;
    for (const auto* entry = first; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
    }
    // Some loaders leave the address as it is in the file.
    if (names < info_.dlpi_addr) names += info_.dlpi_addr;
    for (const auto* entry = first; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_NEEDED && is_wanted(at<char>(names + entry->d_un.d_val))) return true;
    }
    return false;
  }

 private:
  template <class T>
  static const T* at(uintptr_t address) {
    return reinterpret_cast<const T*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  std::span<const ElfW(Phdr)> segments() const { return {info_.dlpi_phdr, info_.dlpi_phnum}; }

  const dl_phdr_info& info_;
};

struct UserSearch {
  static bool is_among(std::string_view name, std::span<const std::string_view> beginnings) {
    return std::ranges::any_of(beginnings, [&](auto start) { return name.starts_with(start); });
  }

  /// The loader lists files in the order in which they were loaded.
  bool is_evidence(const LoadedFile& file) {
    static constexpr char marker = 0;
    if (file.holds(&marker)) {
      is_past_this_code = true;
      return false;
    }
    if (is_among(file.name(), libraries)) return !is_past_this_code || !is_among(file.name(), own);
    return !is_among(file.name(), own) &&
           file.links([&](std::string_view needed) { return is_among(needed, libraries); });
  }

  std::span<const std::string_view> libraries;
  std::span<const std::string_view> own;
  bool is_past_this_code = false;
  /// Filled while the loader's lock is held, where nothing may throw.
  char found[256] = {};
};

}  // namespace

std::string find_other_user(std::span<const std::string_view> libraries,
                            std::span<const std::string_view> own) {
  UserSearch search{libraries, own};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        auto& state = *static_cast<UserSearch*>(data);
        const LoadedFile file(*info);
        if (!state.is_evidence(file)) return 0;
        const std::string_view name = file.name().empty() ? "the program" : file.name();
        name.copy(state.found, sizeof(state.found) - 1);
        return 1;
      },
      &search);
  return search.found;
}

}  // namespace opdock::gpu
