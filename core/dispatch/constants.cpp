#include "dispatch/constants.hpp"

#include "tensor/transfer.hpp"

namespace opdock::core {

using ConstantCopies = std::vector<std::pair<Signature, std::weak_ptr<Storage>>>;
struct ConstantRecord : ConstantCopies {};

namespace {

struct CopiesMutex : ForkSafeMutex {};

Layout bytes_layout(uint64_t bytes) { return {DType::u8, {static_cast<int64_t>(bytes)}}; }

/// Replaces the buffer's memory by the copy filed under `signature`, which `make` makes if need be.
template <class Make>
void use_copy(Buffer& buffer, Signature signature, Make make) {
  signature.add_address(buffer.device);
  signature.add(buffer.storage->version());
  signature.add(buffer.offset);
  signature.add(buffer.bytes);
  std::unique_lock lock(immortal<CopiesMutex>());
  if (!buffer.storage->constant) buffer.storage->constant = std::make_shared<ConstantRecord>();
  ConstantCopies& copies = *buffer.storage->constant;
  const auto find = [&] {
    const auto found = std::ranges::find(copies, signature, &ConstantCopies::value_type::first);
    return found != copies.end() ? found->second.lock() : nullptr;
  };
  StorageRef copy = find();
  if (!copy) {
    lock.unlock();
    const StorageRef made = make();
    lock.lock();
    std::erase_if(copies, [](const auto& entry) { return entry.second.expired(); });
    copies.emplace_back(signature, made);
    copy = find();
  }
  lock.unlock();
  buffer.storage = std::move(copy);
  buffer.offset = 0;
  buffer.bytes = buffer.storage->bytes();
}

/// Weights that are broadcast over a batch are the same weights, whatever its size.
Layout without_leading_repeats(const Layout& layout) {
  size_t first = 0;
  while (first < layout.rank() && (layout.shape()[first] == 1 || layout.strides()[first] == 0))
    ++first;
  return {layout.dtype(), layout.shape().subspan(first), layout.strides().data() + first};
}

void move_to_device(Buffer& buffer) {
  if (buffer.device->shares_memory_with(buffer.storage->device())) return;
  use_copy(buffer, {}, [&] {
    return copy_to(Tensor(bytes_layout(buffer.bytes), buffer.storage, buffer.offset),
                   *buffer.device)
        ->storage();
  });
}

StorageRef pack(Buffer source, uint32_t threads) {
  move_to_device(source);
  Device& device = *source.device;
  const Buffer::Packing& packing = *source.packing;
  const StreamRef stream = device.current_stream();
  const Tensor constant(packing.layout, source.storage, source.offset);
  const TensorRef packed = make_tensor(device, bytes_layout(packing.request->bytes), stream);
  source.storage->use(stream, Access::read);

  const od_value arg = od_box_operand(&constant.operand());
  const od_operand* output = &packed->operand();
  const od_invocation call{.struct_size = sizeof(od_invocation),
                           .arg_count = 1,
                           .args = &arg,
                           .output_count = 1,
                           .threads = threads,
                           .outputs = &output,
                           .device = device.info().handle,
                           .stream = handle_of(stream)};
  check(packing.kernel->kernel.pack(packing.kernel->state, packing.request->format.c_str(), &call),
        fmt::format("{} on {}: packing", packing.kernel->kernel.operator_name, device.name()));
  return packed->storage();
}

}  // namespace

void place_constant(Buffer& buffer, uint32_t threads) {
  if (!buffer.packing) return move_to_device(buffer);
  const PreparedKernel::Packing& request = *buffer.packing->request;
  Signature signature;
  signature.add_bytes(request.format.data(), request.format.size());
  signature.add(request.bytes);
  without_leading_repeats(buffer.packing->layout).add_to(signature);
  use_copy(buffer, std::move(signature), [&] { return pack(buffer, threads); });
  buffer.packing = nullptr;
}

}  // namespace opdock::core
