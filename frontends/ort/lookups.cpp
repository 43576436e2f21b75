#include "lookups.hpp"

#include <algorithm>
#include <set>

#include "device_memory.hpp"
#include "tensors.hpp"

namespace opdock::ort {
namespace {

/// A smaller table is not worth a partition.
constexpr size_t least_table_bytes = size_t{4} << 20;

bool is_lookup_in(Node node, Value table, Device device) {
  if (node.type() != "Gather" || !node.domain().empty() || node.inputs().at(0).raw != table.raw)
    return false;
  // External data is read from its file, and never held twice. A plan would copy an input that
  // lacks the device's alignment, in each run.
  const TensorView view(table.elements());
  return view.bytes.size() >= least_table_bytes && dtype_of_element(view.element) &&
         !table.external_data() &&
         reinterpret_cast<uintptr_t>(view.bytes.data()) % device.info().alignment == 0;
}

}  // namespace

std::vector<ConstantUse> constant_uses_in(Graph graph, Device device) {
  const std::vector<Node> nodes = graph.nodes();
  std::vector<ConstantUse> uses(nodes.size(), ConstantUse::other);
  if (graph.parent() || !works_in_host_memory(device)) return uses;
  std::set<std::string_view> not_tables;
  for (const Node node : nodes) {
    for (const Value value : node.operands()) {
      if (value.is_large_constant() && !is_lookup_in(node, value, device))
        not_tables.insert(value.name());
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    uses[i] = ConstantUse::none;
    for (const Value value : nodes[i].operands()) {
      if (!value.is_large_constant()) continue;
      uses[i] = std::max(
          uses[i], not_tables.contains(value.name()) ? ConstantUse::other : ConstantUse::lookup);
    }
  }
  return uses;
}

}  // namespace opdock::ort
