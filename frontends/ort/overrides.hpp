// The initializers that the application replaces with AddInitializer. A provider is still shown
// the file's own elements, and would build those into its plans.
#pragma once

#include <map>
#include <string>

#include "graph.hpp"

namespace opdock::ort {

class Overrides {
 public:
  explicit Overrides(const OrtSessionOptions* options);

  bool replaces(Value value);

 private:
  /// The API cannot list the replacements, but it refuses a second one for a name. So each name is
  /// tried once, on a copy of the options.
  Owned<OrtSessionOptions> copy_;
  float element_ = 0;
  Owned<OrtValue> stand_in_;
  std::map<std::string, bool, std::less<>> answers_;
};

}  // namespace opdock::ort
