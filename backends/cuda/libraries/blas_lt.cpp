#include "libraries/blas_lt.hpp"

#include <cublasLt.h>

#include <map>
#include <mutex>

#include "libraries/blas_types.hpp"
#include "libraries/fast_path.hpp"
#include "libraries/scratch.hpp"
#include "libraries/shared_library.hpp"
#include "runtime/launch.hpp"

#ifndef OPDOCK_CUBLASLT_LIBRARY
#define OPDOCK_CUBLASLT_LIBRARY OPDOCK_VERSIONED("libcublasLt.so.", CUBLAS_VER_MAJOR)
#endif

namespace opdock::gpu {
namespace {

/// What NVIDIA recommends from Hopper on; earlier cards need less. A product takes only what its
/// algorithm needs. The address must be a multiple of 256, as the device's alignment makes it.
constexpr uint64_t most_workspace = uint64_t{32} << 20;

class BlasLt : public SharedLibrary {
 public:
  BlasLt() : SharedLibrary(OPDOCK_CUBLASLT_LIBRARY) {}

  void check(cublasStatus_t status, const char* what) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw Error(OD_DEVICE_ERROR, std::string(what) + ": " + status_text(status));
  }

  /// For the current device. All threads and streams may share it.
  cublasLtHandle_t handle_for(const Device& device) {
    const std::lock_guard lock(mutex_);
    cublasLtHandle_t& handle = handles_[&device];
    if (handle == nullptr) check(create(&handle), "creating a handle");
    return handle;
  }

  OPDOCK_IMPORT(status_text, cublasLtGetStatusString);
  OPDOCK_IMPORT(create, cublasLtCreate);
  OPDOCK_IMPORT(create_layout, cublasLtMatrixLayoutCreate);
  OPDOCK_IMPORT(set_layout, cublasLtMatrixLayoutSetAttribute);
  OPDOCK_IMPORT(destroy_layout, cublasLtMatrixLayoutDestroy);
  OPDOCK_IMPORT(create_operation, cublasLtMatmulDescCreate);
  OPDOCK_IMPORT(set_operation, cublasLtMatmulDescSetAttribute);
  OPDOCK_IMPORT(destroy_operation, cublasLtMatmulDescDestroy);
  OPDOCK_IMPORT(create_preference, cublasLtMatmulPreferenceCreate);
  OPDOCK_IMPORT(set_preference, cublasLtMatmulPreferenceSetAttribute);
  OPDOCK_IMPORT(destroy_preference, cublasLtMatmulPreferenceDestroy);
  OPDOCK_IMPORT(find_algorithms, cublasLtMatmulAlgoGetHeuristic);
  OPDOCK_IMPORT(multiply, cublasLtMatmul);

 private:
  std::mutex mutex_;
  std::map<const Device*, cublasLtHandle_t> handles_;
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

cublasComputeType_t lt_compute_type(DType dtype, const Device& device) {
  if (dtype == DType::i32) return CUBLAS_COMPUTE_32I;
  return dtype == DType::f32 && device.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                   : blas_compute_type(dtype);
}

class LtProduct : public sdk::Prepared {
 public:
  /// `dtype` is the output's. The factors of an output of i32 are of i8.
  LtProduct(BlasMapping mapping, DType dtype, const Device& device)
      : mapping_(std::move(mapping)),
        dtype_(dtype),
        compute_type_(lt_compute_type(dtype, device)),
        handle_(lt_.handle_for(device)) {
    choose_algorithm();
  }

  uint64_t workspace_bytes() const { return choice_.workspaceSize; }

  void run(const sdk::Invocation& call) const override {
    multiply(product_of(call), call.workspace(), stream_of(call));
  }

  void multiply(const Product& product, void* workspace, cudaStream_t stream) const {
    const BlasScalar alpha(product.alpha, dtype_);
    const BlasScalar beta(has_matrix() ? product.beta : 0, dtype_);
    for (int64_t i = 0; i < mapping_.calls.size(); ++i) {
      const sdk::Offsets offsets = mapping_.calls.at(i);
      const auto at = [&](const BlasMatrix& matrix) {
        return BlasMapping::address(product, matrix, offsets);
      };
      // It holds the bias's address, so threads cannot share one.
      const auto operation = describe_operation(has_bias() ? at(bias()) : nullptr);
      lt_.check(lt_.multiply(handle_, operation.get(), alpha.address(), at(mapping_.a), a_.get(),
                             at(mapping_.b), b_.get(), beta.address(), at(matrix_c()), layout_c(),
                             at(mapping_.d), d_.get(), &choice_.algo, workspace,
                             choice_.workspaceSize, stream),
                "cuBLASLt's product");
    }
  }

