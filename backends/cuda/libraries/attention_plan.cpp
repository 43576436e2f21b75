// cuDNN recognises attention by the pattern of its operations. These are the ones, in their order
// and with their types, that NVIDIA's cudnn-frontend gives it. Its single operation for attention
// has no causal mask before 9.21.
#include "libraries/attention_plan.hpp"

#include <limits>
#include <tuple>

namespace opdock::gpu {
namespace {

/// In the order of the addresses of a run. The last three are numbers on the host.
enum : int64_t {
  query_id = 1,
  key_id,
  value_id,
  result_id,
  scale_id,
  hidden_score_id,
  offset_id,
  first_virtual_id
};

class AttentionGraph {
 public:
  explicit AttentionGraph(const AttentionMapping& mapping)
      : element_type_(dnn_element_type(mapping.dtype)), scores_shape_(mapping.query.shape) {
    scores_shape_[3] = mapping.key.shape[2];
    HeadTensor transposed = mapping.key;
    std::swap(transposed.shape[2], transposed.shape[3]);
    std::swap(transposed.strides[2], transposed.strides[3]);
    DnnDescriptor scores = intermediate(scores_shape_);
    multiply(operand(query_id, mapping.query), operand(key_id, transposed), scores);
    scores = pointwise(mode(CUDNN_POINTWISE_MUL), {scores, number(scale_id, CUDNN_DATA_FLOAT)});
    if (mapping.causal_offset) scores = hide_later_keys(scores, *mapping.causal_offset != 0);
    multiply(softmax(scores), operand(value_id, mapping.value), operand(result_id, mapping.out));
  }

  const std::vector<DnnDescriptor>& operations() const { return operations_; }

 private:
  DnnDescriptor hide_later_keys(const DnnDescriptor& scores, bool has_offset) {
    const auto positions = [&](int64_t axis) {
      return pointwise(mode(CUDNN_POINTWISE_GEN_INDEX).set(CUDNN_ATTR_POINTWISE_AXIS, {axis}),
                       {scores}, CUDNN_DATA_INT32);
    };
    DnnDescriptor last_seen = positions(2);
    const DnnDescriptor key = positions(3);
    if (has_offset) {
      last_seen = pointwise(mode(CUDNN_POINTWISE_ADD, CUDNN_DATA_INT32),
                            {last_seen, number(offset_id, CUDNN_DATA_INT32)}, CUDNN_DATA_INT32);
    }
    const DnnDescriptor is_seen = pointwise(mode(CUDNN_POINTWISE_CMP_GE, CUDNN_DATA_BOOLEAN),
                                            {last_seen, key}, CUDNN_DATA_BOOLEAN);
    return pointwise(mode(CUDNN_POINTWISE_BINARY_SELECT),
                     {scores, number(hidden_score_id, CUDNN_DATA_FLOAT), is_seen});
  }

  DnnDescriptor softmax(const DnnDescriptor& scores) {
    const DnnDescriptor largest = reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
    const DnnDescriptor lowered = pointwise(mode(CUDNN_POINTWISE_SUB), {scores, largest});
    const DnnDescriptor powers = pointwise(mode(CUDNN_POINTWISE_EXP), {lowered});
    const DnnDescriptor total = reduce_rows(CUDNN_REDUCE_TENSOR_ADD, powers);
    // Only training reads this log-sum-exp, but cuDNN does not recognise a softmax without it.
    const DnnDescriptor logarithm = pointwise(mode(CUDNN_POINTWISE_LOG), {total});
    pointwise(mode(CUDNN_POINTWISE_ADD), {largest, logarithm});
    return pointwise(mode(CUDNN_POINTWISE_DIV), {powers, total}, element_type_);
  }

  static DnnDescriptor tensor(int64_t id, cudnnDataType_t type, Ints shape, Ints strides) {
    return DnnDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
        .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {HeadTensor::alignment})
        .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN,
             id >= scale_id && id < first_virtual_id)
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, id >= first_virtual_id)
        .finalize();
  }
  DnnDescriptor operand(int64_t id, const HeadTensor& heads) const {
    return tensor(id, element_type_, heads.shape, heads.strides);
  }
  static DnnDescriptor number(int64_t id, cudnnDataType_t type) {
    return tensor(id, type, {1, 1, 1, 1}, {1, 1, 1, 1});
  }
  DnnDescriptor intermediate(Ints shape, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return tensor(next_id_++, type, shape, row_major_strides(shape));
  }

  void multiply(const DnnDescriptor& a, const DnnDescriptor& b, const DnnDescriptor& product) {
    const DnnDescriptor settings =
        DnnDescriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
            .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .finalize();
    operations_.emplace_back(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
        .set_parts(CUDNN_ATTR_OPERATION_MATMUL_ADESC, {a})
        .set_parts(CUDNN_ATTR_OPERATION_MATMUL_BDESC, {b})
        .set_parts(CUDNN_ATTR_OPERATION_MATMUL_CDESC, {product})
        .set_parts(CUDNN_ATTR_OPERATION_MATMUL_DESC, {settings})
        .finalize();
  }

  static DnnDescriptor mode(cudnnPointwiseMode_t name, cudnnDataType_t math = CUDNN_DATA_FLOAT) {
    return DnnDescriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, name)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, math);
  }

  /// The result has the shape of the first input.
  DnnDescriptor pointwise(DnnDescriptor settings, List<DnnDescriptor> inputs,
                          cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    constexpr DnnDescriptor::Name ports[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                             CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                             CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    DnnDescriptor result = intermediate(
        inputs[0].get<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4), type);
    DnnDescriptor& operation =
        operations_.emplace_back(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    for (size_t i = 0; i < inputs.size(); ++i) operation.set_parts(ports[i], {inputs[i]});
    operation.set_parts(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {settings.finalize()})
        .set_parts(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {result})
        .finalize();
    return result;
  }

  DnnDescriptor reduce_rows(cudnnReduceTensorOp_t name, const DnnDescriptor& scores) {
    const DnnDescriptor settings =
        DnnDescriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
            .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, name)
            .finalize();
    DnnDescriptor result = intermediate({scores_shape_[0], scores_shape_[1], scores_shape_[2], 1});
    operations_.emplace_back(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
        .set_parts(CUDNN_ATTR_OPERATION_REDUCTION_DESC, {settings})
        .set_parts(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, {scores})
        .set_parts(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, {result})
        .finalize();
    return result;
  }

  cudnnDataType_t element_type_;
  std::vector<int64_t> scores_shape_;
  std::vector<DnnDescriptor> operations_;
  int64_t next_id_ = first_virtual_id;
};

