// Common subexpressions. Operators are pure, so calls with the same arguments have one result.
#include <bit>

#include "plan/call_graph.hpp"

namespace opdock::core {
namespace {

std::string_view contents_of(const od_value& attribute) {
  const auto bytes = [](const void* first, size_t count) {
    return std::string_view(static_cast<const char*>(first), count);
  };
  switch (attribute.kind) {
    case OD_VALUE_NONE:
    case OD_VALUE_TENSORS: return {};
    case OD_VALUE_DTYPE: return bytes(&attribute.as.dtype, sizeof(od_dtype));
    case OD_VALUE_STRING: return attribute.as.string;
    case OD_VALUE_INTS: return bytes(attribute.as.ints, attribute.count * sizeof(int64_t));
    case OD_VALUE_FLOATS: return bytes(attribute.as.floats, attribute.count * sizeof(double));
    default: return bytes(&attribute.as, sizeof(attribute.as));
  }
}

/// Exporters write a scalar anew for each use, so those count by their values.
uint64_t identity_of(const Node& input) {
  const std::optional<double> scalar = input.scalar();
  return scalar ? std::bit_cast<uint64_t>(*scalar) : reinterpret_cast<uintptr_t>(&input);
}

uint64_t hash_of_call(const Node& call) {
  uint64_t hash = reinterpret_cast<uintptr_t>(call.op());
  for (const Node::Argument& arg : call.args()) {
    if (arg.node == nullptr && arg.value.kind == OD_VALUE_NONE) continue;
    hash ^= arg.node != nullptr ? identity_of(*arg.node)
                                : std::hash<std::string_view>()(contents_of(arg.value));
    hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15;
  }
  return hash >> 32;
}

}  // namespace

void CallGraph::merge_repeats() {
  const auto is_same = [](const Node::Argument& a, const Node::Argument& b) {
    if (a.node == nullptr || b.node == nullptr) {
      return a.node == b.node && a.value.kind == b.value.kind && a.value.count == b.value.count &&
             contents_of(a.value) == contents_of(b.value);
    }
    return a.node == b.node ||
           (a.node->scalar() && b.node->scalar() && identity_of(*a.node) == identity_of(*b.node) &&
            a.node->boxed().kind == b.node->boxed().kind && a.node->dtype() == b.node->dtype() &&
            a.node->rank() == b.node->rank());
  };
  size_t count = 0;
  for (const Node* node = end_.next_; node != &end_; node = node->next_) ++count;
  // Open addressing, at most half full.
  std::vector<Node*> seen(std::bit_ceil(2 * count + 1));
  for (Node* node = end_.next_; node != &end_; node = node->next_) {
    if (!enter(*node) || node->op_->outputs.size() != 1) continue;
    for (uint64_t place = hash_of_call(*node);; ++place) {
      Node*& other = seen[place & (seen.size() - 1)];
      if (other == nullptr) {
        other = node;
        break;
      }
      if (other->op_ == node->op_ && std::ranges::equal(other->args_, node->args_, is_same)) {
        substitute(*other);
        break;
      }
    }
  }
  has_substitutes_ = false;
}

}  // namespace opdock::core
