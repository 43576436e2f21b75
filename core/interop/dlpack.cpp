#include "interop/dlpack.hpp"

#include <cstdlib>

#include "plugins/catalog.hpp"
#include "plugins/choice.hpp"
#include "tensor/number.hpp"
#include "tensor/transfer.hpp"

namespace opdock::core {
namespace {

/// DLPack has a type for plain host memory, and two for memory that a driver has pinned.
bool is_host_memory(int32_t type) { return type == dlpack::cpu || type == 3 || type == 11; }

bool can_adopt(const Device& device, DlpackDevice place) {
  if (is_host_memory(place.type)) return device.has_addresses();
  if (!device.has_interop()) return false;
  const DlpackDevice own = dlpack_device_of(device);
  return own.type == place.type && own.id == place.id;
}

struct Exported {
  dlpack::Managed managed{};
  TensorRef tensor;
  bool awaits_consumer = false;
};

void release_exported(dlpack::Managed* managed) {
  const std::unique_ptr<Exported> exported(static_cast<Exported*>(managed->context));
  Device& device = exported->tensor->device();
  if (!exported->awaits_consumer || !device.can_clean_up()) return;
  bool is_kept = false;
  od_status_free(guard([&] {
    const StorageRef& storage = exported->tensor->storage();
    device.dropped_tensors().keep_export(
        {storage, storage->bytes(), &storage->dropped_export(), storage->is_external()});
    is_kept = true;
  }));
  if (!is_kept) od_status_free(device.interop().wait_idle(device.info().handle));
}

/// Gives whether the runtime's own order of work covers the consumer's too.
bool order_before(const Tensor& tensor, od_native_stream consumer) {
  Device& device = tensor.device();
  const StreamRef stream = device.current_stream();
  if (!stream) return !device.has_interop();
  tensor.storage()->use(stream, Access::read);
  if (!device.has_interop()) {
    stream->synchronize();
    return true;
  }
  if (consumer == OD_NO_NATIVE_STREAM) return false;
  if (consumer == device.interop().export_stream(device.info().handle, stream->handle()))
    return true;
  device.call(device.interop().hold_back_native, stream->handle(), consumer);
  return false;
}

/// The elements of a view, with each axis that runs backwards turned round.
struct Forwards {
  explicit Forwards(const dlpack::View& view) {
    if (view.dtype_lanes != 1)
      fail(OD_UNSUPPORTED, "its elements have {} lanes; make them an axis", view.dtype_lanes);
    const auto dtype = static_cast<DType>(OD_DTYPE(view.dtype_code, view.dtype_bits));
    if (name_of(dtype).empty()) {
      fail(OD_UNSUPPORTED, "no dtype has DLPack's code {} and {} bits; convert the tensor first",
           view.dtype_code, view.dtype_bits);
    }
    if (view.rank < 0) refuse("its rank is {}", view.rank);
    if (view.byte_offset > max_bytes)
      refuse("the offset {} is over the limit of 2^58 bytes", view.byte_offset);
    layout = checked_layout(raw(dtype), static_cast<uint32_t>(view.rank), view.shape);
    start = static_cast<int64_t>(view.byte_offset);
    if (view.strides == nullptr || layout.element_count() == 0) return;

    std::array<int64_t, max_rank> strides{};
    for (size_t axis = 0; axis < layout.rank(); ++axis) {
      // The bound keeps the lowest integer from overflowing. The layout refuses either.
      strides[axis] = std::abs(std::max(view.strides[axis], -INT64_MAX));
      if (view.strides[axis] < 0 && view.shape[axis] > 1) turned.push_back(axis);
    }
    layout = checked_layout(raw(dtype), layout.rank(), view.shape, strides.data());
    for (const size_t axis : turned)
      start -= (view.shape[axis] - 1) * strides[axis] * static_cast<int64_t>(size_of(dtype));
  }

