// What can be said of a model without running it.
#pragma once

#include <opdock/onnx.hpp>
#include <set>
#include <string>

namespace opdock::tools {

struct Outlook {
  /// Else only its first plan has been seen.
  bool is_one_plan = false;
  std::set<std::string> on_host;
  /// The calls that run on the host only because the device is full.
  size_t without_room = 0;

  std::string text(Device device) const;
};

/// Whether no kernel would bring this call back from the host.
bool lacks_room(const od_decision& decision);

/// Prepares the model, and throws whatever keeps it from running.
Outlook outlook_of(const Model& model, const NamedValues& inputs);

}  // namespace opdock::tools
