// Constants with one value for each channel, folded into the weight and bias of the convolution or
// matrix product before them.
//
// The new weight and bias are ordinary calls on constants, which lowering folds and shares.
#include <cmath>

#include "rewrites/matching.hpp"

namespace opdock::rewrites {
namespace {

/// Along which a product's result has its channels.
size_t channel_axis(const Node* product) {
  return is(product, ops().conv) ? 1 : product->rank() - 1;
}

/// Whether a constant, broadcast to the result of the product, varies with the channel and with
/// nothing else.
bool is_per_channel(const Node* constant, const Node* product) {
  const size_t from_end = product->rank() - channel_axis(product);
  if (!constant->is_constant() || constant->dtype() != product->dtype() ||
      constant->rank() < from_end)
    return false;
  const int64_t channels = product->shape()[channel_axis(product)];
  const core::Layout compact = constant->layout().without_repeats();
  return compact.element_count() == channels &&
         compact.shape()[constant->rank() - from_end] == channels;
}

/// A product with a constant weight, plus a constant for each channel.
class Layer {
 public:
  /// False unless `result` is one, and has one reader.
  bool find(const Node* result) {
    if (result->uses() != 1) return false;
    product_ = result;
    if (is(result, ops().add)) {
      const size_t side = result->input(0)->is_constant() ? 1 : 0;
      product_ = result->input(side);
      bias_ = result->input(1 - side);
      if (!is_inner(product_, ops().matmul) || !is_like(product_, result)) return false;
    } else if (is(result, ops().conv) ||
               (is(result, ops().gemm) && result->attribute<double>(3) == 1 &&
                result->attribute<double>(4) == 1)) {
      bias_ = result->input(2);
    } else if (!is(result, ops().matmul)) {
      return false;
    }
    weight_ = product_->input(1);
    // A half might not hold the scaled weight.
    const DType dtype = product_->dtype();
    if ((dtype != DType::f32 && dtype != DType::f64) || is_empty(product_)) return false;
    if (!weight_->is_constant() || weight_->dtype() != dtype || weight_->rank() < 2) return false;
    if (bias_ == nullptr) return true;
    return is_conv() ? bias_->is_constant() && bias_->dtype() == dtype
                     : is_per_channel(bias_, product_);
  }

  const Node* product() const { return product_; }
  bool is_conv() const { return is(product_, ops().conv); }
  bool has_bias() const { return bias_ != nullptr; }
  /// A weight that is shared or broadcast would take more memory once it is scaled.
  bool can_scale() const { return weight_->uses() == 1 && !weight_->layout().overlaps_itself(); }

  /// The values of a constant that is per channel, as a vector.
  Node* listed(CallGraph& graph, Node* constant) const {
    if (constant->rank() == 1) return constant;
    const int64_t channels = product_->shape()[channel_axis(product_)];
    const core::Tensor* tensor = constant->stored();
    if (tensor == nullptr) return reshaped(graph, constant, {channels});
    const size_t axis = constant->rank() - (product_->rank() - channel_axis(product_));
    return graph.add_view(*tensor,
                          {constant->dtype(), {channels}, &tensor->layout().strides()[axis]});
  }

  /// Applies add, sub, mul or div with a vector to the result.
  void apply(CallGraph& graph, Operators::Op op, Node* values) {
    const auto call = [&](Node* a, Node* b, Ints shape) {
      return graph.add(op, {a, b}, values->dtype(), shape);
    };
    const bool scales = op == ops().mul || op == ops().div;
    if (scales) {
      std::vector<int64_t> shape(is_conv() ? weight_->rank() : 1, 1);
      shape[0] = values->shape()[0];
      weight_ = call(weight_, reshaped(graph, values, shape), weight_->shape());
    }
    if (bias_ != nullptr) {
      bias_ = call(listed(graph, bias_), values, values->shape());
    } else if (!scales) {
      bias_ = op == ops().add ? values : call(graph.add_number(0), values, values->shape());
    }
  }

  /// Becomes the node being visited. A bias after a matrix product is left to `fuse_epilogue`.
  void finish(CallGraph& graph) const {
    const std::span<const Node::Argument> args = product_->args();
    if (is_conv()) {
      graph.redefine(ops().conv, {args[0], weight_, bias_, args[3], args[4], args[5], args[6]});
    } else if (bias_ == nullptr) {
      graph.redefine(ops().matmul, {args[0], weight_});
    } else {
      graph.redefine(ops().add, {graph.add(ops().matmul, {args[0], weight_}, product_->dtype(),
                                           product_->shape()),
                                 bias_});
    }
  }

 private:
  const Node* product_ = nullptr;
  Node* weight_ = nullptr;
  Node* bias_ = nullptr;
};

void fold_batch_norm(CallGraph& graph, const Node& norm) {
  Layer layer;
  if (!layer.find(norm.input(0)) || !layer.can_scale() || channel_axis(layer.product()) != 1 ||
      !is_like(layer.product(), &norm))
    return;
  for (const Node::Argument& arg : norm.args().subspan(1)) {
    if (arg.node != nullptr && (arg.node->stored() == nullptr || arg.node->dtype() != norm.dtype()))
      return;
  }
  Node* mean = norm.input(1);
  Node* variance = norm.input(2);
  Node* weight = norm.input(3);
  Node* bias = norm.input(4);
  graph.label_as(*layer.product());
  const auto call = [&](Operators::Op op, CallGraph::Arguments args) {
    return graph.add(op, args, norm.dtype(), mean->shape());
  };
  Node* deviation =
      call(ops().sqrt, {call(ops().add, {variance, graph.add_number(norm.attribute<double>(5))})});
  layer.apply(graph, ops().sub, mean);
  layer.apply(graph, ops().mul,
              call(ops().div, {weight != nullptr ? weight : graph.add_number(1), deviation}));
  if (bias != nullptr) layer.apply(graph, ops().add, bias);
  layer.finish(graph);
}

/// Infinite weights of both signs would sum to NaN where the recorded calls give infinity.
bool keeps_weights_finite(const Node& node, const core::Tensor& factors) {
  const core::Tensor compact(factors.layout().without_repeats(), factors.storage(),
                             factors.offset());
  return std::ranges::all_of(core::read_numbers(compact), [&](double factor) {
    return std::isfinite(factor) && (factor != 0 || is(&node, ops().mul));
  });
}

}  // namespace

void fold_into_weights(CallGraph& graph, Node& node) {
  if (is(&node, ops().batch_norm)) return fold_batch_norm(graph, node);
  const bool scales = is(&node, ops().mul) || is(&node, ops().div);
  const bool commutes = is(&node, ops().mul) || is(&node, ops().add);
  const size_t side = commutes && node.input(0)->is_constant() ? 1 : 0;
  Node* constant = node.input(1 - side);
  const core::Tensor* tensor = constant->stored();
  Layer layer;
  if (tensor == nullptr || !layer.find(node.input(side))) return;
  if (is(&node, ops().add) && !layer.is_conv() && !layer.has_bias()) return;
  if (!is_like(layer.product(), &node) || !is_per_channel(constant, layer.product())) return;
  if (scales && (!layer.can_scale() || !keeps_weights_finite(node, *tensor))) return;
  graph.label_as(*layer.product());
  layer.apply(graph, node.op(), layer.listed(graph, constant));
  layer.finish(graph);
}

}  // namespace opdock::rewrites
