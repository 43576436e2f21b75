// c/tensor.h.
#include <opdock/c/tensor.h>

#include "api/bools.hpp"
#include "base/limits.hpp"
#include "constants/weight.hpp"
#include "eager/move.hpp"
#include "plugins/choice.hpp"
#include "tensor/format.hpp"
#include "tensor/number.hpp"
#include "tensor/transfer.hpp"

using namespace opdock::core;

namespace {

/// Checks for the place of the result before making it, so that no failure can leak it.
template <class Make>
od_status* hand_over_tensor(od_tensor** result, Make make) {
  return guard([&] {
    od_tensor*& place = required(result, "the result");
    place = make().detach();
  });
}

void check_size(const Layout& layout, const void* data, uint64_t bytes) {
  if (bytes != layout.byte_count()) {
    refuse("{} has {} elements in {} bytes, but the data has {} bytes", layout.text(),
           layout.element_count(), layout.byte_count(), bytes);
  }
  if (data == nullptr && bytes != 0) refuse("the data is NULL");
}

void write_normalized(const Tensor& target, const void* data, uint64_t bytes) {
  const std::span given(static_cast<const std::byte*>(data), bytes);
  if (target.layout().dtype() != opdock::DType::boolean) return write_tensor(target, given.data());
  std::vector<std::byte> bools(given.begin(), given.end());
  normalize_bools(bools);
  write_tensor(target, bools.data());
}

}  // namespace

od_status* od_tensor_empty(od_device* device, od_dtype dtype, uint32_t rank, const int64_t* shape,
                           od_tensor** tensor) {
  return hand_over_tensor(tensor, [&] {
    Device& target = device_or_default(device);
    const Layout layout = checked_layout(dtype, rank, shape);
    spend(layout.byte_count());
    return make_tensor(target, layout, target.current_stream());
  });
}

od_status* od_tensor_from_bytes(od_device* device, od_dtype dtype, uint32_t rank,
                                const int64_t* shape, const void* data, uint64_t bytes,
                                od_tensor** tensor) {
  return hand_over_tensor(tensor, [&] {
    const Layout layout = checked_layout(dtype, rank, shape);
    check_size(layout, data, bytes);
    spend(bytes);
    Device& target = device_or_default(device);
    TensorRef made = make_tensor(target, layout, target.current_stream());
    write_normalized(*made, data, bytes);
    return made;
  });
}

od_status* od_tensor_from_values(od_device* device, od_dtype dtype, uint32_t rank,
                                 const int64_t* shape, od_value values, od_tensor** tensor) {
  return hand_over_tensor(tensor, [&] {
    return tensor_of_values(device_or_default(device), checked_layout(dtype, rank, shape), values);
  });
}

od_status* od_tensor_wrap(od_device* device, const od_operand* layout, uint32_t flags,
                          od_deleter* deleter, void* context, od_tensor** tensor) {
  return hand_over_tensor(tensor, [&] {
    check_flags(flags, OD_WRAP_READ_ONLY | OD_WRAP_MAPPED_FILE, "OD_WRAP_");
    const od_operand given = read_sized(layout, OD_SIZE_THROUGH(od_operand, offset), "the layout");
    const Layout checked = checked_layout(given.dtype, given.rank, given.shape, given.strides);
    const bool is_file = (flags & OD_WRAP_MAPPED_FILE) != 0;
    const StorageRef storage =
        external_storage(device_or_default(device), given.memory, given.offset, checked,
                         is_file || (flags & OD_WRAP_READ_ONLY) != 0);
    if (is_file) {
      if (!storage->device().is_host()) {
        refuse("{} cannot work in a mapped file; wrap it on the host, and move that tensor",
               storage->device().name());
      }
      storage->mark_as_mapped();
    } else if (storage->alignment_at(given.offset) < size_of(checked.dtype())) {
      refuse("the memory is not aligned for {}; make the tensor from its bytes instead",
             name_of(checked.dtype()));
    }
    TensorRef made = make_ref<Tensor>(checked, storage, given.offset);
    storage->set_deleter(deleter, context);
    return made;
  });
}

od_status* od_tensor_create_weight(od_device* device, od_dtype dtype, uint32_t rank,
                                   const int64_t* shape, od_weight_filler* filler, void* context,
                                   od_tensor** tensor) {
  return hand_over_tensor(tensor, [&] {
    const Layout layout = checked_layout(dtype, rank, shape);
    Device& host = device_or_default(device);
    if (!host.is_host())
      refuse("{} cannot hold a weight as it is read; create it on od_device_host's", host.name());
    spend(layout.byte_count());
    StorageRef original = allocate_constant(host, layout.byte_count());
    check(required(filler, "the filler")(context, original->memory(), layout.byte_count()), "");
    if (layout.dtype() == opdock::DType::boolean)
      normalize_bools({static_cast<std::byte*>(original->memory()), layout.byte_count()});
    return make_ref<Tensor>(layout, Weight::of_elements(std::move(original)), 0);
  });
}

