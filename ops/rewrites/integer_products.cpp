// Products of dequantized tensors become products of their 8-bit integers: the QDQ form of a model
// then runs as its QOperator form does. The sums are exact where the recorded ones were rounded, so
// a requantized result beside a tie may differ by one step.
#include <cmath>

#include "rewrites/matching.hpp"

namespace opdock::rewrites {
namespace {

/// Sums of so many products of two differences of bytes fit i32.
constexpr int64_t most_terms = 32768;

bool is_byte(DType dtype) { return dtype == DType::i8 || dtype == DType::u8; }

/// Whether it is a stored constant whose magnitudes are all below `bound`.
bool is_bounded(const Node* node, double bound) {
  return Rewriter::holds_only(*node, [&](double value) { return std::abs(value) < bound; });
}

/// The last arguments of `quantize` or `dequantize`, for a whole tensor of bytes.
struct TensorScale {
  Node* scale = nullptr;
  Node* zero_point = nullptr;

  /// False unless no product with the scale can overflow or underflow.
  static TensorScale of(const Node::Arguments& args, DType dtype) {
    if (args.empty() || !is_byte(dtype)) return {};
    Node* scale = args[1].node;
    Node* zero_point = args[2].node;
    const double value = scale->scalar().value_or(0);
    if (scale->is_number() || !(value > 0x1p-40 && value < 0x1p40) || zero_point->is_number() ||
        zero_point->dtype() != dtype || !zero_point->scalar())
      return {};
    return {scale, zero_point};
  }

  explicit operator bool() const { return scale != nullptr; }
  bool operator==(const TensorScale& other) const {
    return *this && other && scale->scalar() == other.scale->scalar() &&
           zero_point->dtype() == other.zero_point->dtype() &&
           zero_point->scalar() == other.zero_point->scalar();
  }
};

/// Whether `parameter`, which broadcasts to `whole`, varies along no axis but `axis`.
bool varies_only_along(const Node* parameter, const Node* whole, size_t axis) {
  const int64_t count = parameter->layout().element_count();
  const size_t from_end = whole->rank() - axis;
  return !parameter->is_number() &&
         (count == 1 || (from_end <= parameter->rank() &&
                         parameter->shape()[parameter->rank() - from_end] == count));
}

Node* as_vector(Rewriter& graph, Node* x) {
  return reshaped(graph, x, {x->layout().element_count()});
}

/// A matmul, gemm or conv of two dequantized tensors.
class IntegerProduct {
 public:
  IntegerProduct(Rewriter& graph, const Node* product)
      : graph_(graph), product_(product), is_conv_(is(product, ops().conv)) {
    if ((!is_conv_ && !is_plain_product(product)) || product->dtype() != DType::f32 ||
        is_empty(product) || !is(product->input(0), ops().dequantize))
      return;
    const Node* real = product->input(1);
    Node* x = product->input(0)->input(0);
    x_scale_ = TensorScale::of(product->input(0)->args(), x->dtype());
    const int64_t terms = is_conv_ ? element_count(real->shape().subspan(1)) : x->shape().back();
    if (!x_scale_ || x->shape() != product->input(0)->shape() || terms > most_terms) return;
    weight_ = source_of(graph, real, ops().dequantize);
    if (weight_.args.empty()) return;
    const Node* values = weight_.args[0].node;
    const size_t axis = is_conv_ || weight_.is_transposed ? 0 : real->rank() - 1;
    if (is_byte(values->dtype()) && values->rank() == real->rank() &&
        values->layout().element_count() == real->layout().element_count() &&
        weight_.args[2].node->dtype() == values->dtype() &&
        varies_only_along(weight_scale(), values, axis) && is_bounded(weight_scale(), 0x1p40) &&
        varies_only_along(weight_.args[2].node, values, axis))
      x_ = x;
  }

