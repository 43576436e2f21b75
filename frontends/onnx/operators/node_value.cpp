#include "operators/node_value.hpp"

#include <cstring>
#include <opdock/cpp/factories.hpp>

namespace opdock::onnx {
namespace {

template <class Stored>
void read_host_ints(const Tensor& tensor, HostInts& integers) {
  std::array<Stored, HostInts::capacity> stored{};
  tensor.read(std::as_writable_bytes(std::span(stored).first(integers.values().size())));
  std::ranges::copy(stored, integers.elements.begin());
}

template <class Stored>
void store_host_ints(Ints values, std::byte* target) {
  for (const int64_t value : values) {
    const auto stored = static_cast<Stored>(value);
    std::memcpy(target, &stored, sizeof(stored));
    target += sizeof(stored);
  }
}

}  // namespace

HostInts HostInts::of(const Tensor& tensor) {
  const od_operand& layout = tensor.layout();
  HostInts integers{static_cast<DType>(layout.dtype), layout.rank,
                    layout.rank == 0 ? 1 : layout.shape[0]};
  switch (integers.dtype) {
    case DType::i64: read_host_ints<int64_t>(tensor, integers); break;
    case DType::i32: read_host_ints<int32_t>(tensor, integers); break;
    default: read_host_ints<uint8_t>(tensor, integers); break;
  }
  return integers;
}

void HostInts::store(std::span<std::byte> target) const {
  switch (dtype) {
    case DType::i64: return store_host_ints<int64_t>(values(), target.data());
    case DType::i32: return store_host_ints<int32_t>(values(), target.data());
    default: return store_host_ints<uint8_t>(values(), target.data());
  }
}

Tensor HostInts::to_tensor(Device device) const {
  std::array<std::byte, sizeof(elements)> room{};
  const std::span bytes = std::span(room).first(values().size() * size_of(dtype));
  store(bytes);
  return from_bytes(bytes, shape(), dtype, device);
}

void NodeValue::refuse_kind() const {
  throw Error(OD_INVALID_ARGUMENT, is_empty_optional()
                                       ? "an optional is empty, but a value is needed"
                                       : "a value is not of the kind that is needed");
}

void NodeValue::read_if_small() {
  if (!tensor_ || integers() != nullptr) return;
  const od_operand& layout = tensor_.layout();
  if (layout.memory != nullptr && HostInts::can_hold(layout)) store_integers(HostInts::of(tensor_));
}

}  // namespace opdock::onnx
