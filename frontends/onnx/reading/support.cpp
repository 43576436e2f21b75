#include "reading/support.hpp"

#include <fmt/core.h>

#include "operators/class_labels.hpp"

namespace opdock::onnx {
namespace {

void check_opset(const NodeProto& node, int64_t oldest, int64_t newest) {
  if (node.opset >= oldest && node.opset <= newest) return;
  throw Error(
      OD_UNSUPPORTED,
      fmt::format("uses opset {}{}, but only {} to {} are supported; export or convert it "
                  "to one of those",
                  node.opset, node.domain.empty() ? "" : " of " + node.domain, oldest, newest));
}

/// What to do about an unknown operator of this domain. Empty for the standard's domains.
std::string_view advice_for_domain(std::string_view domain) {
  if (domain.empty() || domain.starts_with("ai.onnx.")) return "";
  if (domain == "com.microsoft.nchwc" || domain == "com.ms.internal.nhwc") {
    return "ONNX Runtime laid this model out for one kind of processor: use the original file, or "
           "save it again with graph_optimization_level set to ORT_ENABLE_EXTENDED or lower";
  }
  if (domain == microsoft) {
    return "com.microsoft has ONNX Runtime's own operators: use the file from before its tools "
           "brought these in, or export the model again with standard operators";
  }
  return "no plugin that was found has these operators of other domains: export the model again "
         "with standard operators or, if you have a plugin for them, add its folder to "
         "OPDOCK_PLUGIN_PATH";
}

std::string describe_missing(const NodeProto& node) {
  if (!node.domain.empty()) return node.domain + "::" + node.type;
  if (find_translation("", node.type, newest_opset) == nullptr) return node.type;
  return fmt::format("{}: opset {} does not have it yet", node.type, node.opset);
}

}  // namespace

bool Support::choose_translation(Instruction& instruction) {
  const NodeProto& node = instruction.node();
  if (node.domain.empty()) check_opset(node, oldest_opset, newest_opset);
  if (node.domain == classical_domain) check_opset(node, 1, newest_classical_opset);
  const Translation* translation = find_translation(node);
  if (translation == nullptr) {
    lacks_[describe_missing(node)].emplace_back(instruction.label);
    if (const std::string_view advice = advice_for_domain(node.domain); !advice.empty())
      advice_.insert(advice);
    return false;
  }
  try {
    translation->check_form(node);
    if (translation->check != nullptr) translation->check(Attributes(node));
    if (translation->prepare != nullptr)
      instruction.details->prepared = translation->prepare(Attributes(node));
    instruction.translation = translation;
    return true;
  } catch (const Error& error) {
    if (error.code() == OD_OUT_OF_MEMORY) throw;
    if (error.code() == OD_UNSUPPORTED) {
      lacks_[node.type + ": " + error.what()].emplace_back(instruction.label);
    } else if (!mistake_) {
      mistake_ = fmt::format("node {}: {}", instruction.label, error.what());
    }
    return false;
  }
}

void Support::check() const {
  if (lacks_.empty()) {
    if (mistake_) throw Error(OD_INVALID_FILE, *mistake_);
    return;
  }
  std::string text = "uses operators that are not supported:";
  for (const auto& [what, labels] : lacks_) {
    text += fmt::format("\n  {}, in node {}", what, labels[0]);
    if (labels.size() > 1) text += fmt::format(" and {} more", labels.size() - 1);
  }
  for (const std::string_view advice : advice_) text += fmt::format("\n{}", advice);
  throw Error(OD_UNSUPPORTED, text);
}

}  // namespace opdock::onnx
