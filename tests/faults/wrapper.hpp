// How a test steers the plugin of wrapper.cpp. It is that plugin's extension "faults".
#pragma once

#include <cstdint>

struct Faults {
  /// So many calls succeed, and the next one fails. None does while this is negative.
  int64_t calls_left = -1;
  /// Every call after that one fails too.
  bool loses_device = false;
  int64_t failures = 0;
  /// Blocks, streams, events, graphs and states that the host has yet to give back.
  int64_t held = 0;
  /// Whether a function of the wrapped plugin is running.
  int depth = 0;
};