/// cuDNN loads it by name, and so finds it only where the system's loader does, or once it is
/// loaded.
struct RuntimeCompiler : SharedLibrary {
  RuntimeCompiler()
      : SharedLibrary("libnvrtc.so." + std::to_string(load_once<Dnn>().cuda_version() / 1000)) {}
};

/// Holds the kernels of graphs that differ only in their extents and strides, so that a prompt of
/// another length is not compiled again. `graph` is finalised. The number of its operations
/// tells its mask.
DnnDescriptor kernel_cache_for(const DnnDescriptor& graph, size_t operations, DType dtype,
                               const Device& device) {
  struct Caches {
    std::mutex mutex;
    std::map<std::tuple<const Device*, DType, size_t>, DnnDescriptor> of_kind;
  };
  // Never destroyed, since cuDNN may be gone by then.
  static Caches* const caches = new Caches;
  const std::lock_guard lock(caches->mutex);
  const std::tuple kind(&device, dtype, operations);
  if (!caches->of_kind.contains(kind)) {
    caches->of_kind.emplace(kind, DnnDescriptor(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR)
                                      .set_parts(CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH, {graph})
                                      .finalize());
  }
  return caches->of_kind.at(kind);
}

DnnPlan first_attention_engine(const AttentionMapping& mapping, const Device& device) {
  // NVIDIA knows of faults in the attention of 9.10.0 and 9.10.1, and earlier releases want a
  // finite score for hidden keys, which a seen key's could lie below.
  if (const size_t version = load_once<Dnn>().version(); version < 91002)
    sdk::decline("its attention needs 9.10.2 or later, and this is " + std::to_string(version));
  load_once<RuntimeCompiler>();
  const AttentionGraph attention(mapping);
  std::string last_failure;
  // Only graphs with dynamic shapes may use a kernel cache, and not every engine takes those.
  for (const bool is_dynamic : {true, false}) {
    DnnDescriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    graph.set_parts(CUDNN_ATTR_OPERATIONGRAPH_OPS, attention.operations())
        .set(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, CUDNN_TYPE_BOOLEAN, is_dynamic);
    for (const DnnDescriptor& candidate : DnnPlan::candidates(graph, device)) {
      try {
        if (!DnnPlan::is_exact(candidate, mapping.dtype, device)) continue;
        DnnDescriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
        if (is_dynamic) {
          plan.set_parts(
              CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE,
              {kernel_cache_for(graph, attention.operations().size(), mapping.dtype, device)});
        }
        return {candidate, device, plan};
      } catch (const Error& error) {
        // The list is a ranking, and not all on it support the problem.
        last_failure = " (" + std::string(error.what()) + ")";
      }
    }
  }
  sdk::decline("it has no exact engine for this attention" + last_failure);
}

}  // namespace

DnnAttentionPlan::DnnAttentionPlan(const AttentionMapping& mapping, const Device& device)
    : plan_(first_attention_engine(mapping, device)),
      scale_(mapping.scale),
      causal_offset_(mapping.causal_offset) {}

void DnnAttentionPlan::execute(const Addresses& addresses, cudaStream_t stream) const {
  // cuDNN copies these into the arguments of its launch.
  alignas(HeadTensor::alignment) float scale = scale_;
  alignas(HeadTensor::alignment) float hidden_score = -std::numeric_limits<float>::infinity();
  alignas(HeadTensor::alignment) int32_t offset = causal_offset_.value_or(0);
  std::vector<void*> tensors{addresses.query, addresses.key, addresses.value, addresses.out,
                             &scale};
  if (causal_offset_) tensors.push_back(&hidden_score);
  if (offset != 0) tensors.push_back(&offset);
  plan_.execute(tensors, addresses.workspace, stream);
}

}  // namespace opdock::gpu
