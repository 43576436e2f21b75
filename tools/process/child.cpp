#include "process/child.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

namespace opdock::tools {

void Child::end(std::string failure) {
  process_->kill();
  has_ended_ = true;
  failure_ = std::move(failure);
}

bool Child::has_exited() {
  if (has_ended_) return true;
  if (std::optional<std::string> ending = process_->ending()) end(std::move(*ending));
  return has_ended_;
}

// The end of the child is what counts, not that of the channel, which a fork of it may hold open.
std::optional<std::string> Child::receive(Seconds limit) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds step{50};
  const auto deadline = Clock::now() + limit;
  Channel& channel = process_->channel();
  for (;;) {
    if (std::optional<std::string> line = channel.read_line(step)) return line;
    if (has_exited()) return channel.read_line(std::chrono::milliseconds(0));
    if (Clock::now() >= deadline) break;
    if (channel.has_ended()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  end(fmt::format("hung for {:.3g} s", limit.count()));
  has_hung_ = true;
  return std::nullopt;
}

void Child::finish(Seconds limit) {
  process_->channel().finish_writing();
  while (receive(limit)) {
  }
}

std::string Child::take_output() {
  constexpr uint64_t most = 4000;
  const uint64_t size = std::max(process_->output_size(), output_taken_);
  std::string text(std::min(size - std::exchange(output_taken_, size), most), '\0');
  if (!text.empty()) text.resize(process_->read_output(size - text.size(), text));
  return text;
}

}  // namespace opdock::tools
