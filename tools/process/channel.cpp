#include "process/channel.hpp"

#include <array>
#include <opdock/error.hpp>

namespace opdock::tools {

void Channel::refuse_without_parent() {
  throw Error(OD_INVALID_ARGUMENT, "this is for opdock's own child processes; see `opdock --help`");
}

std::optional<std::string> Channel::read_line(Limit limit) {
  size_t end = unread_.find('\n');
  while (end == std::string::npos) {
    std::array<char, 16384> chunk;
    const std::optional<size_t> count = has_ended_ ? std::nullopt : read_some(chunk, limit);
    if (!count) return std::nullopt;
    has_ended_ = *count == 0;
    const size_t searched = unread_.size();
    unread_.append(chunk.data(), *count);
    end = unread_.find('\n', searched);
  }
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

}  // namespace opdock::tools
