#include "tensor/tensor.hpp"

namespace opdock::core {

Tensor::Tensor(const Layout& layout, StorageRef storage, uint64_t offset)
    : layout_(layout), operand_(layout_.operand()), storage_(std::move(storage)) {
  operand_.memory = storage_->memory();
  operand_.offset = offset;
  operand_.alignment = storage_->alignment_at(offset);
}

Tensor::Tensor(const Layout& layout, std::weak_ptr<Recorder> recorder)
    : layout_(layout), operand_(layout_.operand()), recorder_(std::move(recorder)) {}

void Tensor::refuse_placeholder() const {
  refuse("this {} is a recorder's placeholder and has no elements; run the plan to get them",
         layout_.text());
}

/// Comparable between two wraps of one array, which have storages of their own.
uint64_t Tensor::position() const {
  return (device().has_addresses() ? reinterpret_cast<uintptr_t>(operand_.memory) : 0) + offset();
}

bool Tensor::may_overlap(const Tensor& other) const {
  const bool comparable = device().has_addresses() ? other.device().has_addresses()
                                                   : &device() == &other.device() &&
                                                         operand_.memory == other.operand_.memory;
  return comparable && layout_.reach() != 0 && other.layout_.reach() != 0 &&
         position() < other.position() + other.layout_.reach() &&
         other.position() < position() + layout_.reach();
}

bool Tensor::has_same_elements_as(const Tensor& other) const {
  return may_overlap(other) && position() == other.position() && layout_.walks_like(other.layout_);
}

void Tensor::check_writable(std::string_view what) const {
  if (storage()->is_read_only()) refuse("{} is read-only; write to a copy", what);
  if (layout_.overlaps_itself()) {
    refuse("{} overlaps itself (shape {}, strides {}); write to a copy", what,
           to_string(layout_.shape()), to_string(layout_.strides()));
  }
}

TensorRef make_tensor(Device& device, const Layout& layout, const StreamRef& stream) {
  return make_ref<Tensor>(layout, std::make_shared<Storage>(device, layout.reach(), stream), 0);
}

}  // namespace opdock::core
