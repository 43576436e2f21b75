// A layout over a storage, or a recorder's placeholder.
#pragma once

#include <span>

#include "base/counted.hpp"
#include "base/recycler.hpp"
#include "tensor/layout.hpp"
#include "tensor/storage.hpp"

struct od_tensor {};

namespace opdock::core {

class Recorder;

class Tensor final : public od_tensor, public RefCounted<Tensor> {
 public:
  /// The layout must lie inside the storage.
  [[gnu::always_inline]] Tensor(const Layout& layout, StorageRef storage, uint64_t offset)
      : device_(&storage->device()),
        has_memory_(storage->lazy() == nullptr),
        is_imported_(storage->is_external() && device_->has_interop() && !device_->has_addresses()),
        position_(storage->position_at(offset)),
        layout_(layout),
        operand_(layout_.operand()),
        storage_(std::move(storage)) {
    operand_.memory = storage_->memory();
    operand_.offset = offset;
    operand_.alignment = alignment_of(position_, device_->info().alignment);
  }
  /// A placeholder, for the node with this id in the recorder's graph.
  Tensor(const Layout& layout, std::weak_ptr<Recorder> recorder, uint32_t node_id);
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;

  static void* operator new(size_t /*bytes*/) { return Recycler<Tensor>::allocate(1); }
  static void operator delete(void* block) {
    Recycler<Tensor>::deallocate(static_cast<Tensor*>(block), 1);
  }

  const Layout& layout() const { return layout_; }
  const od_operand& operand() const { return operand_; }
  uint64_t offset() const { return operand_.offset; }
  bool is_placeholder() const { return device_ == nullptr; }
  /// False for a placeholder and for a weight.
  bool has_memory() const { return has_memory_; }
  const std::weak_ptr<Recorder>& recorder() const { return recorder_; }
  uint32_t node_id() const { return node_id_; }

  /// Both refuse a placeholder.
  const StorageRef& storage() const {
    if (is_placeholder()) refuse_placeholder();
    return storage_;
  }
  Device& device() const {
    if (is_placeholder()) refuse_placeholder();
    return *device_;
  }

  /// See Storage::position_at. It is comparable between two wraps of one array.
  uint64_t position() const { return position_; }
  /// Whether it is another library's device memory, which may have other handles as well.
  bool is_imported() const { return is_imported_; }
  /// The driver's address of the first element, which is comparable between such handles. The
  /// device must have the interop extension, and the tensor elements.
  uint64_t native_address() const;
  /// Whether the ranges of memory that the two span meet.
  bool may_overlap(const Tensor& other) const {
    if ((is_imported_ || other.is_imported_) && operand_.memory != other.operand_.memory)
      return overlaps_natively(other);
    return position() < other.position() + other.layout_.span_bytes() &&
           other.position() < position() + layout_.span_bytes() && is_comparable_with(other);
  }
  bool has_same_elements_as(const Tensor& other) const;
  /// Refuses a tensor that is read-only or overlaps itself.
  void check_writable(std::string_view what) const;

 private:
  [[noreturn]] void refuse_placeholder() const;
  /// Whether both have elements, and their positions count from the same place.
  bool is_comparable_with(const Tensor& other) const;
  bool overlaps_natively(const Tensor& other) const;

  Device* device_ = nullptr;
  bool has_memory_ = false;
  bool is_imported_ = false;
  uint32_t node_id_ = 0;
  uint64_t position_ = 0;
  Layout layout_;
  od_operand operand_;
  StorageRef storage_;
  std::weak_ptr<Recorder> recorder_;
};

using TensorRef = Ref<Tensor>;

inline Tensor& tensor_from(od_tensor* handle, std::string_view what) {
  return static_cast<Tensor&>(required(handle, what));
}

/// Another tensor over the same memory, or for a weight over its plain elements. Refuses a
/// placeholder.
TensorRef with_memory(const Tensor& tensor);

/// Of garbage. `layout` is dense.
TensorRef make_tensor(Device& device, const Layout& layout, const StreamRef& stream);

}  // namespace opdock::core