  /// Whether it is such a product, and the device has a kernel that `op` leads to.
  bool can_become(Operators::Op op) const {
    return x_ != nullptr && (graph_.has_kernel(op, x_->dtype()) ||
                             graph_.has_kernel(ops().int_matmul, x_->dtype()) ||
                             (is_conv_ && graph_.has_kernel(ops().int_conv, x_->dtype())));
  }
  bool is_conv() const { return is_conv_; }
  DType dtype() const { return x_->dtype(); }
  Node* bias() const { return product_->input(2); }

  /// What one step of a sum is worth, as a vector.
  Node* step() const {
    Node* scales = as_vector(graph_, weight_scale());
    return graph_.add(ops().mul, {reshaped(graph_, x_scale_.scale, {}), scales}, DType::f32,
                      scales->shape());
  }

  /// The bias in steps of the sums, if it is dequantized from those.
  Node* integer_bias() const {
    const Node::Arguments args = source_of(graph_, bias(), ops().dequantize).args;
    const int64_t channels = is_conv_ ? product_->shape()[1] : product_->shape().back();
    if (args.empty() || args[0].node->dtype() != DType::i32 || bias()->shape() != Ints{channels} ||
        args[0].node->shape() != Ints{channels} || !is_bounded(args[2].node, 0.5) ||
        args[1].node->stored() == nullptr)
      return nullptr;
    const std::vector<double> own = Rewriter::distinct_elements(*args[1].node);
    const std::vector<double> of_weight = Rewriter::distinct_elements(*weight_scale());
    const double of_x = x_scale_.scale->scalar().value_or(0);
    for (size_t i = 0; i < std::max(own.size(), of_weight.size()); ++i) {
      if (!is_near(own[i % own.size()], of_x * of_weight[i % of_weight.size()], DType::f32))
        return nullptr;
    }
    return args[0].node;
  }

  /// The arguments of an integer operator, which has its own `before` and `after` the zero points.
  Node::Arguments arguments(Rewriter::Arguments before, Rewriter::Arguments after) const {
    Node* weight = weight_.args[0].node;
    const bool is_unsigned = weight->dtype() == DType::u8;
    const auto as_signed = [&](Node* bytes) {
      return is_unsigned ? graph_.add(ops().bitcast, {bytes, od_box_dtype(raw(DType::i8))},
                                      DType::i8, bytes->shape())
                         : bytes;
    };
    if (weight_.is_transposed)
      weight = graph_.add(ops().transpose, {weight}, weight->dtype(), product_->input(1)->shape());
    Node::Arguments args;
    const auto append = [&](Rewriter::Arguments more) {
      for (const Node::Argument& arg : more) args.push_back(arg);
    };
    append({x_, as_signed(weight)});
    append(before);
    append({x_scale_.zero_point, as_signed(as_vector(graph_, weight_.args[2].node)),
            od_box_bool(is_unsigned ? 1 : 0)});
    append(after);
    if (is_conv_) {
      const Node::Arguments recorded = product_->args();
      append(Rewriter::Arguments(recorded).subspan(3));
    }
    return args;
  }

 private:
  Node* weight_scale() const { return weight_.args[1].node; }

