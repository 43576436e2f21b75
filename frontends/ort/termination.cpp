#include "termination.hpp"

namespace opdock::ort {
namespace {

thread_local const OrtRunOptions* current_run = nullptr;

/// The API can set the flag but not read it. So this finds the byte that follows it, in options of
/// our own. It reads no further than that byte, or than the strings and the table that all options
/// begin with.
std::optional<size_t> find_terminate_flag() {
  constexpr size_t searched_bytes = 64;
  const Owned<OrtRunOptions> options(get<OrtRunOptions*>(api().CreateRunOptions),
                                     api().ReleaseRunOptions);
  const auto* bytes = reinterpret_cast<const volatile uint8_t*>(options.get());
  for (size_t offset = 0; offset < searched_bytes; ++offset) {
    const uint8_t before = bytes[offset];
    check(api().RunOptionsSetTerminate(options.get()));
    const uint8_t when_set = bytes[offset];
    check(api().RunOptionsUnsetTerminate(options.get()));
    if (before == 0 && when_set == 1 && bytes[offset] == 0) return offset;
  }
  return {};
}

int32_t is_terminated(void* flag) { return *static_cast<const volatile uint8_t*>(flag); }

}  // namespace

void set_current_run(const OrtRunOptions* options) noexcept { current_run = options; }

TerminationScope::TerminationScope() {
  static const std::optional<size_t> offset = find_terminate_flag();
  if (current_run == nullptr || !offset) return;
  const uint8_t* flag = reinterpret_cast<const uint8_t*>(current_run) + *offset;
  watch_.emplace(is_terminated, const_cast<uint8_t*>(flag));
}

}  // namespace opdock::ort
