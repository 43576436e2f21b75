// Note [Strings]
// Models of classical machine learning only move strings, compare them for equality and look them
// up. So a tensor of strings is a tensor of i64 codes, with one code for each different string, and
// plans run it on any device. The model's table has every string of its file. A run extends that by
// the other strings of its inputs, and turns the codes of its outputs back into text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "reading/graph.hpp"

namespace opdock::onnx {

class StringTable {
 public:
  /// The code of "_Unused", which ai.onnx.ml gives for a missing key by default. The empty string
  /// has code 0, so that padding with zeros means the same for strings as for numbers.
  static constexpr int64_t unused = 1;

  /// A model's.
  StringTable();
  /// A run's. `base` must outlive it and stay as it is.
  explicit StringTable(const StringTable* base) : base_(base), first_(std::ssize(base->texts_)) {}
  StringTable(const StringTable&) = delete;
  StringTable& operator=(const StringTable&) = delete;

  /// Adds the string if it is new.
  int64_t code_of(std::string_view text);
  const std::string& text_of(int64_t code) const;

  /// Fills NodeProto::string_codes.
  void encode_attributes(NodeProto& node);

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  const StringTable* base_ = nullptr;
  int64_t first_ = 0;
  std::unordered_map<std::string, int64_t, Hash, std::equal_to<>> codes_;
  /// The keys of `codes_`, from the code `first_` on.
  std::vector<const std::string*> texts_;
};

}  // namespace opdock::onnx
