// Lines of text between a process and a child that it started.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace opdock::tools {

class Channel {
 public:
  /// A descriptor, or a HANDLE.
  using Handle = intptr_t;
  using Limit = std::optional<std::chrono::milliseconds>;

  /// Takes them over. On Linux they are one socket.
  Channel(Handle reading, Handle writing) : reading_(reading), writing_(writing) {}
  /// For a child, which is killed if its parent dies. Throws if it has no parent.
  static Channel to_parent();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// Does nothing if the other side has gone, which reading then shows.
  void write(std::string_view text) const;
  /// Lets the other side read to the end.
  void finish_writing();
  /// Absent at the end, and if no line comes within `limit`.
  std::optional<std::string> read_line(Limit limit = {});
  bool has_ended() const { return has_ended_; }

 private:
  /// How many bytes it has read: 0 at the end, and absent if none come within `limit`.
  std::optional<size_t> read_some(std::span<char> target, Limit limit) const;
  [[noreturn]] static void refuse_without_parent();

  Handle reading_;
  Handle writing_;
  std::string unread_;
  bool has_ended_ = false;
};

}  // namespace opdock::tools
