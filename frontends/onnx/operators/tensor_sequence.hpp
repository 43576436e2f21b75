// An ONNX sequence: a list of tensors.
#pragma once

#include <memory>
#include <opdock/cpp/tensor.hpp>
#include <vector>

namespace opdock::onnx {

/// It never changes, so values and threads may share it. It is a balanced tree, and an edited copy
/// shares all but one path with its source. So a loop that makes n edits takes time n log n.
class TensorSequence {
 public:
  /// Throws past the limit on a sequence's length.
  static void check_length(uint64_t length);

  TensorSequence() = default;
  explicit TensorSequence(List<Tensor> items);

  size_t size() const;
  const Tensor& operator[](size_t index) const;
  std::vector<Tensor> items() const;

  /// `index` is at most the size.
  TensorSequence with(size_t index, const Tensor& item) const;
  TensorSequence without(size_t index) const;

  struct Node;

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace opdock::onnx
