// A graph is the list of work that a stream was given while it was being captured.
#include "host/call_log.hpp"
#include "host/machine.hpp"

using namespace gpusim;

struct gpusim::Graph {
  std::shared_ptr<const std::vector<Work>> work;
  std::string log_lines;
};

struct gpusim::GraphExec : Graph {};

namespace {

template <class Handle>
Handle& graph_of(Handle* handle) {
  if (handle == nullptr) throw Fault{cudaErrorInvalidValue, "the graph is null"};
  return *handle;
}

}  // namespace

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return api_call([&](Machine& state) {
    if (stream == nullptr) {
      throw Fault{cudaErrorStreamCaptureUnsupported, "the default stream cannot be captured"};
    }
    auto& capture = state.stream(stream).capture;
    if (capture != nullptr) throw Fault{cudaErrorIllegalState, "a capture has already begun"};
    capture = std::make_unique<Capture>(Capture{mode, std::this_thread::get_id()});
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  return api_call([&](Machine& state) {
    const std::unique_ptr<Capture> capture = std::move(state.stream(stream).capture);
    if (capture == nullptr) throw Fault{cudaErrorIllegalState, "no capture has begun"};
    if (capture->mode != cudaStreamCaptureModeRelaxed &&
        capture->thread != std::this_thread::get_id()) {
      throw Fault{cudaErrorStreamCaptureWrongThread, "another thread began the capture"};
    }
    if (capture->spoiled) {
      throw Fault{cudaErrorStreamCaptureInvalidated, "an earlier error spoiled the capture"};
    }
    *graph = new Graph{std::make_shared<std::vector<Work>>(std::move(capture->work)),
                       std::move(capture->log_lines)};
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return api_call([&](Machine& state) {
    const Capture* capture = state.stream(stream).capture.get();
    *status = cudaStreamCaptureStatusNone;
    if (capture == nullptr) return;
    *status = capture->spoiled ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* exec, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return api_call([&](Machine&) { *exec = new GraphExec{graph_of(graph)}; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t exec, cudaStream_t stream) {
  return api_call([&](Machine& state) {
    Stream& found = state.stream(stream);
    found.forbid_in_capture("cudaGraphLaunch");
    log_graph(graph_of(exec).log_lines);
    found.submit([work = graph_of(exec).work] {
      for (const Work& piece : *work) piece();
    });
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return api_call([&](Machine&) { delete &graph_of(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t exec) {
  return api_call([&](Machine&) { delete &graph_of(exec); });
}
