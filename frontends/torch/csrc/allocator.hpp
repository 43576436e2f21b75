// The memory behind PyTorch's storages. It comes from opdock's caching allocator.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>

#include <opdock/cpp/tensor.hpp>

namespace opdock::pytorch {

/// The context of a storage's DataPtr.
struct Block {
  /// Starts at the storage's first byte, and has any dtype and shape.
  Tensor elements;
  size_t bytes = 0;
  c10::DeviceIndex index = 0;
  /// It has no memory. See Note [Recorded storages].
  bool is_recorded = false;
  /// Another library has the memory too, and may write to it at any time.
  bool is_shared = false;
  /// Unlike a tensor's version, this also counts the writes through `.data`.
  int64_t write_count = 0;
};

c10::Allocator& device_allocator();

/// A pointer that owns `block`. Only on a host device can it be dereferenced.
c10::DataPtr pointer_to(Block block);

/// Refuses a storage without bytes, and one that another allocator made.
Block& block_of(const c10::Storage& storage);

/// For a tensor on an opdock device, whose elements are about to change.
void note_write(const at::Tensor& tensor);

/// Keeps the bytes that both sizes have.
void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace opdock::pytorch
