// The table from ONNX operators to the functions that express them in ours.
#pragma once

#include <any>
#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "operators/node_call.hpp"

namespace opdock::onnx {

inline constexpr int64_t oldest_opset = 6;
inline constexpr int64_t newest_opset = 29;
/// Of the domain ai.onnx.ml.
inline constexpr int64_t newest_classical_opset = 5;
/// That of ONNX Runtime's own operators.
inline constexpr std::string_view microsoft = "com.microsoft";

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
  /// Reads its elements, so it must be a constant. Only for the first 16 inputs.
  known,
  optional_known,
  /// Reads its dtype and shape only.
  layout,
  /// The input is such a container. See Note [Containers].
  sequence,
  map,
  /// It may be a tensor or any container, which the translation does not look into.
  any_kind,
  optional_any_kind,
};

/// By input.
using Uses = std::array<Use, 18>;

/// In the node's order. Those that are not needed may be absent.
using Results = std::vector<Tensor>;

inline constexpr size_t any_count = std::numeric_limits<size_t>::max();

class LoopBody;

/// One meaning of an operator, keyed by `domain`, `type` and `since`. It holds from that version of
/// its domain up to the operator's next entry.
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
  /// Empty for the standard's own operators.
  std::string_view domain{};
  /// Runs at load, for costly work that depends on no shape. See NodeCall::prepared.
  std::any (*prepare)(const Attributes&) = nullptr;
  /// In place of `prepare`, for a node whose attributes hold its weights. It runs later, once the
  /// attributes that are tensors are read, and may drop those that it has used up.
  std::any (*load)(NodeProto&, Device host) = nullptr;
  /// For a node whose output shapes depend on the data, such as NonZero. It ends in the one call
  /// that finds them, and gives that call's results as they are. The plan ends there, and
  /// `translate` follows in the next; see NodeCall::dynamic_result.
  Results (*data_dependent_shape)(const NodeCall&) = nullptr;
  /// Whether `translate` uses NodeCall::random_key.
  bool takes_random_key = false;
  /// Its inputs are those of Slice, so its bounds may change from run to run within one plan. See
  /// running/dynamic_slice.hpp.
  bool is_slice = false;
  /// Control flow has one of these two in place of `translate`. The first names the attribute whose
  /// graph is to run, going by the known inputs. The second runs the attribute `body` on real
  /// tensors, in each run of the model.
  std::string_view (*select_branch)(const NodeCall&) = nullptr;
  std::vector<NodeValue> (*run_loop)(const NodeCall&, LoopBody&) = nullptr;
  /// In place of `translate`, for a node that takes or gives a container. It gives the one output,
  /// or an absent value to ask for a second call, with real tensors in place of placeholders.
  NodeValue (*on_containers)(const NodeCall&) = nullptr;
  /// Whether its output is its first input, unless that is absent or an empty optional.
  bool forwards_input = false;
  /// Of its first output.
  ValueKind gives = ValueKind::tensor;
  /// Runs at load, for a node of one input that turns strings into numbers or back. It throws if
  /// the input's type does not suit the node. See reading/string_types.hpp for all other nodes.
  bool (*gives_strings)(const Attributes&, const ValueType& input) = nullptr;
  /// What to add to the node's label, so that a kernel's error makes sense to the model's user.
  std::string_view (*label_note)(const Attributes&) = nullptr;

  Use use_of(size_t input) const;
  /// Throws if the node's inputs, outputs or attributes do not fit.
  void check_form(const NodeProto& node) const;
};

using Translations = std::span<const Translation>;

/// An operator of the domain `microsoft`, each of which has one version.
constexpr Translation of_microsoft(Translation row) {
  row.domain = microsoft;
  return row;
}

Translations activation_translations();
Translations algebra_translations();
Translations arrangement_translations();
Translations attention_translations();
Translations bit_packing_translations();
Translations block_translations();
Translations block_weight_translations();
Translations box_translations();
Translations cached_attention_translations();
Translations cast_translations();
Translations constant_translations();
Translations control_flow_translations();
Translations convolution_translations();
Translations distance_translations();
Translations elementwise_translations();
Translations embedding_translations();
Translations encoder_translations();
Translations fused_layer_translations();
Translations gguf_block_translations();
Translations grid_translations();
Translations grouped_matmul_translations();
Translations indexing_translations();
Translations integer_product_translations();
Translations linear_attention_translations();
Translations linear_model_translations();
Translations loss_translations();
Translations map_translations();
Translations matrix_translations();
Translations normalization_translations();
Translations optional_translations();
Translations order_translations();
Translations pooling_translations();
Translations preprocessing_translations();
Translations projected_attention_translations();
Translations qlinear_translations();
Translations quantization_translations();
Translations random_translations();
Translations recurrent_translations();
Translations reduction_translations();
Translations resize_translations();
Translations scatter_translations();
Translations sequence_translations();
Translations shape_translations();
Translations signal_translations();
Translations svm_translations();
Translations transformer_translations();
Translations tree_ensemble_translations();

/// Every row, sorted by domain, type and version.
const std::vector<const Translation*>& all_translations();
/// The row that holds in this version of the domain. Null if there is none.
const Translation* find_translation(std::string_view domain, std::string_view type,
                                    int64_t version);
/// For a node of the standard's domain that only ONNX Runtime knows in its opset. Null otherwise.
const Translation* find_nonstandard_translation(const NodeProto& node);
/// The row for any node. Outside the standard, an operator that a plugin brings comes first.
const Translation* find_translation(const NodeProto& node);

/// Translates a node as the standard's operator `type`, with its own attributes and these inputs.
Results translate_as(std::string_view type, const NodeCall& call,
                     const std::vector<Tensor>& inputs);

}  // namespace opdock::onnx
