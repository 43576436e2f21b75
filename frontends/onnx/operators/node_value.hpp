// What flows between nodes: tensors, short lists of integers that stay on the host, and containers.
#pragma once

#include <array>
#include <memory>
#include <opdock/cpp/tensor.hpp>

#include "operators/container.hpp"

namespace opdock::onnx {

/// A scalar or a short list of i64, i32 or bool, such as a shape, a loop counter or a condition.
/// Arithmetic on these needs no tensor, no kernel and no wait for a device.
struct HostInts {
  static constexpr int64_t capacity = 16;

  DType dtype = DType::i64;
  /// 0 or 1.
  uint32_t rank = 0;
  int64_t count = 1;
  /// Widened to i64, whatever the dtype.
  std::array<int64_t, capacity> elements{};

  static bool can_hold(DType dtype) {
    return dtype == DType::i64 || dtype == DType::i32 || dtype == DType::boolean;
  }
  static bool can_hold(const od_operand& layout) {
    return can_hold(static_cast<DType>(layout.dtype)) &&
           (layout.rank == 0 || (layout.rank == 1 && layout.shape[0] <= capacity));
  }
  /// Reads a tensor that `can_hold` accepts. This waits for the tensor's device.
  static HostInts of(const Tensor& tensor);

  Ints shape() const { return {&count, size_t{rank}}; }
  Ints values() const { return {elements.data(), static_cast<size_t>(count)}; }
  bool has_layout_of(const HostInts& other) const {
    return dtype == other.dtype && rank == other.rank && count == other.count;
  }

  /// Writes the elements as a row-major tensor of the dtype holds them.
  void store(std::span<std::byte> target) const;
  Tensor to_tensor(Device device) const;
};

/// The content of one value of a graph: a tensor, host integers, both with the same elements, or a
/// container. A default-made one is false, and stands for "absent". Assigning to one reuses its
/// memory, so a loop's counter allocates nothing after the first round.
class NodeValue {
 public:
  NodeValue() = default;
  NodeValue(Tensor tensor) : tensor_(std::move(tensor)) {}
  explicit NodeValue(const HostInts& integers) { set(integers); }
  explicit NodeValue(Container container)
      : container_(std::make_shared<const Container>(std::move(container))) {}
  NodeValue(const NodeValue& other) { *this = other; }
  NodeValue(NodeValue&&) noexcept = default;
  NodeValue& operator=(const NodeValue& other);
  NodeValue& operator=(NodeValue&&) noexcept = default;
  ~NodeValue() = default;

  explicit operator bool() const { return tensor_ || integers() != nullptr || container_; }
  DType dtype() const { return integers() != nullptr ? integers_->dtype : own_tensor().dtype(); }
  Ints shape() const { return integers() != nullptr ? integers_->shape() : own_tensor().shape(); }

  /// Null if the elements are not at hand.
  const HostInts* integers() const { return has_integers_ ? integers_.get() : nullptr; }
  /// Absent if there are only integers.
  const Tensor& tensor() const { return tensor_; }
  /// Makes a tensor of the integers if there is none yet, and keeps it. So threads may share a
  /// value only once it has its tensor.
  const Tensor& as_tensor(Device host) const {
    if (!tensor_ && integers() != nullptr) tensor_ = integers_->to_tensor(host);
    return own_tensor();
  }

  /// Null unless it is one.
  const Container* container() const { return container_.get(); }
  bool is_empty_optional() const { return std::get_if<EmptyOptional>(container()) != nullptr; }
  template <class Kind>
  const Kind& as() const {
    const Kind* content = std::get_if<Kind>(container());
    if (content == nullptr) refuse_kind();
    return *content;
  }

  void set(Tensor tensor) {
    tensor_ = std::move(tensor);
    container_ = nullptr;
    has_integers_ = false;
  }
  void set(const HostInts& integers) {
    tensor_ = {};
    container_ = nullptr;
    store_integers(integers);
  }
  /// Gives a small tensor of integers its host form too. A placeholder stays as it is, and so does
  /// a weight, whose elements may be yet to compute.
  void read_if_small();

 private:
  /// Kinds are checked at load, but only a run can tell whether an optional is empty.
  [[noreturn]] void refuse_kind() const;
  const Tensor& own_tensor() const {
    if (container_) refuse_kind();
    return tensor_;
  }
  void store_integers(const HostInts& integers) {
    if (!integers_) integers_ = std::make_unique<HostInts>();
    *integers_ = integers;
    has_integers_ = true;
  }

  mutable Tensor tensor_;
  std::unique_ptr<HostInts> integers_;
  std::shared_ptr<const Container> container_;
  bool has_integers_ = false;
};

inline NodeValue& NodeValue::operator=(const NodeValue& other) {
  if (this == &other) return *this;
  tensor_ = other.tensor_;
  container_ = other.container_;
  has_integers_ = false;
  if (const HostInts* integers = other.integers()) store_integers(*integers);
  return *this;
}

/// What an input that a node leaves out holds.
inline const NodeValue absent_value;

}  // namespace opdock::onnx
