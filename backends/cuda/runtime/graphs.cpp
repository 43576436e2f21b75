#include "runtime/graphs.hpp"

#include <strings.h>

#include <cstdlib>

#include "runtime/errors.hpp"
#include "runtime/other_users.hpp"
#include "runtime/streams.hpp"

namespace opdock::gpu {
namespace {

/// A stream of its own, since the real one may be taking other threads' work. Its kernels get the
/// real one's error word and counters.
struct StandIn : Queue {
  OwnedStream owned;
  std::shared_lock<std::shared_mutex> capturing;
};

/// See Note [Captures and other libraries].
void decline_beside_other_users() {
#ifdef __HIP_PLATFORM_AMD__
  constexpr std::string_view libraries[] = {"libamdhip64.so"};
  constexpr std::string_view own[] = {"libamdhip64.so", "libhip", "libroc"};
#elif defined(__GPUSIM__)
  // The driver is no evidence here, since the cuda plugin may have loaded it.
  constexpr std::string_view libraries[] = {"libcudart"};
  constexpr std::span<const std::string_view> own;
#else
  constexpr std::string_view libraries[] = {"libcuda.so", "libcudart"};
  constexpr std::string_view own[] = {"libcuda.so", "libcublas", "libcudnn", "libcudadebugger",
                                      "libnvidia-"};
#endif
  const char* setting = std::getenv("OPDOCK_GRAPHS");
  if (setting != nullptr && strcasecmp(setting, "on") == 0) return;
  const std::string user = find_other_user(libraries, own);
  if (user.empty()) return;
  sdk::decline(user +
               " shows that other code uses the GPU, and a capture would make its waits for the "
               "device fail; set OPDOCK_GRAPHS=on if no other thread waits while plans run");
}

od_status* begin_capture(od_device_handle device, od_stream_handle stream,
                         od_stream_handle* handle) {
  return guard_on_card(device, [&](Card& card) {
    decline_beside_other_users();
    auto made = std::make_unique<StandIn>();
    made->capturing = std::shared_lock(card.captures);
    made->owned = make_stream();
    made->stream = made->owned.get();
    made->error_word = queue_of(stream).error_word;
    made->counters = queue_of(stream).counters;
    // In the global mode, other threads would be forbidden to allocate or to wait meanwhile.
    check(cudaStreamBeginCapture(made->stream, cudaStreamCaptureModeThreadLocal),
          "beginning a capture");
    *handle = static_cast<Queue*>(made.release());
  });
}

od_status* end_capture(od_device_handle device, od_stream_handle handle, od_graph_handle* graph) {
  return guard_on_card(device, [&](Card&) {
    const std::unique_ptr<StandIn> stand_in(static_cast<StandIn*>(static_cast<Queue*>(handle)));
    cudaGraph_t captured = nullptr;
    check(cudaStreamEndCapture(stand_in->stream, &captured), "ending a capture");
    cudaGraphExec_t executable = nullptr;
    const cudaError_t outcome = cudaGraphInstantiateWithFlags(&executable, captured, 0);
    check_quietly(cudaGraphDestroy(captured), "destroying a capture");
    check(outcome, "instantiating a graph");
    *graph = executable;
  });
}

od_status* launch_graph(od_device_handle device, od_stream_handle stream, od_graph_handle graph) {
  return guard_on_card(device, [&](Card&) {
    check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph), queue_of(stream).stream),
          "launching a graph");
  });
}

void destroy_graph(od_device_handle device, od_graph_handle graph) {
  guard_quietly_on_card(device, [&]([[maybe_unused]] Card& card) {
#ifdef __HIP_PLATFORM_AMD__
    // Before 6.2, HIP frees a graph under its pending launches.
    wait_until_idle(card);
#endif
    // CUDA lets pending launches finish, and frees the graph after them.
    check(cudaGraphExecDestroy(static_cast<cudaGraphExec_t>(graph)), "destroying a graph");
  });
}

}  // namespace

const od_graphs_extension* graphs_extension() {
  static constexpr od_graphs_extension extension{.struct_size = sizeof(od_graphs_extension),
                                                 .begin_capture = begin_capture,
                                                 .end_capture = end_capture,
                                                 .launch_graph = launch_graph,
                                                 .destroy_graph = destroy_graph};
  return &extension;
}

}  // namespace opdock::gpu
