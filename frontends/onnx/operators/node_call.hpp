// A node with its input tensors: all that a translation sees.
#pragma once

#include <any>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operators/node_value.hpp"
#include "reading/graph.hpp"

namespace opdock::onnx {

/// A node's attributes, by type. One without `otherwise` is required.
class Attributes {
 public:
  /// Without `has_any`, a look-up does not touch the node, which may be far from the caches.
  explicit Attributes(const NodeProto& node, bool has_any = true)
      : node_(node), has_any_(has_any) {}

  const NodeProto& node() const { return node_; }
  /// The version of the node's domain.
  int64_t opset() const { return node_.opset; }
  bool has(std::string_view name) const { return find(name) != nullptr; }
  /// Null if it is absent.
  const Attribute* find(std::string_view name) const;

  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  float real(std::string_view name, std::optional<float> otherwise = {}) const;
  std::string text(std::string_view name, std::string_view otherwise) const;
  /// These three are empty if the attribute is absent.
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  /// Of one string or a list, and empty too if it is absent. See Note [Strings].
  Ints string_codes(std::string_view name) const;
  /// From a TensorProto.DataType.
  DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  Tensor tensor(std::string_view name) const;
  const GraphProto& graph(std::string_view name) const;

 private:
  const NodeProto& node_;
  bool has_any_;
};

class NodeCall : public Attributes {
 public:
  /// It borrows all of these, and no value is null. `added` are the inputs that the frontend adds
  /// to the node's own: dynamic results, or a random key.
  NodeCall(Attributes attributes, List<const NodeValue*> inputs, List<const NodeValue*> added,
           Device host, const std::any* prepared = nullptr)
      : Attributes(attributes), inputs_(inputs), added_(added), host_(host), prepared_(prepared) {}

  /// Placeholders or constants. An absent input is false.
  const std::vector<Tensor>& inputs() const;
  const Tensor& input(size_t index) const { return value(index).as_tensor(host_); }
  /// An input as it is held, which makes no tensor of host integers.
  const NodeValue& value(size_t index) const {
    return index < inputs_.size() ? *inputs_[index] : absent_value;
  }
  /// The elements of an input whose use is `known`; empty if it is absent.
  std::vector<int64_t> known_integers(size_t index) const;
  /// A list that old opsets give as an attribute, and new ones as an input.
  std::vector<int64_t> integers_from(size_t index, std::string_view attribute) const {
    return has(attribute) ? integers(attribute) : known_integers(index);
  }

  /// A result of the translation's `data_dependent_shape`, now with its real shape.
  const Tensor& dynamic_result(size_t index) const { return added_[index]->as_tensor(host_); }
  /// For a translation that `takes_random_key`: i64[2], the node's seed and the number of its
  /// earlier runs.
  const Tensor& random_key() const { return added_[0]->as_tensor(host_); }
  /// What the translation's `prepare` or `load` gave.
  template <class T>
  const T& prepared() const {
    return std::any_cast<const T&>(*prepared_);
  }

  /// Where constants live.
  Device host() const { return host_; }
  Tensor constant(Ints values, Ints shape) const;
  /// Of rank 0. An integer dtype must be able to hold the value.
  Tensor scalar(double value, DType dtype) const;

 private:
  List<const NodeValue*> inputs_;
  List<const NodeValue*> added_;
  Device host_;
  const std::any* prepared_;
  /// Filled only for a translation that asks for all inputs at once.
  mutable std::vector<Tensor> tensors_;
};

/// The index of an axis that may count from the end.
size_t axis_index(int64_t axis, int64_t rank);
/// The same for several axes, which must differ.
std::vector<size_t> axis_indices(Ints axes, int64_t rank);
/// first, first + 1, ..., stop - 1
std::vector<int64_t> axes_between(int64_t first, int64_t stop);

/// The node makes no sense with these inputs.
[[noreturn]] void reject(const std::string& message);
/// The node makes sense, but asks for something that we lack.
[[noreturn]] void unsupported(const std::string& what);

}  // namespace opdock::onnx
