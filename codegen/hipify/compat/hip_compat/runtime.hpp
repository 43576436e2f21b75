// The C++ overloads and default arguments that CUDA's runtime has beside its C functions. They are
// templates so that HIP's own function wins wherever there is one.
#pragma once

#include <hip/hip_runtime_api.h>

// The calling convention of callbacks.
#ifndef CUDART_CB
#define CUDART_CB
#endif

template <class = void>
hipError_t hipEventCreate(hipEvent_t* event, unsigned flags) {
  return hipEventCreateWithFlags(event, flags);
}

template <class = void>
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event) {
  return hipStreamWaitEvent(stream, event, 0);
}

template <class = void>
hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph,
                               unsigned long long flags = 0) {
  return hipGraphInstantiateWithFlags(executable, graph, flags);
}

template <class = void>
hipError_t hipMalloc3DArray(hipArray_t* array, const hipChannelFormatDesc* format, hipExtent size) {
  return hipMalloc3DArray(array, format, size, 0);
}

// CUDA 13 names a place by a location, where HIP takes the number of a device.
#define hipMemLocationTypeHost static_cast<hipMemLocationType>(2)

namespace opdock_hip_compat {

inline int device_at(hipMemLocation location) {
  if (location.type == hipMemLocationTypeDevice) return location.id;
  return location.type == hipMemLocationTypeInvalid ? hipInvalidDeviceId : hipCpuDeviceId;
}

}  // namespace opdock_hip_compat

template <class = void>
hipError_t hipMemAdvise(const void* memory, size_t size, hipMemoryAdvise advice,
                        hipMemLocation location) {
  return hipMemAdvise(memory, size, advice, opdock_hip_compat::device_at(location));
}

template <class = void>
hipError_t hipMemPrefetchAsync(const void* memory, size_t size, hipMemLocation location,
                               unsigned flags, hipStream_t stream = nullptr) {
  if (flags != 0) return hipErrorInvalidValue;
  return hipMemPrefetchAsync(memory, size, opdock_hip_compat::device_at(location), stream);
}

#if HIP_VERSION < 70000000

template <class T>
hipError_t hipHostGetDevicePointer(T** device, void* host, unsigned flags) {
  return hipHostGetDevicePointer(reinterpret_cast<void**>(device), host, flags);
}

template <class T>
hipError_t hipMallocPitch(T** memory, size_t* pitch, size_t width, size_t height) {
  return hipMallocPitch(reinterpret_cast<void**>(memory), pitch, width, height);
}

template <class... Parameters>
hipError_t hipLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                           size_t shared_bytes = 0, hipStream_t stream = nullptr) {
  return hipLaunchKernel(reinterpret_cast<const void*>(kernel), grid, block, arguments,
                         shared_bytes, stream);
}

template <class... Parameters>
hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, void (*kernel)(Parameters...)) {
  return hipFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel));
}

template <class... Parameters>
hipError_t hipFuncSetAttribute(void (*kernel)(Parameters...), hipFuncAttribute name, int value) {
  return hipFuncSetAttribute(reinterpret_cast<const void*>(kernel), name, value);
}

template <class... Parameters>
hipError_t hipFuncSetCacheConfig(void (*kernel)(Parameters...), hipFuncCache_t preference) {
  return hipFuncSetCacheConfig(reinterpret_cast<const void*>(kernel), preference);
}

#endif
