// c/storage.h.
#include <opdock/c/storage.h>

#include "base/limits.hpp"
#include "base/status.hpp"
#include "tensor/tensor.hpp"

using namespace opdock::core;

od_status* od_tensor_reinterpret(od_tensor* base, od_dtype dtype, uint32_t rank,
                                 const int64_t* shape, const int64_t* strides, uint64_t byte_offset,
                                 od_tensor** tensor) {
  return guard([&] {
    od_tensor*& place = required(tensor, "the result");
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
    place = make_ref<Tensor>(layout, storage, offset).detach();
  });
}
