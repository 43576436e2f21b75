#include "operators/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "operators/plugin_operator.hpp"

namespace opdock::onnx {
namespace {

// clang-format off
constexpr Translations (*families[])() = {
    activation_translations,
    algebra_translations,
    arrangement_translations,
    attention_translations,
    bit_packing_translations,
    block_translations,
    block_weight_translations,
    box_translations,
    cached_attention_translations,
    cast_translations,
    constant_translations,
    control_flow_translations,
    convolution_translations,
    distance_translations,
    elementwise_translations,
    embedding_translations,
    encoder_translations,
    fused_layer_translations,
    gguf_block_translations,
    grid_translations,
    grouped_matmul_translations,
    indexing_translations,
    integer_product_translations,
    linear_attention_translations,
    linear_model_translations,
    loss_translations,
    map_translations,
    matrix_translations,
    normalization_translations,
    optional_translations,
    order_translations,
    pooling_translations,
    preprocessing_translations,
    projected_attention_translations,
    qlinear_translations,
    quantization_translations,
    random_translations,
    recurrent_translations,
    reduction_translations,
    resize_translations,
    scatter_translations,
    sequence_translations,
    shape_translations,
    signal_translations,
    svm_translations,
    transformer_translations,
    tree_ensemble_translations,
};
// clang-format on

bool is_required(Use use) {
  return use != Use::none && use != Use::optional_data && use != Use::optional_known &&
         use != Use::any_data && use != Use::optional_any_kind;
}

bool has_word(std::string_view words, std::string_view word) {
  return fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

auto key_of(const Translation* row) { return std::tuple(row->domain, row->type, row->since); }

}  // namespace

Use Translation::use_of(size_t input) const {
  if (inputs[0] == Use::variadic_data || inputs[0] == Use::any_data) return inputs[0];
  return input < inputs.size() ? inputs[input] : Use::none;
}

void Translation::check_form(const NodeProto& node) const {
  if (has_own_form) return;
  const size_t listed = inputs[0] == Use::variadic_data ? 1 : inputs.size();
  for (size_t index = 0; index < std::max(listed, node.inputs.size()); ++index) {
    const bool is_given = index < node.inputs.size() && !node.inputs[index].empty();
    if (is_given && use_of(index) == Use::none) {
      throw Error(OD_INVALID_FILE,
                  fmt::format("has {} inputs, more than its opset allows", node.inputs.size()));
    }
    if (!is_given && is_required(use_of(index))) {
      throw Error(OD_INVALID_FILE, fmt::format("input {} is missing", index));
    }
  }
  for (size_t index = outputs; index < node.outputs.size(); ++index) {
    if (node.outputs[index].empty()) continue;
    throw Error(OD_INVALID_FILE,
                fmt::format("has {} outputs, more than its opset allows", node.outputs.size()));
  }
  for (const auto& [name, value] : node.attributes) {
    if (has_word(attributes, name)) continue;
    throw Error(OD_INVALID_FILE, fmt::format("has no attribute '{}' in its opset; it has: {}", name,
                                             attributes.empty() ? "none" : attributes));
  }
}

const std::vector<const Translation*>& all_translations() {
  static const std::vector<const Translation*> rows = [] {
    std::vector<const Translation*> all;
    for (const auto family : families) {
      for (const Translation& row : family()) all.push_back(&row);
    }
    std::ranges::sort(all, {}, key_of);
    return all;
  }();
  return rows;
}

const Translation* find_translation(std::string_view domain, std::string_view type,
                                    int64_t version) {
  const std::vector<const Translation*>& rows = all_translations();
  const auto later = std::ranges::upper_bound(rows, std::tuple(domain, type, version), {}, key_of);
  if (later == rows.begin()) return nullptr;
  const Translation* row = *std::prev(later);
  return row->domain == domain && row->type == type ? row : nullptr;
}

const Translation* find_translation(const NodeProto& node) {
  if (!node.domain.empty()) {
    const Translation* of_plugin = find_plugin_translation(node);
    return of_plugin != nullptr ? of_plugin : find_translation(node.domain, node.type, node.opset);
  }
  // ONNX Runtime has put this one of its own into the standard's domain.
  if (node.type == "SimplifiedLayerNormalization") return find_translation(microsoft, node.type, 1);
  const Translation* standard = find_translation("", node.type, node.opset);
  return standard != nullptr ? standard : find_nonstandard_translation(node);
}

Results translate_as(std::string_view type, const NodeCall& call,
                     const std::vector<Tensor>& inputs) {
  NodeProto node = call.node();
  node.type = type;
  node.domain.clear();
  node.opset = newest_opset;
  const std::vector<NodeValue> values(inputs.begin(), inputs.end());
  std::vector<const NodeValue*> pointers;
  pointers.reserve(values.size());
  for (const NodeValue& value : values) pointers.push_back(&value);
  return find_translation(node)->translate(NodeCall(Attributes(node), pointers, {}, call.host()));
}

}  // namespace opdock::onnx