od_status* od_tensor_view(od_tensor* base, uint32_t rank, const int64_t* shape,
                          const int64_t* strides, int64_t offset, od_tensor** tensor) {
  return hand_over_tensor(tensor, [&] {
    const Tensor& source = tensor_from(base, "the tensor");
    const Layout layout = checked_layout(source.operand().dtype, rank, shape, strides);
    afford(layout.byte_count());
    const uint64_t size = size_of(layout.dtype());
    const uint64_t room = source.storage()->bytes() - source.offset();
    if (offset < 0 || layout.span_bytes() > room ||
        static_cast<uint64_t>(offset) > (room - layout.span_bytes()) / size) {
      refuse(
          "a view of shape {}, strides {} and offset {} leaves the memory, which has {} elements "
          "from there on",
          to_string(layout.shape()), to_string(layout.strides()), offset, room / size);
    }
    return make_ref<Tensor>(layout, source.storage(),
                            source.offset() + static_cast<uint64_t>(offset) * size);
  });
}

od_status* od_tensor_reinterpret(od_tensor* base, od_dtype dtype, uint32_t rank,
                                 const int64_t* shape, const int64_t* strides, uint64_t byte_offset,
                                 od_tensor** tensor) {
  return hand_over_tensor(tensor, [&] {
    const Tensor& source = tensor_from(base, "the tensor");
    const StorageRef& storage = source.storage();
    if (!source.has_memory())
      refuse("a weight has no address, so it cannot be reinterpreted; copy it first");
    const Layout layout = checked_layout(dtype, rank, shape, strides);
    afford(layout.byte_count());
    const uint64_t room = storage->bytes() - source.offset();
    if (layout.span_bytes() > room || byte_offset > room - layout.span_bytes()) {
      refuse(
          "a view of {} with strides {} at byte {} leaves the memory, which has {} bytes from "
          "there on",
          layout.text(), to_string(layout.strides()), byte_offset, room);
    }
    const uint64_t offset = source.offset() + byte_offset;
    if (storage->alignment_at(offset) < size_of(layout.dtype())) {
      refuse("byte {} is not aligned for {}; copy the bytes first", byte_offset,
             name_of(layout.dtype()));
    }
    return make_ref<Tensor>(layout, storage, offset);
  });
}

od_status* od_tensor_to(od_tensor* tensor, od_device* device, od_tensor** result) {
  return hand_over_tensor(result, [&] {
    Tensor& source = tensor_from(tensor, "the tensor");
    Device& target = device_or_default(device);
    if (&source.device() == &target) return share(source);
    spend(source.layout().byte_count());
    return move_to(*with_normalized_bools(source), target);
  });
}

od_status* od_tensor_make_read_only(od_tensor* tensor) {
  return guard([&] { tensor_from(tensor, "the tensor").storage()->make_read_only(); });
}

void od_tensor_retain(od_tensor* tensor) {
  if (tensor != nullptr) Tensor::retain(static_cast<Tensor*>(tensor));
}

[[gnu::flatten]] void od_tensor_release(od_tensor* tensor) {
  if (tensor != nullptr) Tensor::release(static_cast<Tensor*>(tensor));
}

const od_operand* od_tensor_describe(const od_tensor* tensor) {
  return tensor != nullptr ? &static_cast<const Tensor*>(tensor)->operand() : nullptr;
}

od_device* od_tensor_device(const od_tensor* tensor) {
  const auto* known = static_cast<const Tensor*>(tensor);
  return known != nullptr && !known->is_placeholder() ? &known->device() : nullptr;
}

od_status* od_tensor_read(od_tensor* tensor, void* data, uint64_t bytes) {
  return guard([&] {
    const Tensor& source = tensor_from(tensor, "the tensor");
    check_size(source.layout(), data, bytes);
    read_tensor(source, static_cast<std::byte*>(data));
    if (has_shared_bools(&source)) normalize_bools({static_cast<std::byte*>(data), bytes});
  });
}

od_status* od_tensor_write(od_tensor* tensor, const void* data, uint64_t bytes) {
  return guard([&] {
    const Tensor& target = tensor_from(tensor, "the tensor");
    check_size(target.layout(), data, bytes);
    target.check_writable("the tensor");
    write_normalized(target, data, bytes);
  });
}

od_status* od_tensor_format(od_tensor* tensor, char** text) {
  return guard([&] {
    char*& result = required(text, "the result");
    const TensorRef plain = with_memory(tensor_from(tensor, "the tensor"));
    result = hand_over(format_tensor(*with_normalized_bools(*plain)));
  });
}
