#include "dispatch/constants.hpp"

#include "dispatch/derivation.hpp"

namespace opdock::core {
namespace {

/// Weights that are broadcast over a batch are the same weights, whatever its size.
Layout without_leading_repeats(const Layout& layout) {
  size_t first = 0;
  while (first < layout.rank() && (layout.shape()[first] == 1 || layout.strides()[first] == 0))
    ++first;
  return {layout.dtype(), layout.shape().subspan(first), layout.strides().data() + first};
}

ConstantPart part_of(const Buffer& buffer) { return {buffer.storage, buffer.offset, buffer.bytes}; }

ConstantName name_of_copy(const Buffer& buffer) {
  ConstantName name;
  name.add(part_of(buffer));
  name.add_bytes(&buffer.device, sizeof(void*));
  if (buffer.packing) {
    const PreparedKernel::Packing& request = *buffer.packing->request;
    name.add_bytes(request.format.data(), request.format.size());
    name.add(request.bytes);
    name.add(without_leading_repeats(buffer.packing->layout));
  }
  return name;
}

StorageRef pack(const Buffer& buffer, ConstantMaker& maker, uint32_t threads) {
  Device& device = *buffer.device;
  const Buffer::Packing& packing = *buffer.packing;
  const ConstantPart source = maker.fetch(part_of(buffer), device);
  const Tensor constant(packing.layout, source.storage, source.offset);
  const Tensor packed(Layout(DType::u8, {static_cast<int64_t>(packing.request->bytes)}),
                      allocate_constant(device, packing.request->bytes), 0);
  const StreamRef stream = device.current_stream();
  source.storage->use(stream, Access::read);
  packed.storage()->use(stream, Access::write);

  const od_value arg = od_box_operand(&constant.operand());
  const od_operand* output = &packed.operand();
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
  maker.put_away(source);
  return packed.storage();
}

StorageRef make_copy(const Buffer& buffer, ConstantMaker& maker, uint32_t threads) {
  if (buffer.packing) return pack(buffer, maker, threads);
  StorageRef copy = allocate_constant(*buffer.device, buffer.bytes);
  maker.write(part_of(buffer), copy);
  return copy;
}

}  // namespace

void place_constants(std::vector<Buffer*> buffers, uint32_t threads) {
  std::erase_if(buffers, [](const Buffer* buffer) {
    return !buffer->packing && buffer->device->shares_memory_with(buffer->storage->device()) &&
           derivation_of(*buffer->storage) == nullptr;
  });
  // A constant is held twice while it is copied, which adds least to the peak at the start.
  std::ranges::sort(buffers, [](const Buffer* a, const Buffer* b) {
    return a->bytes != b->bytes ? a->bytes > b->bytes : a < b;
  });
  ConstantMaker maker(threads);
  for (Buffer* buffer : buffers) {
    const ConstantName name = name_of_copy(*buffer);
    StorageRef copy = find_copy(name);
    if (!copy) copy = file_copy(name, make_copy(*buffer, maker, threads));
    buffer->storage = std::move(copy);
    buffer->offset = 0;
    buffer->bytes = buffer->storage->bytes();
    buffer->packing = nullptr;
  }
  maker.put_all_away_again();
}

}  // namespace opdock::core