 private:
  bool has_bias() const { return mapping_.bias_vector() != nullptr; }
  const BlasMatrix& bias() const { return *mapping_.bias_vector(); }
  bool has_matrix() const { return mapping_.addend == BlasMapping::Addend::matrix; }
  /// With a beta of 0 the output stands for C, and is not read. cuBLASLt then wants one descriptor
  /// for both.
  const BlasMatrix& matrix_c() const { return has_matrix() ? mapping_.c : mapping_.d; }
  cublasLtMatrixLayout_t layout_c() const { return has_matrix() ? c_.get() : d_.get(); }

  /// `value` must have the very type that the header gives for the attribute.
  template <class Set, class Descriptor, class Name, class Value>
  void set(Set function, const Descriptor& descriptor, Name name, const Value& value) const {
    lt_.check(function(descriptor.get(), name, &value, sizeof(value)), "setting an attribute");
  }

  cudaDataType_t element_type(const BlasMatrix& matrix) const {
    if (dtype_ != DType::i32) return blas_element_type(dtype_);
    return matrix.place == sdk::ProductLayout::out ? CUDA_R_32I : CUDA_R_8I;
  }
  cudaDataType_t scale_type() const {
    if (dtype_ == DType::i32) return CUDA_R_32I;
    return dtype_ == DType::f64 ? CUDA_R_64F : CUDA_R_32F;
  }

  Owned<cublasLtMatrixLayout_t> describe_layout(const BlasMatrix& matrix) const {
    cublasLtMatrixLayout_t raw = nullptr;
    lt_.check(
        lt_.create_layout(&raw, element_type(matrix), matrix.rows, matrix.columns, matrix.leading),
        "describing a matrix");
    Owned<cublasLtMatrixLayout_t> layout(raw, lt_.destroy_layout);
    set(lt_.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t{mapping_.batch_count});
    set(lt_.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
    return layout;
  }

  Owned<cublasLtMatmulDesc_t> describe_operation(const void* bias_address) const {
    cublasLtMatmulDesc_t raw = nullptr;
    lt_.check(lt_.create_operation(&raw, compute_type_, scale_type()), "describing the product");
    Owned<cublasLtMatmulDesc_t> operation(raw, lt_.destroy_operation);
    const auto give = [&](cublasLtMatmulDescAttributes_t name, const auto& value) {
      set(lt_.set_operation, operation, name, value);
    };
    give(CUBLASLT_MATMUL_DESC_TRANSA, static_cast<int32_t>(blas_operation(mapping_.a)));
    give(CUBLASLT_MATMUL_DESC_TRANSB, static_cast<int32_t>(blas_operation(mapping_.b)));
    if (has_bias()) {
      give(CUBLASLT_MATMUL_DESC_EPILOGUE, static_cast<uint32_t>(CUBLASLT_EPILOGUE_BIAS));
      give(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias_address);
      give(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, bias().batch_stride);
    }
    return operation;
  }

  void choose_algorithm() {
    cublasLtMatmulPreference_t raw = nullptr;
    lt_.check(lt_.create_preference(&raw), "describing the wanted algorithm");
    const Owned<cublasLtMatmulPreference_t> preference(raw, lt_.destroy_preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, const auto& value) {
      set(lt_.set_preference, preference, name, value);
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, most_workspace);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, mapping_.a.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, mapping_.b.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, matrix_c().alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, mapping_.d.alignment);
    // The other schemes round partial sums to the output's type.
    if (is_half(dtype_)) {
      prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
             static_cast<uint32_t>(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
    }
    // The search takes the bias's alignment from this address, and never reads through it.
    const uintptr_t alignment = has_bias() ? bias().alignment : 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* aligned = reinterpret_cast<const void*>(alignment);
    int found = 0;
    lt_.check(lt_.find_algorithms(handle_, describe_operation(aligned).get(), a_.get(), b_.get(),
                                  layout_c(), d_.get(), preference.get(), 1, &choice_, &found),
              "looking for an algorithm");
    if (found == 0 || choice_.state != CUBLAS_STATUS_SUCCESS)
      sdk::decline("it has no algorithm for this product");
  }

  BlasLt& lt_ = load_once<BlasLt>();
  BlasMapping mapping_;
  DType dtype_;
  cublasComputeType_t compute_type_;
  cublasLtHandle_t handle_;
  Owned<cublasLtMatrixLayout_t> a_ = describe_layout(mapping_.a);
  Owned<cublasLtMatrixLayout_t> b_ = describe_layout(mapping_.b);
  Owned<cublasLtMatrixLayout_t> c_ = describe_layout(matrix_c());
  Owned<cublasLtMatrixLayout_t> d_ = describe_layout(mapping_.d);
  cublasLtMatmulHeuristicResult_t choice_{};
};

std::unique_ptr<sdk::Prepared> prepare(const sdk::Invocation& call, sdk::Preparation& preparation) {
  BlasMapping mapping = map_to_blas(product_of(call));
  need_enough_work(mapping.work_per_call());
  // Some versions choose an algorithm that then faults, or fails to launch, in these two cases.
  if (const BlasMatrix* bias = mapping.bias_vector(); bias != nullptr && bias->alignment < 16)
    sdk::decline("the bias is not aligned to 16 bytes");
  if (mapping.batch_count > 65535) sdk::decline("there are more than 65,535 batches");
  auto product =
      std::make_unique<LtProduct>(std::move(mapping), call.output().dtype(), device_of(call));
  preparation.request_workspace(product->workspace_bytes());
  return product;
}

/// An operand of a trial, with one byte in all of its memory.
struct FilledOperand {
  FilledOperand(sdk::Operand like, int byte) : raw(*like.raw()) {
    for (int64_t axis = 0; axis < like.rank(); ++axis)
      last += (like.extent(axis) - 1) * sdk::byte_stride(like, axis);
    memory = filled_scratch(last + sdk::element_size(like), byte);
    raw.memory = memory.get();
    raw.offset = 0;
  }

