// Finds each node's translation, and gathers what is lacking.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "reading/procedure.hpp"

namespace opdock::onnx {

class Support {
 public:
  /// Gives false if there is none, or if the node does not fit it.
  bool choose_translation(Instruction& instruction);
  /// Throws one error that names all that is unsupported; else the first mistake, if there was one.
  void check() const;

 private:
  /// What is lacking, with the labels of the nodes that lack it.
  std::map<std::string, std::vector<std::string>> lacks_;
  /// What to do about it.
  std::set<std::string_view> advice_;
  std::optional<std::string> mistake_;
};

}  // namespace opdock::onnx
