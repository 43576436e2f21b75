// Two pipes. Their reading ends are overlapped, since only such a read can have a time limit.
#include "process/channel.hpp"

#include <sstream>
#include <utility>

#include "process/windows/handle.hpp"
#include "system/environment.hpp"

namespace opdock::tools {
namespace {

HANDLE native(Channel::Handle handle) { return reinterpret_cast<HANDLE>(handle); }

}  // namespace

Channel Channel::to_parent() {
  Handle reading = 0;
  Handle writing = 0;
  std::istringstream(core::environment(channel_variable)) >> reading >> writing;
  for (const Handle end : {reading, writing}) {
    if (end == 0 || GetFileType(native(end)) != FILE_TYPE_PIPE) refuse_without_parent();
    // Programs that a driver starts must not hold the channel open.
    SetHandleInformation(native(end), HANDLE_FLAG_INHERIT, 0);
  }
  return {reading, writing};
}

Channel::~Channel() {
  finish_writing();
  CloseHandle(native(reading_));
}

void Channel::write(std::string_view text) const {
  DWORD sent = 0;
  while (!text.empty() && writing_ != 0 &&
         WriteFile(native(writing_), text.data(), static_cast<DWORD>(text.size()), &sent, nullptr))
    text.remove_prefix(sent);
}

void Channel::finish_writing() {
  if (writing_ != 0) CloseHandle(native(std::exchange(writing_, 0)));
}

std::optional<size_t> Channel::read_some(std::span<char> target, Limit limit) const {
  const HANDLE pipe = native(reading_);
  OVERLAPPED request{};
  DWORD count = 0;
  if (ReadFile(pipe, target.data(), static_cast<DWORD>(target.size()), &count, &request))
    return count;
  if (GetLastError() != ERROR_IO_PENDING) return 0;
  if (limit && WaitForSingleObject(pipe, static_cast<DWORD>(limit->count())) != WAIT_OBJECT_0)
    CancelIoEx(pipe, &request);
  // Bytes may have come just before the read was cancelled.
  if (GetOverlappedResult(pipe, &request, &count, TRUE)) return count;
  if (GetLastError() == ERROR_OPERATION_ABORTED) return std::nullopt;
  return 0;
}

}  // namespace opdock::tools