  od_operand raw;
  int64_t last = 0;  ///< The offset of its last element.
  Scratch memory{nullptr, nullptr};
};

/// cuBLAS 12.1 chose algorithms for some shapes of bytes that gave wrong sums, and no error. So
/// this runs the chosen one on two constants, and reads its first and last result.
void try_integer_product(const LtProduct& library, const Product& product) {
  constexpr int a_value = 127;
  constexpr int b_value = -125;
  const FilledOperand a(product.a, a_value);
  const FilledOperand b(product.b, b_value);
  const FilledOperand out(product.out, 0x55);
  const Scratch workspace = filled_scratch(library.workspace_bytes(), 0x55);
  library.multiply({sdk::Operand(&out.raw), sdk::Operand(&a.raw), sdk::Operand(&b.raw)},
                   workspace.get(), cudaStreamPerThread);
  const int64_t wanted = product.a.extent(-1) * a_value * b_value;
  for (const int64_t offset : {int64_t{0}, out.last}) {
    int32_t sum = 0;
    read_scratch(&sum, out.memory.get() + offset, sizeof(sum));
    if (sum != wanted) {
      sdk::decline("the product failed its trial: it gave " + std::to_string(sum) + ", not " +
                   std::to_string(wanted));
    }
  }
}

std::unique_ptr<sdk::Prepared> prepare_integers(const sdk::Invocation& call,
                                                sdk::Preparation& preparation) {
  BlasMapping mapping = map_to_integer_blas(call);
  // The passes around it cost two launches or three, where the portable kernel is one.
  need_enough_work(mapping.work_per_call(), 0x1p27);
  if (mapping.batch_count > 65535) sdk::decline("there are more than 65,535 batches");
  auto product = std::make_unique<LtProduct>(std::move(mapping), DType::i32, device_of(call));
  try_integer_product(*product, product_of(call));
  preparation.request_workspace(product->workspace_bytes());
  return product;
}

}  // namespace

const od_kernel* blas_lt_integer_kernel() {
  static const od_kernel kernel =
      with_dtypes(fast_path<prepare_integers>("int_matmul", "cuBLASLt"), signed_byte_dtype);
  return &kernel;
}

std::vector<const od_kernel*> blas_lt_kernels() {
  static const od_kernel matmul = fast_path<prepare>("matmul", "cuBLASLt");
  static const od_kernel gemm = fast_path<prepare>("gemm", "cuBLASLt");
  static const od_kernel fused = fast_path<prepare>("fused_matmul", "cuBLASLt");
  return {&matmul, &gemm, &fused};
}

}  // namespace opdock::gpu
