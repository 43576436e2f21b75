#include <cstdio>
#include <utility>

#include "device/grid.hpp"
#include "host/call_log.hpp"
#include "host/machine.hpp"

using namespace gpusim;

cudaError_t cudaGetDeviceCount(int* count) {
  return api_call([&](Machine& state) {
    state.order();
    *count = device_count;
  });
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return api_call([&](Machine&) {
    check_device(device);
    current_device() = device;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return api_call([&](Machine&) {
    check_device(device);
    *properties = {.totalGlobalMem = memory_bytes,
                   .sharedMemPerBlock = max_shared_bytes,
                   .warpSize = warp_width(device),
                   .maxThreadsPerBlock = max_block_threads,
                   .maxThreadsDim = {max_block[0], max_block[1], max_block[2]},
                   .maxGridSize = {max_grid[0], max_grid[1], max_grid[2]},
                   .multiProcessorCount = 2,
                   .maxThreadsPerMultiProcessor = 2048};
    std::snprintf(properties->name, sizeof properties->name, "Simulated GPU, warp width %d",
                  warp_width(device));
  });
}

cudaError_t cudaDeviceSynchronize() {
  return api_call([](Machine& state) {
    for (const auto& stream : state.devices[current_device()].streams) {
      stream->forbid_in_capture("cudaDeviceSynchronize");
    }
    log_wait("cudaDeviceSynchronize");
    state.finish_work(current_device());
    state.report_fault(current_device());
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return api_call([&](Machine&) {
    check_device(device);
    check_device(peer);
    *can_access = device != peer ? 1 : 0;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned /*flags*/) {
  return api_call([&](Machine& state) {
    check_device(peer);
    if (peer == current_device()) throw Fault{cudaErrorInvalidDevice, "a device is not its peer"};
    if (std::exchange(state.devices[current_device()].reaches_peer, true)) {
      throw Fault{cudaErrorPeerAccessAlreadyEnabled, "peer access is already enabled"};
    }
  });
}
