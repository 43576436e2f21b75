// Losses.
#include "operators/choice.hpp"
#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

NllLossReduction loss_reduction(const Attributes& attributes) {
  return choice_of(attributes, "reduction", NllLossReduction::mean, {"mean", "sum", "none"});
}

void check_loss_node(const Attributes& attributes) { loss_reduction(attributes); }

Tensor loss_of_logarithms(const NodeCall& call, const Tensor& logarithms) {
  std::vector<int64_t> ignored;
  if (call.has("ignore_index")) ignored.push_back(call.integer("ignore_index"));
  return nll_loss(logarithms, call.input(1), call.input(2), 1, ignored, loss_reduction(call));
}

Results likelihood_loss_node(const NodeCall& call) {
  return {loss_of_logarithms(call, call.input(0))};
}

Results cross_entropy_loss_node(const NodeCall& call) {
  const DType dtype = call.input(0).dtype();
  const Tensor logarithms = log_softmax(widened_if_half(call.input(0)), 1);
  return {as_dtype(loss_of_logarithms(call, logarithms), dtype), as_dtype(logarithms, dtype)};
}

}  // namespace

Translations loss_translations() {
  constexpr Uses inputs = {Use::data, Use::data, Use::optional_data};
  constexpr std::string_view attributes = "ignore_index reduction";
  static constexpr Translation table[] = {
      {"NegativeLogLikelihoodLoss", 12, likelihood_loss_node, inputs, attributes, check_loss_node},
      {"SoftmaxCrossEntropyLoss", 12, cross_entropy_loss_node, inputs, attributes, check_loss_node,
       2},
  };
  return table;
}

}  // namespace opdock::onnx
