#include "tensor/tensor.hpp"

namespace opdock::core {

Tensor::Tensor(const Layout& layout, std::weak_ptr<Recorder> recorder, uint32_t node_id)
    : node_id_(node_id),
      layout_(layout),
      operand_(layout_.operand()),
      recorder_(std::move(recorder)) {}

void Tensor::refuse_placeholder() const {
  refuse("this {} is a recorder's placeholder and has no elements; run the plan to get them",
         layout_.text());
}

bool Tensor::is_comparable_with(const Tensor& other) const {
  if (layout_.span_bytes() == 0 || other.layout_.span_bytes() == 0) return false;
  return device().has_addresses()
             ? other.device().has_addresses()
             : &device() == &other.device() && operand_.memory == other.operand_.memory;
}

uint64_t Tensor::native_address() const {
  void* native = nullptr;
  uint64_t native_offset = 0;
  device().call(device().interop().export_memory, operand_.memory, offset(), &native,
                &native_offset);
  return reinterpret_cast<uintptr_t>(native) + native_offset;
}

bool Tensor::overlaps_natively(const Tensor& other) const {
  if (device_ != other.device_ || layout_.span_bytes() == 0 || other.layout_.span_bytes() == 0)
    return false;
  const uint64_t ours = native_address();
  const uint64_t theirs = other.native_address();
  return ours < theirs + other.layout_.span_bytes() && theirs < ours + layout_.span_bytes();
}

bool Tensor::has_same_elements_as(const Tensor& other) const {
  return is_comparable_with(other) && position() == other.position() &&
         layout_.walks_like(other.layout_);
}

void Tensor::check_writable(std::string_view what) const {
  if (storage()->is_read_only()) {
    refuse(
        "{} is read-only, or is a copy of memory that could not be shared, which a write would "
        "miss; write to a copy of your own, and assign that back",
        what);
  }
  if (layout_.overlaps_itself()) {
    refuse("{} overlaps itself (shape {}, strides {}); write to a copy", what,
           to_string(layout_.shape()), to_string(layout_.strides()));
  }
}

TensorRef with_memory(const Tensor& tensor) {
  const StorageRef& storage = tensor.storage();
  return make_ref<Tensor>(tensor.layout(),
                          tensor.has_memory() ? storage : storage->lazy()->materialize(),
                          tensor.offset());
}

[[gnu::flatten]] TensorRef make_tensor(Device& device, const Layout& layout,
                                       const StreamRef& stream) {
  return make_ref<Tensor>(
      layout,
      std::allocate_shared<Storage>(Recycler<Storage>(), device, layout.span_bytes(), stream), 0);
}

}  // namespace opdock::core
