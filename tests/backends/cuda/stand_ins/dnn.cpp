// cuDNN without a GPU. The real library, which this one links, checks every descriptor and chooses
// and builds the engine, for an H100 that is only described to it. Execution alone is replaced.
#include <cudnn.h>
#include <dlfcn.h>

#include <cmath>
#include <cstring>
#include <map>
#include <utility>

#include "descriptors.hpp"
#include "documented_math.hpp"
#include "record.hpp"

opdock::test::Record stand_in_record;

namespace {

using opdock::DType;
using opdock::gpu::DnnMapping;
using opdock::gpu::DnnTensor;
using namespace opdock::test::dnn;

constexpr std::string_view h100 = R"({
  "deviceName": "H100", "deviceVer": 900, "driverVer": 13000, "cudaDeviceId": 0, "pciDeviceId": 0,
  "isTccDriver": 0, "supportCoopLaunch": 1, "multiProcessorCount": 132, "warpSize": 32,
  "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxCtasPerSM": 32,
  "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
  "regsPerBlock": 65536, "maxRegistersPerSM": 65536, "maxSharedMemoryPerBlock": 49152,
  "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
  "totalGlobalMem": 85000000000, "l2CacheSize": 52428800,
  "smClockRateKHz": 1980000, "memClockRateKHz": 2619000})";

Descriptor newest_graph = nullptr;
std::map<Descriptor, Descriptor> graph_of_plan;
/// The place of each engine's configuration in the list that proposed it.
std::map<Descriptor, int64_t> rank_of_engine;

cudnnStatus_t really_set(Descriptor descriptor, Name name, cudnnBackendAttributeType_t type,
                         int64_t count, const void* values) {
  static const auto real = reinterpret_cast<decltype(&cudnnBackendSetAttribute)>(
      dlsym(RTLD_NEXT, "cudnnBackendSetAttribute"));
  return real(descriptor, name, type, count, values);
}

cudnnStatus_t describe_card(Descriptor descriptor, Name name) {
  static Descriptor card = nullptr;
  if (card == nullptr) {
    cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &card);
    really_set(card, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, h100.size(),
               h100.data());
    cudnnBackendFinalize(card);
  }
  return really_set(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &card);
}

DnnTensor tensor_of(Descriptor tensor) {
  return {numbers(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS), numbers(tensor, CUDNN_ATTR_TENSOR_STRIDES),
          numbers(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT).at(0)};
}

bool uses_tensor_cores(Descriptor plan) {
  Descriptor engine = nullptr;
  int64_t count = 0;
  std::vector<cudnnBackendNumericalNote_t> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
  cudnnBackendGetAttribute(part(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG),
                           CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count,
                           &engine);
  cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                           std::ssize(notes), &count, notes.data());
  cudnnBackendDestroyDescriptor(engine);
  return std::count(notes.begin(), notes.begin() + count, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) != 0;
}

