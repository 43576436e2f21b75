// Wraps another plugin, and makes any one of its calls fail.
#include "wrapper.hpp"

#include <dlfcn.h>
#include <opdock/abi/graphs.h>
#include <opdock/abi/interop.h>
#include <opdock/abi/peer_copy.h>
#include <opdock/abi/subgraphs.h>
#include <opdock/plugin.h>

#include <cstdlib>
#include <span>
#include <string_view>
#include <vector>

namespace {

const od_host* host;
Faults faults;

od_status* injected() {
  const bool is_lost = faults.loses_device && faults.failures != 0;
  if (!is_lost && (faults.calls_left < 0 || faults.calls_left-- != 0)) return nullptr;
  ++faults.failures;
  return host->make_status(OD_DEVICE_ERROR, "injected");
}

struct Inside {
  Inside() { ++faults.depth; }
  ~Inside() { --faults.depth; }
};

/// `waits` is for a function after whose failure the work is over all the same.
enum class Effect { none, takes, waits };

/// Each field of each table gets a function of its own, which remembers the original.
template <auto field, Effect effect = Effect::none, class Table, class... Args>
void wrap_as(Table& table, od_status* (*function)(Args...)) {
  static const auto original = function;
  if (original == nullptr) return;
  table.*field = [](Args... args) {
    const Inside inside;
    if (od_status* fault = injected()) {
      if (effect == Effect::waits) host->status_free(original(args...));
      return fault;
    }
    od_status* status = original(args...);
    faults.held += effect == Effect::takes && status == nullptr;
    return status;
  };
}

/// For a function that gives something back.
template <auto field, Effect effect, class Table, class... Args>
void wrap_as(Table& table, void (*function)(Args...)) {
  static const auto original = function;
  table.*field = [](Args... args) {
    const Inside inside;
    --faults.held;
    original(args...);
  };
}

template <auto field, Effect effect = Effect::none, class Table>
void wrap(Table& table) {
  wrap_as<field, effect>(table, table.*field);
}

struct State {
  const od_kernel* kernel;
  const void* inner;
};

od_kernel wrapped(const od_kernel& inner) {
  od_kernel kernel = inner;
  kernel.data = &inner;
  kernel.prepare = [](const od_invocation* signature, od_preparation* preparation) {
    const Inside inside;
    const auto* own = static_cast<const od_kernel*>(preparation->state);
    preparation->state = own->data;
    od_status* status = injected();
    if (status == nullptr && own->prepare != nullptr) status = own->prepare(signature, preparation);
    if (status != nullptr) return status;
    // Not by `new`, which a test makes fail.
    auto* state = static_cast<State*>(std::malloc(sizeof(State)));
    *state = {own, preparation->state};
    preparation->state = state;
    ++faults.held;
    return status;
  };
  kernel.run = [](const void* erased, const od_invocation* call) {
    const Inside inside;
    const auto& state = *static_cast<const State*>(erased);
    od_status* fault = injected();
    return fault != nullptr ? fault : state.kernel->run(state.inner, call);
  };
  kernel.pack = [](const void* erased, const char* format, const od_invocation* call) {
    const auto& state = *static_cast<const State*>(erased);
    od_status* fault = injected();
    return fault != nullptr ? fault : state.kernel->pack(state.inner, format, call);
  };
  kernel.release = [](const void* erased) {
    const auto* state = static_cast<const State*>(erased);
    if (state->kernel->release != nullptr) state->kernel->release(state->inner);
    std::free(const_cast<State*>(state));
    --faults.held;
  };
  return kernel;
}

void wrap_all(od_streams_extension& table) {
  using Streams = od_streams_extension;
  wrap<&Streams::create_stream, Effect::takes>(table);
  wrap<&Streams::destroy_stream>(table);
  wrap<&Streams::synchronize, Effect::waits>(table);
  wrap<&Streams::record_event, Effect::takes>(table);
  wrap<&Streams::destroy_event>(table);
  wrap<&Streams::query_event>(table);
  wrap<&Streams::wait_event>(table);
}

void wrap_all(od_peer_copy_extension& table) { wrap<&od_peer_copy_extension::copy>(table); }

void wrap_all(od_graphs_extension& table) {
  static const od_graphs_extension inner = table;
  wrap<&od_graphs_extension::begin_capture>(table);
  wrap<&od_graphs_extension::launch_graph>(table);
  wrap<&od_graphs_extension::destroy_graph>(table);
  // It frees the stand-in even if it fails.
  table.end_capture = [](od_device_handle device, od_stream_handle stand_in,
                         od_graph_handle* graph) {
    const Inside inside;
    if (od_status* status = inner.end_capture(device, stand_in, graph)) return status;
    od_status* fault = injected();
    if (fault != nullptr) inner.destroy_graph(device, *graph);
    faults.held += fault == nullptr;
    return fault;
  };
}

void wrap_all(od_interop_extension& table) {
  using Interop = od_interop_extension;
  wrap<&Interop::import_memory>(table);
  wrap<&Interop::export_memory>(table);
  wrap<&Interop::wait_idle, Effect::waits>(table);
  wrap<&Interop::import_stream, Effect::takes>(table);
  wrap<&Interop::hold_back_native>(table);
}

void wrap_all(od_subgraphs_extension& table) {
  using Subgraphs = od_subgraphs_extension;
  wrap<&Subgraphs::claim>(table);
  wrap<&Subgraphs::compile, Effect::takes>(table);
  wrap<&Subgraphs::run>(table);
  wrap<&Subgraphs::release>(table);
  wrap<&Subgraphs::pack>(table);
}

template <class Table>
const void* wrapped_extension(const void* inner) {
  static Table table;
  table = *static_cast<const Table*>(inner);
  wrap_all(table);
  return &table;
}

}  // namespace

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* given) {
  host = given;
  static const od_plugin& inner = *reinterpret_cast<od_plugin_entry*>(
      dlsym(dlopen(INNER_PLUGIN, RTLD_NOW), OD_PLUGIN_ENTRY_NAME))(host);
  static od_plugin plugin = inner;
  wrap<&od_plugin::allocate, Effect::takes>(plugin);
  wrap<&od_plugin::free>(plugin);
  wrap<&od_plugin::copy_in>(plugin);
  wrap<&od_plugin::copy_out, Effect::waits>(plugin);

  static std::vector<od_kernel> kernels;
  static std::vector<const od_kernel*> pointers;
  kernels.reserve(inner.kernel_count);
  pointers.reserve(inner.kernel_count);
  for (const od_kernel* kernel : std::span(inner.kernels, inner.kernel_count))
    pointers.push_back(&kernels.emplace_back(wrapped(*kernel)));
  plugin.kernels = pointers.data();

  plugin.extension = [](const char* text) -> const void* {
    const std::string_view name = text;
    const void* table = inner.extension(text);
    if (name == "faults") return &faults;
    if (table == nullptr) return nullptr;
    if (name == OD_EXTENSION_STREAMS) return wrapped_extension<od_streams_extension>(table);
    if (name == OD_EXTENSION_PEER_COPY) return wrapped_extension<od_peer_copy_extension>(table);
    if (name == OD_EXTENSION_GRAPHS) return wrapped_extension<od_graphs_extension>(table);
    if (name == OD_EXTENSION_INTEROP) return wrapped_extension<od_interop_extension>(table);
    return wrapped_extension<od_subgraphs_extension>(table);
  };
  return &plugin;
}
