#include "partitioning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "lookups.hpp"
#include "tensors.hpp"

namespace opdock::ort {
namespace {

/// Stands for the graph around the nodes, as the producer of its inputs and the reader of its
/// outputs.
constexpr size_t outside = std::numeric_limits<size_t>::max();

/// One use of a value that is no constant. The nodes go by their positions.
struct Edge {
  size_t producer;
  size_t reader;
  Value value;
};

/// Sorted by their readers.
std::vector<Edge> edges_of(Graph graph, const std::vector<Node>& nodes) {
  std::vector<Edge> edges;
  std::unordered_map<std::string_view, size_t> producers;
  const auto add = [&](const std::vector<Value>& values, size_t reader) {
    for (const Value value : values) {
      if (value.is_constant()) continue;
      const auto found = producers.find(value.name());
      edges.push_back({found != producers.end() ? found->second : outside, reader, value});
    }
  };
  for (size_t i = 0; i < nodes.size(); ++i) {
    add(nodes[i].operands(), i);
    for (const Value value : nodes[i].outputs()) producers[value.name()] = i;
  }
  add(graph.outputs(), outside);
  return edges;
}

/// For each node, one more than the most times that any path to it passes from opdock to ONNX
/// Runtime. No path between two of our nodes of one level has a node of theirs, so each level is a
/// partition.
std::vector<size_t> levels_of(const std::vector<Edge>& edges, std::span<const Refusal> refusals) {
  std::vector<size_t> levels(refusals.size(), 1);
  std::vector<bool> varies(refusals.size());
  for (const auto& [producer, reader, value] : edges) {
    if (reader == outside) break;
    if (producer == outside || varies[producer] || refusals[producer]) varies[reader] = true;
    if (producer == outside) continue;
    const bool leaves = !refusals[producer] && refusals[reader];
    levels[reader] = std::max(levels[reader], levels[producer] + size_t{leaves});
  }
  // What only constants decide, such as the dequantization of a weight, goes with its first reader.
  // Else its result would be computed in each run, to be passed on.
  std::vector<size_t> latest(refusals.size(), outside);
  const auto settle = [&](size_t node) {
    if (!varies[node] && !refusals[node] && latest[node] != outside) levels[node] = latest[node];
  };
  for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
    if (edge->reader == outside || edge->producer == outside) continue;
    settle(edge->reader);
    const size_t level = refusals[edge->reader] ? levels[edge->producer] : levels[edge->reader];
    latest[edge->producer] = std::min(latest[edge->producer], level);
  }
  for (size_t node = 0; node < levels.size(); ++node) settle(node);
  return levels;
}

/// Gives level 0 to the lookups, and to the nodes that compute their indices, where all of those
/// are ours and read no other large constant.
void put_lookups_first(const std::vector<Edge>& edges, const std::vector<ConstantUse>& uses,
                       std::span<const Refusal> refusals, std::vector<size_t>& levels) {
  std::vector<bool> must_wait(levels.size());
  for (size_t node = 0; node < levels.size(); ++node)
    must_wait[node] = refusals[node] || uses[node] == ConstantUse::other;
  for (const auto& [producer, reader, value] : edges) {
    if (producer != outside && reader != outside && must_wait[producer]) must_wait[reader] = true;
  }
  for (size_t node = 0; node < levels.size(); ++node) {
    if (uses[node] == ConstantUse::lookup && !must_wait[node]) levels[node] = 0;
  }
  for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
    if (edge->producer != outside && edge->reader != outside && levels[edge->reader] == 0)
      levels[edge->producer] = 0;
  }
}

/// Gives whether it has refused any node.
bool refuse_narrow_crossings(const std::vector<Edge>& edges, const std::vector<size_t>& levels,
                             std::span<Refusal> refusals) {
  const auto partition_of = [&](size_t node) {
    return node == outside || refusals[node] ? outside : levels[node];
  };
  bool has_refused = false;
  for (const auto& [producer, reader, value] : edges) {
    if (partition_of(producer) == partition_of(reader)) continue;
    const std::optional<TensorType> type = value.type();
    if (type && dtype_of_element(type->element)) continue;
    for (const size_t node : {producer, reader}) {
      if (partition_of(node) == outside) continue;
      refusals[node] =
          fmt::format("the type of '{}' cannot enter or leave a partition", value.name());
    }
    has_refused = true;
  }
  return has_refused;
}

}  // namespace

std::vector<Partition> find_partitions(Graph graph, Device device, std::span<Refusal> refusals) {
  const std::vector<Node> nodes = graph.nodes();
  const std::vector<Edge> edges = edges_of(graph, nodes);
  const std::vector<ConstantUse> uses = constant_uses_in(graph, device);
  std::vector<size_t> levels;
  do {
    levels = levels_of(edges, refusals);
    put_lookups_first(edges, uses, refusals, levels);
  } while (refuse_narrow_crossings(edges, levels, refusals));

  std::vector<Partition> partitions{{.nodes = {}, .borrows_constants = true}};
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (refusals[i]) continue;
    partitions.resize(std::max(partitions.size(), levels[i] + 1));
    partitions[levels[i]].nodes.push_back(nodes[i].raw);
  }
  std::erase_if(partitions, [](const Partition& partition) { return partition.nodes.empty(); });
  return partitions;
}

}  // namespace opdock::ort