cudnnStatus_t execute(Descriptor plan, Descriptor pack) {
  const Numbers& operations = numbers(graph_of_plan.at(plan), CUDNN_ATTR_OPERATIONGRAPH_OPS);
  Descriptor forward = as_address(operations.at(0));
  if (has(forward, CUDNN_ATTR_OPERATION_MATMUL_DESC)) {
    interpret(operations, pack);
    return CUDNN_STATUS_SUCCESS;
  }
  Descriptor window = part(forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC);
  Descriptor x = part(forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X);
  Descriptor weight = part(forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W);
  Descriptor out = part(forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
  Descriptor bias = nullptr;
  if (operations.size() > 1) {
    bias = part(as_address(operations[1]), CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    out = part(as_address(operations[1]), CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
  }
  const DnnMapping call{dtype_of(x),
                        tensor_of(x),
                        tensor_of(weight),
                        tensor_of(out),
                        bias != nullptr ? std::optional(tensor_of(bias)) : std::nullopt,
                        numbers(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
                        numbers(window, CUDNN_ATTR_CONVOLUTION_DILATIONS),
                        numbers(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
                        numbers(window, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)};
  const bool uses_tf32 = call.dtype == DType::f32 && uses_tensor_cores(plan);
  stand_in_record.used_tf32 |= uses_tf32;
  const int64_t rank = rank_of_engine.at(part(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG));
  stand_in_record.ranks.push_back(rank);
  stand_in_record.milliseconds += stand_in_record.engine_milliseconds(rank);
  const bool is_inexact = is_half(dtype_of(window, CUDNN_ATTR_CONVOLUTION_COMP_TYPE)) ||
                          (uses_tf32 && !opdock::test::may_use_tf32());
  if (is_inexact ||
      numbers(window, CUDNN_ATTR_CONVOLUTION_CONV_MODE).at(0) != CUDNN_CROSS_CORRELATION)
    return CUDNN_STATUS_NOT_SUPPORTED;

  const auto data = [&](Descriptor tensor) {
    return tensor != nullptr ? address_in(pack, tensor) : nullptr;
  };
  int64_t bytes = 0;
  cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                           nullptr, &bytes);
  if (bytes != 0) std::memset(part(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE), 0xff, bytes);
  opdock::test::documented_convolution(call, {data(x), data(weight), data(bias), data(out)});
  // Every engine loses NaN, or with the value "first" only the first one that is run.
  const char* loser = std::getenv("STAND_IN_LOSES_NAN");
  static bool has_lost = false;
  if (loser == nullptr || (loser == std::string_view("first") && std::exchange(has_lost, true)))
    return CUDNN_STATUS_SUCCESS;
  for (int64_t i = 0; i < opdock::element_count(call.out.shape); ++i) {
    const double value = opdock::test::load_element(data(out), i, call.dtype);
    opdock::test::store_element(data(out), i, call.dtype, std::fmax(value, -INFINITY));
  }
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = reinterpret_cast<cudnnHandle_t>(&given);
  return CUDNN_STATUS_SUCCESS;
}

/// A stream that is left in the handle after a call may be dead by the next.
cudnnStatus_t cudnnSetStream(cudnnHandle_t, cudaStream_t stream) {
  static cudaStream_t kept = nullptr;
  const bool had_one = std::exchange(kept, stream) != nullptr;
  return had_one && stream != nullptr ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, Descriptor* made) {
  static const auto real = reinterpret_cast<decltype(&cudnnBackendCreateDescriptor)>(
      dlsym(RTLD_NEXT, "cudnnBackendCreateDescriptor"));
  const cudnnStatus_t status = real(type, made);
  // It may have the address of one that was destroyed.
  given.erase(*made);
  return status;
}

/// A plan of attention compiles its kernel, and then fails to load it into the toolkit's stub of
/// the driver. The stand-in does not need it loaded.
cudnnStatus_t cudnnBackendFinalize(Descriptor descriptor) {
  static const auto real =
      reinterpret_cast<decltype(&cudnnBackendFinalize)>(dlsym(RTLD_NEXT, "cudnnBackendFinalize"));
  const cudnnStatus_t status = real(descriptor);
  if (status != CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER) return status;
  given[descriptor][CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE] = {0};
  return CUDNN_STATUS_SUCCESS;
}

size_t cudnnGetVersion() {
  const char* pretended = std::getenv("STAND_IN_CUDNN_VERSION");
  return pretended != nullptr ? std::strtoul(pretended, nullptr, 10) : CUDNN_VERSION;
}

cudnnStatus_t cudnnBackendSetAttribute(Descriptor descriptor, Name name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  if (type == CUDNN_TYPE_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR ||
      type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    given[descriptor][name].resize(count);
    std::memcpy(given[descriptor][name].data(), values, count * sizeof(int64_t));
  } else if (type == CUDNN_TYPE_DATA_TYPE || type == CUDNN_TYPE_CONVOLUTION_MODE ||
             type == CUDNN_TYPE_POINTWISE_MODE || type == CUDNN_TYPE_REDUCTION_OPERATOR_TYPE) {
    given[descriptor][name] = {*static_cast<const int*>(values)};
  } else if (type == CUDNN_TYPE_BOOLEAN) {
    given[descriptor][name] = {*static_cast<const bool*>(values) ? 1 : 0};
  }
  if (name == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH) {
    newest_graph = part(descriptor, name);
    describe_card(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  }
  if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) graph_of_plan[descriptor] = newest_graph;
  return really_set(descriptor, name, type, count, values);
}

cudnnStatus_t cudnnBackendGetAttribute(Descriptor descriptor, Name name,
                                       cudnnBackendAttributeType_t type, int64_t most,
                                       int64_t* count, void* values) {
  static const auto real = reinterpret_cast<decltype(&cudnnBackendGetAttribute)>(
      dlsym(RTLD_NEXT, "cudnnBackendGetAttribute"));
  if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && has(descriptor, name)) {
    *static_cast<int64_t*>(values) = numbers(descriptor, name).at(0);
    *count = 1;
    return CUDNN_STATUS_SUCCESS;
  }
  for (int64_t rank = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && rank < most; ++rank)
    rank_of_engine[static_cast<Descriptor*>(values)[rank]] = rank;
  return real(descriptor, name, type, most, count, values);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t, Descriptor plan, Descriptor pack) {
  try {
    return execute(plan, pack);
  } catch (const std::exception&) {
    return CUDNN_STATUS_BAD_PARAM;
  }
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
