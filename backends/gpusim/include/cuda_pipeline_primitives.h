// Stands in for NVIDIA's header of this name: asynchronous copies to shared memory. The target of a
// copy is poison until the thread that asked for it has waited.
#pragma once

#include <cstddef>

/// `bytes` is 4, 8 or 16, and both addresses are multiples of it.
void __pipeline_memcpy_async(void* shared, const void* global, size_t bytes);
/// Makes a batch of the copies since the last one.
void __pipeline_commit();
/// Waits for all but the latest `prior` batches.
void __pipeline_wait_prior(size_t prior);
