#include "process/channel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "process/linux/child_descriptor.hpp"

namespace opdock::tools {

Channel Channel::to_parent() {
  struct stat status{};
  if (fstat(child_descriptor, &status) != 0 || !S_ISSOCK(status.st_mode)) refuse_without_parent();
  // Programs that a driver starts must not hold the channel open.
  fcntl(child_descriptor, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have ended before that, and left a request behind.
  pollfd channel{child_descriptor, POLLIN, 0};
  if (poll(&channel, 1, 0) > 0 && (channel.revents & POLLHUP) != 0) raise(SIGKILL);
  return {child_descriptor, child_descriptor};
}

Channel::~Channel() { close(static_cast<int>(reading_)); }

void Channel::write(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t sent = send(static_cast<int>(writing_), text.data(), text.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) text.remove_prefix(static_cast<size_t>(sent));
  }
}

void Channel::finish_writing() { shutdown(static_cast<int>(writing_), SHUT_WR); }

std::optional<size_t> Channel::read_some(std::span<char> target, Limit limit) const {
  for (;;) {
    pollfd wait{static_cast<int>(reading_), POLLIN, 0};
    const int ready = poll(&wait, 1, limit ? static_cast<int>(limit->count()) : -1);
    if (ready == 0) return std::nullopt;
    const ssize_t count = ready > 0 ? read(wait.fd, target.data(), target.size()) : -1;
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EINTR) return 0;
  }
}

}  // namespace opdock::tools
