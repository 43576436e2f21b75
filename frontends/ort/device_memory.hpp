// The allocator and the transfers of devices that do not work in host memory.
//
// Note [Addresses for opaque memory]
// ONNX Runtime takes an allocation for an address, and places several tensors in one by adding
// offsets to it. A plugin's memory is a handle, to which nothing may be added. So each allocation
// reserves a range of the process's addresses with no memory behind it, and an address within that
// range stands for the handle and an offset.
#pragma once

#include <opdock/cpp/tensor.hpp>
#include <span>

#include "api.hpp"

namespace opdock::ort {

/// Whether ONNX Runtime's ordinary tensors serve the device as they are.
bool works_in_host_memory(Device device);
bool is_host_memory(const OrtMemoryDevice* memory);

/// How ONNX Runtime names the device's memory, and its allocator for that. A group has those of its
/// first member. Both are never freed.
const OrtMemoryInfo* memory_info_of(Device device);
OrtAllocator* allocator_for(const OrtMemoryInfo* info);

/// ONNX Runtime asks no allocator for an empty tensor. So those in device memory are counted where
/// they are first written to: as the target of a copy, or as the output of a partition.
void count_if_empty(const OrtValue* value);
int64_t empty_tensor_count();

/// Copies between the host and any of those memories. It is never freed.
OrtDataTransferImpl* data_transfer();

/// A row-major tensor over addresses that such an allocator gave. Its end waits for its work.
Tensor tensor_at(std::span<const std::byte> addresses, DType dtype, Ints shape);

}  // namespace opdock::ort
