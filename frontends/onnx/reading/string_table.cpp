#include "reading/string_table.hpp"

namespace opdock::onnx {

StringTable::StringTable() {
  code_of("");
  code_of("_Unused");
}

int64_t StringTable::code_of(std::string_view text) {
  if (base_ != nullptr) {
    if (const auto known = base_->codes_.find(text); known != base_->codes_.end())
      return known->second;
  }
  auto entry = codes_.find(text);
  if (entry == codes_.end()) {
    entry = codes_.emplace(text, first_ + std::ssize(texts_)).first;
    texts_.push_back(&entry->first);
  }
  return entry->second;
}

const std::string& StringTable::text_of(int64_t code) const {
  if (code < first_ && base_ != nullptr) return base_->text_of(code);
  if (code < first_ || code - first_ >= std::ssize(texts_))
    throw Error(OD_INTERNAL, "no string has the code " + std::to_string(code));
  return *texts_[code - first_];
}

void StringTable::encode_attributes(NodeProto& node) {
  for (const auto& [name, attribute] : node.attributes) {
    if (!is_string_data(name)) continue;
    if (const auto* text = std::get_if<std::string>(&attribute)) {
      node.string_codes[name] = {code_of(*text)};
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute)) {
      std::vector<int64_t>& codes = node.string_codes[name];
      codes.reserve(texts->size());
      for (const std::string& each : *texts) codes.push_back(code_of(each));
    }
  }
}

}  // namespace opdock::onnx
