// The table from ONNX operators to the functions that express them in ours.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "operators/node_call.hpp"

namespace opdock::onnx {

inline constexpr int64_t oldest_opset = 6;
inline constexpr int64_t newest_opset = 26;

/// How a translation uses one input.
enum class Use : uint8_t {
  none,
  /// Passes it to operators.
  data,
  optional_data,
  /// The same for this input and any number after it.
  variadic_data,
  /// Any number of inputs, of which any may be absent.
  any_data,
  /// Reads its elements, so it must be a constant.
  known,
  optional_known,
  /// Reads its dtype and shape only.
  layout,
};

/// By input.
using Uses = std::array<Use, 9>;

/// In the node's order. Those that are not needed may be absent.
using Results = std::vector<Tensor>;

inline constexpr size_t any_count = std::numeric_limits<size_t>::max();

/// A node's graphs, by the names of their attributes.
class Subgraphs {
 public:
  Subgraphs() = default;
  Subgraphs(const Subgraphs&) = delete;
  Subgraphs& operator=(const Subgraphs&) = delete;
  virtual ~Subgraphs() = default;

  virtual Results run(std::string_view attribute, std::vector<Tensor> inputs) = 0;
  /// Joins tensors of one shape along a new axis.
  virtual Tensor stack(const std::vector<Tensor>& rows, int64_t axis) = 0;
};

/// One meaning of an operator. It holds from `since` up to the operator's next entry.
struct Translation {
  std::string_view type;
  int64_t since;
  Results (*translate)(const NodeCall&);
  Uses inputs;
  /// The names of all that it may have, separated by spaces.
  std::string_view attributes{};
  /// Runs at load, to refuse what `translate` cannot serve.
  void (*check)(const Attributes&) = nullptr;
  size_t outputs = 1;
  /// The inputs, outputs and attributes depend on the node, so they are left to `check`.
  bool has_own_form = false;
  /// For a node whose sizes depend on the data. It ends in the one call that finds them, and gives
  /// that call's results as they are. `translate` follows once they exist; see NodeCall::found.
  Results (*search)(const NodeCall&) = nullptr;
  /// Whether `translate` uses NodeCall::random_key.
  bool is_random = false;
  /// For control flow, in place of `translate`. It is called for each run, on real tensors.
  Results (*steer)(const NodeCall&, Subgraphs&) = nullptr;
  /// `steer` only picks a graph by its known inputs, so that graph can join the plan around it.
  bool is_branch = false;

  Use use_of(size_t input) const;
  /// Throws if the node's inputs, outputs or attributes do not fit.
  void check_form(const Node& node) const;
};

using Translations = std::span<const Translation>;

Translations activation_translations();
Translations algebra_translations();
Translations arrangement_translations();
Translations attention_translations();
Translations block_translations();
Translations box_translations();
Translations constant_translations();
Translations control_flow_translations();
Translations convolution_translations();
Translations elementwise_translations();
Translations grid_translations();
Translations indexing_translations();
Translations loss_translations();
Translations matrix_translations();
Translations normalization_translations();
Translations order_translations();
Translations pooling_translations();
Translations quantization_translations();
Translations random_translations();
Translations recurrent_translations();
Translations reduction_translations();
Translations resize_translations();
Translations scatter_translations();
Translations shape_translations();
Translations signal_translations();

/// Every row, by type and then by opset.
const std::vector<const Translation*>& all_translations();
/// Null if there is none.
const Translation* find_translation(const Node& node, int64_t opset);

}  // namespace opdock::onnx