  Rewriter& graph_;
  const Node* product_;
  bool is_conv_;
  /// Null if it is no such product.
  Node* x_ = nullptr;
  TensorScale x_scale_;
  Source weight_;
};

/// `node` in the integers that it was dequantized from with `scale`, if all calls since then
/// have only moved or chosen elements. Else null.
Node* still_quantized(Rewriter& graph, const Node* node, const TensorScale& scale, int depth) {
  const Operators& op = ops();
  const DType dtype = scale.zero_point->dtype();
  if (is(node, op.dequantize)) {
    Node* values = node->input(0);
    return TensorScale::of(node->args(), values->dtype()) == scale &&
                   values->shape() == node->shape()
               ? values
               : nullptr;
  }
  const bool moves = is(node, op.reshape) || is(node, op.permute) || is(node, op.transpose) ||
                     is(node, op.slice) ||
                     (is_inner(node, op.max_pool) && graph.has_kernel(op.max_pool, dtype));
  Node* values =
      moves && depth > 0 ? still_quantized(graph, node->input(0), scale, depth - 1) : nullptr;
  if (values == nullptr) return nullptr;
  Node::Arguments args = node->args();
  args[0] = values;
  return graph.add(node->op(), args, dtype, node->shape());
}

}  // namespace

void drop_requantization(Rewriter& graph, Node& node) {
  constexpr int most_moves = 3;
  const TensorScale scale = TensorScale::of(node.args(), node.dtype());
  if (!scale || node.input(0)->shape() != node.shape()) return;
  if (Node* values = still_quantized(graph, node.input(0), scale, most_moves)) {
    redefine_as_reshape(graph, node, values);
    if (values->shape() == node.shape()) graph.substitute(*values);
  }
}

void requantize_in_product(Rewriter& graph, Node& node) {
  const TensorScale out = TensorScale::of(node.args(), node.dtype());
  const bool has_relu = is_inner(node.input(0), ops().relu);
  const Node* real = has_relu ? node.input(0)->input(0) : node.input(0);
  if (!out || real->uses() != 1 || real->shape() != node.shape()) return;
  const IntegerProduct product(graph, real);
  const Operators::Op op = product.is_conv() ? ops().quantized_conv : ops().quantized_matmul;
  if (!product.can_become(op) || product.dtype() != node.dtype()) return;
  Node* bias = product.bias() != nullptr ? product.integer_bias() : nullptr;
  if (bias == nullptr && product.bias() != nullptr) return;
  graph.label_as(*real);
  Node* step = product.step();
  Node* factor =
      graph.add(ops().div, {step, reshaped(graph, out.scale, {})}, DType::f32, step->shape());
  graph.redefine(op,
                 product.arguments({factor, out.zero_point}, {bias, od_box_int(has_relu ? 1 : 0)}));
}

void multiply_in_integers(Rewriter& graph, Node& node) {
  const IntegerProduct product(graph, &node);
  if (!product.can_become(product.is_conv() ? ops().int_conv : ops().scaled_matmul)) return;
  Node* bias = product.bias();
  if (!product.is_conv())
    return graph.redefine(ops().scaled_matmul, product.arguments({product.step()}, {bias}));
  const auto per_filter = [&](Node* values) {
    std::vector<int64_t> shape(node.rank() - 1, 1);
    shape[0] = values->shape()[0];
    return reshaped(graph, values, shape);
  };
  Node* sums = graph.add(ops().int_conv, product.arguments({}, {}), DType::i32, node.shape());
  Node* real =
      graph.add(ops().cast, {sums, od_box_dtype(raw(DType::f32))}, DType::f32, node.shape());
  Node* step = per_filter(product.step());
  if (bias == nullptr) return graph.redefine(ops().mul, {real, step});
  graph.redefine(ops().add,
                 {graph.add(ops().mul, {real, step}, DType::f32, node.shape()), per_filter(bias)});
}

void scale_in_product(Rewriter& graph, Node& node) {
  for (const size_t side : {0U, 1U}) {
    const Node* real = node.input(side);
    Node* scale = node.input(1 - side);
    if (!is_inner(real, ops().cast) || node.dtype() != DType::f32 || !is_like(real, &node) ||
        !is_inner(real->input(0), ops().int_matmul) || scale->dtype() != DType::f32 ||
        !varies_only_along(scale, &node, node.rank() - 1))
      continue;
    const Node* sums = real->input(0);
    if (!graph.has_kernel(ops().scaled_matmul, sums->call().type)) return;
    const Node::Arguments args = sums->args();
    graph.label_as(*sums);
    return graph.redefine(ops().scaled_matmul,
                          {args[0], args[1], as_vector(graph, scale), args[2], args[3], args[4]});
  }
}

}  // namespace opdock::rewrites