  Layout layout;
  /// In bytes from `data`.
  int64_t start = 0;
  std::vector<size_t> turned;
};

/// Of row-major elements.
void reverse_axis(std::vector<std::byte>& bytes, const Layout& layout, size_t axis) {
  const auto step = layout.strides()[axis] * static_cast<int64_t>(size_of(layout.dtype()));
  const int64_t block = step * layout.shape()[axis];
  for (auto first = bytes.begin(); first != bytes.end(); first += block) {
    for (auto low = first, high = first + block - step; low < high; low += step, high -= step)
      std::swap_ranges(low, low + step, high);
  }
}

TensorRef copy_of(const Forwards& source, Device& device, od_memory memory, uint64_t offset) {
  const Layout dense = source.layout.row_major();
  const StreamRef stream = device.current_stream();
  std::vector<std::byte> bytes(dense.byte_count());
  download({device, handle_of(stream), memory, offset, source.layout}, bytes.data());
  for (const size_t axis : source.turned) reverse_axis(bytes, dense, axis);
  if (dense.dtype() == DType::boolean) normalize_bools(bytes);
  TensorRef copy = make_tensor(device, dense, stream);
  write_tensor(*copy, bytes.data());
  // The caller asked to share, and so would expect a write to reach the producer's memory.
  copy->storage()->make_read_only();
  return copy;
}

}  // namespace

DlpackDevice dlpack_device_of(const Device& device) {
  DlpackDevice place{dlpack::cpu, 0};
  if (device.has_interop()) {
    device.interop().identify(device.info().handle, &place.type, &place.id);
  } else if (!device.has_addresses()) {
    fail(OD_UNSUPPORTED,
         "{}: its plugin lacks the interop extension, so its memory cannot be shared; move the "
         "tensor to the host",
         device.name());
  }
  return place;
}

Device& device_for(DlpackDevice wanted) {
  if (is_host_memory(wanted.type)) {
    // Where only the reference is installed there is no default, and host memory still has a home.
    Device* preferred = nullptr;
    od_status_free(guard([&] { preferred = &default_device(); }));
    if (preferred != nullptr && preferred->is_host()) return *preferred;
    const std::vector<Device*> hosts = host_devices();
    if (!hosts.empty()) return *hosts[0];
  }
  for (Plugin* plugin : Catalog::instance().load_all()) {
    for (size_t i = 0; i < plugin->device_count(); ++i) {
      if (can_adopt(plugin->device(i), wanted)) return plugin->device(i);
    }
  }
  fail(OD_NOT_FOUND,
       "no plugin has the device of DLPack's type {} and id {}; install its backend, or move the "
       "tensor to the host",
       wanted.type, wanted.id);
}

dlpack::Managed* export_tensor(Tensor& tensor, od_native_stream consumer) {
  if (!tensor.has_memory()) return export_tensor(*with_memory(tensor), consumer);
  const Device& device = tensor.device();
  const DlpackDevice place = dlpack_device_of(device);
  const od_operand& operand = tensor.operand();
  dlpack::View view{.device_type = place.type,
                    .device_id = place.id,
                    .rank = static_cast<int32_t>(operand.rank),
                    .dtype_code = static_cast<uint8_t>(OD_DTYPE_CODE(operand.dtype)),
                    .dtype_bits = static_cast<uint8_t>(OD_DTYPE_BITS(operand.dtype)),
                    .dtype_lanes = 1,
                    .shape = operand.shape,
                    .strides = operand.strides};
  if (tensor.layout().element_count() != 0 && device.has_interop()) {
    device.call(device.interop().export_memory, operand.memory, operand.offset, &view.data,
                &view.byte_offset);
  } else if (tensor.layout().element_count() != 0) {
    view.data = static_cast<std::byte*>(operand.memory) + operand.offset;
  }
  auto exported = std::make_unique<Exported>();
  exported->awaits_consumer = !order_before(tensor, consumer);
  exported->tensor = share(tensor);
  if (!tensor.storage()->is_read_only()) tensor.storage()->mark_as_exported();
  exported->managed = {.major = dlpack::major_version,
                       .context = exported.get(),
                       .deleter = release_exported,
                       .flags = tensor.storage()->is_read_only() ? dlpack::read_only : 0,
                       .view = view};
  return &exported.release()->managed;
}

TensorRef import_tensor(dlpack::Managed& managed, Device* device, bool may_copy) {
  if (managed.major != dlpack::major_version) {
    fail(OD_UNSUPPORTED, "it is of DLPack {}.{}, but this opdock speaks 1.x; ask for that version",
         managed.major, managed.minor);
  }
  const dlpack::View& view = managed.view;
  const DlpackDevice place{view.device_type, view.device_id};
  Device& owner = device != nullptr ? *device : device_for(place);
  if (!can_adopt(owner, place)) {
    fail(OD_UNSUPPORTED,
         "{} cannot use memory of DLPack's device type {} and id {}; leave the device open, and "
         "move the tensor afterwards",
         owner.name(), place.type, place.id);
  }
  const Forwards source(view);
  const Layout& layout = source.layout;
  od_memory memory = nullptr;
  uint64_t offset = 0;
  if (layout.element_count() != 0) {
    if (view.data == nullptr) refuse("its data is NULL");
    if (is_host_memory(place.type)) {
      memory = static_cast<std::byte*>(view.data) + source.start;
    } else {
      owner.call(owner.interop().import_memory, view.data, source.start, &memory, &offset);
    }
  }

  const uint64_t base = owner.has_addresses() ? reinterpret_cast<uintptr_t>(memory) : 0;
  if (!source.turned.empty() || (base + offset) % size_of(layout.dtype()) != 0) {
    if (!may_copy) {
      fail(OD_UNSUPPORTED, "it has {}, and so cannot be shared; allow a copy",
           source.turned.empty() ? "misaligned elements" : "a negative stride");
    }
    TensorRef copy = copy_of(source, owner, memory, offset);
    dlpack::release(&managed);
    return copy;
  }

  const StorageRef storage =
      external_storage(owner, memory, offset, layout, (managed.flags & dlpack::read_only) != 0);
  TensorRef tensor = make_ref<Tensor>(layout, storage, offset);
  // Only this stream follows the producer's work, so the others must follow this one.
  storage->use(owner.current_stream(), Access::write);
  storage->set_deleter([](void* given) { dlpack::release(static_cast<dlpack::Managed*>(given)); },
                       &managed);
  // Holding back the default stream does not keep the host off the memory, nor our own tensor whose
  // export this is.
  if (owner.has_streams() && !owner.has_addresses() && managed.deleter != release_exported)
    storage->allow_late_deleter();
  return tensor;
}

}  // namespace opdock::core
