#include "libraries/dnn_plan.hpp"

#include <numeric>

#include "libraries/stream_binding.hpp"

namespace opdock::gpu {
namespace {

/// The first ones are in the order of DnnPlan::Addresses.
enum Id : int64_t { x_id = 1, weight_id, out_id, bias_id, sums_id };

constexpr size_t most_candidates = 64;

// Early releases of cuDNN 9 need these two, and later ones deprecate them.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
constexpr DnnDescriptor::Name graph_handle = CUDNN_ATTR_OPERATIONGRAPH_HANDLE;
constexpr DnnDescriptor::Name plan_handle = CUDNN_ATTR_EXECUTION_PLAN_HANDLE;
#pragma GCC diagnostic pop

cudnnDataType_t compute_type(DType dtype) {
  return dtype == DType::f64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

DnnDescriptor describe_tensor(const DnnTensor& tensor, Id id, DType dtype) {
  // The sums never reach memory, and are rounded only after the bias has been added.
  const bool is_virtual = id == sums_id;
  return DnnDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
           is_virtual ? compute_type(dtype) : dnn_element_type(dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, tensor.shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, tensor.strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {is_virtual ? 32 : tensor.alignment})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
      .finalize();
}

DnnDescriptor describe_convolution(const DnnMapping& mapping, const DnnDescriptor& result) {
  const DType dtype = mapping.dtype;
  const DnnDescriptor window =
      DnnDescriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, compute_type(dtype))
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {std::ssize(mapping.strides)})
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, mapping.pads_before)
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, mapping.pads_after)
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, mapping.dilations)
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, mapping.strides)
          .finalize();
  DnnDescriptor operation(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
  const auto set_factor = [&](DnnDescriptor::Name name, double value) {
    if (dtype == DType::f64) {
      operation.set(name, CUDNN_TYPE_DOUBLE, value);
    } else {
      operation.set(name, CUDNN_TYPE_FLOAT, static_cast<float>(value));
    }
  };
  set_factor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1);
  set_factor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0);
  return operation
      .set_parts(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                 {describe_tensor(mapping.x, x_id, dtype)})
      .set_parts(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                 {describe_tensor(mapping.weight, weight_id, dtype)})
      .set_parts(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, {result})
      .set_parts(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, {window})
      .finalize();
}

std::vector<DnnDescriptor> describe_operations(const DnnMapping& mapping) {
  const DType dtype = mapping.dtype;
  const DnnDescriptor out = describe_tensor(mapping.out, out_id, dtype);
  if (!mapping.bias) return {describe_convolution(mapping, out)};
  const DnnDescriptor sums = describe_tensor(mapping.out, sums_id, dtype);
  const DnnDescriptor addition =
      DnnDescriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
          .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_ADD)
          .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, compute_type(dtype))
          .finalize();
  return {describe_convolution(mapping, sums),
          DnnDescriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
              .set_parts(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {addition})
              .set_parts(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {sums})
              .set_parts(CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                         {describe_tensor(*mapping.bias, bias_id, dtype)})
              .set_parts(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {out})
              .finalize()};
}

bool is_harmless(cudnnBackendNumericalNote_t note, DType dtype, const Device& device) {
  // For f32, tensor cores mean TF32, and no other note says so.
  if (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) return dtype != DType::f32 || device.allows_tf32;
  // The rest round early, vary from run to run, or are Winograd and FFT, which also spread a NaN.
  return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
}

DnnDescriptor engine_of(const DnnDescriptor& candidate) {
  return candidate.get_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
}

}  // namespace

cudnnDataType_t dnn_element_type(DType dtype) {
  switch (dtype) {
    case DType::f16: return CUDNN_DATA_HALF;
    case DType::bf16: return CUDNN_DATA_BFLOAT16;
    case DType::f64: return CUDNN_DATA_DOUBLE;
    default: return CUDNN_DATA_FLOAT;
  }
}

bool DnnPlan::is_exact(const DnnDescriptor& candidate, DType dtype, const Device& device) {
  const auto numerics = engine_of(candidate).get<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  return std::ranges::all_of(numerics, [&](auto note) { return is_harmless(note, dtype, device); });
}

bool DnnPlan::is_suitable(const DnnDescriptor& candidate, DType dtype, const Device& device) {
  const auto behaviour = engine_of(candidate).get<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  // Compiling a kernel for each layer would add many seconds to a model's start.
  return is_exact(candidate, dtype, device) &&
         std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
}

std::vector<DnnDescriptor> DnnPlan::candidates(const DnnMapping& mapping, const Device& device) {
  DnnDescriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  return candidates(graph.set_parts(CUDNN_ATTR_OPERATIONGRAPH_OPS, describe_operations(mapping)),
                    device);
}

std::vector<DnnDescriptor> DnnPlan::candidates(DnnDescriptor& graph, const Device& device) {
  Dnn& dnn = load_once<Dnn>();
  cudnnHandle_t handle = dnn.handle_for(device);
  const auto turn = dnn.take_turn(device);
  graph.set(graph_handle, CUDNN_TYPE_HANDLE, handle).finalize();
  return DnnDescriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
      .set_parts(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A)
      .finalize()
      .get_parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                 most_candidates);
}

DnnPlan::DnnPlan(const DnnDescriptor& candidate, const Device& device, DnnDescriptor plan)
    : device_(&device), plan_(std::move(plan)) {
  Dnn& dnn = load_once<Dnn>();
  cudnnHandle_t handle = dnn.handle_for(device);
  const auto turn = dnn.take_turn(device);
  plan_.set_parts(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {candidate})
      .set(plan_handle, CUDNN_TYPE_HANDLE, handle)
      .finalize();
}

uint64_t DnnPlan::workspace_bytes() const {
  return plan_.get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1).at(0);
}

void DnnPlan::execute(const Addresses& addresses, cudaStream_t stream) const {
  void* const tensors[] = {addresses.x, addresses.weight, addresses.out, addresses.bias};
  execute(std::span(tensors).first(addresses.bias != nullptr ? 4 : 3), addresses.workspace, stream);
}

void DnnPlan::execute(std::span<void* const> tensors, void* workspace, cudaStream_t stream) const {
  std::vector<int64_t> ids(tensors.size());
  std::iota(ids.begin(), ids.end(), 1);
  DnnDescriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(tensors),
                 tensors.data())
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
      .finalize();
  Dnn& dnn = load_once<Dnn>();
  cudnnHandle_t handle = dnn.handle_for(*device_);
  const auto turn = dnn.take_turn(*device_);
  const StreamBinding binding(dnn.set_stream, handle, stream);
  dnn.check(binding.status, "choosing cuDNN's stream");
  dnn.check(dnn.execute(handle, plan_.raw(), pack.raw()), "running cuDNN's plan");
}

}  // namespace opdock::gpu
