#include "libraries/blas.hpp"

#include <map>
#include <mutex>

#include "libraries/blas_types.hpp"
#include "libraries/fast_path.hpp"
#include "libraries/shared_library.hpp"
#include "libraries/stream_binding.hpp"
#include "runtime/launch.hpp"

namespace opdock::gpu {
namespace {

#ifdef OPDOCK_BLAS_CALL
// An early hipBLAS, whose types that macro converts to.
using Gemm = decltype(&cublasGemmStridedBatchedEx);
#else
#define OPDOCK_BLAS_CALL(function, ...) (function)(__VA_ARGS__)
// The header overloads the name with an inline function for older callers.
template <class Stride>
using GemmWith = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                    int, const void*, const void*, cudaDataType_t, int, Stride,
                                    const void*, cudaDataType_t, int, Stride, const void*, void*,
                                    cudaDataType_t, int, Stride, int, cublasComputeType_t,
                                    cublasGemmAlgo_t);
template <class Stride>
GemmWith<Stride> exported_overload(GemmWith<Stride> function);
using Gemm = decltype(exported_overload(&cublasGemmStridedBatchedEx));
#endif

void check_blas(cublasStatus_t status, const char* what) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(OD_DEVICE_ERROR, std::string(what) + " failed with BLAS status " +
                                   std::to_string(static_cast<int>(status)));
}

class Blas : public SharedLibrary {
 public:
  struct Handle {
    std::mutex mutex;
    cublasHandle_t raw = nullptr;
  };

  Blas() : SharedLibrary(OPDOCK_BLAS_LIBRARY) {}

  /// A handle has scratch memory, so each stream has its own. A stream is known by its error word,
  /// which a capture's stand-in shares and a later stream inherits.
  Handle& handle_for(const sdk::Invocation& call) {
    const std::lock_guard lock(mutex_);
    return handles_[error_word_of(call)];
  }

  OPDOCK_IMPORT(create, cublasCreate);
  OPDOCK_IMPORT(set_stream, cublasSetStream);
  OPDOCK_IMPORT_AS(Gemm, gemm, cublasGemmStridedBatchedEx);

 private:
  std::mutex mutex_;
  std::map<const ErrorWord*, Handle> handles_;
};

class BlasProduct : public sdk::Prepared {
 public:
  explicit BlasProduct(BlasMapping mapping) : mapping_(std::move(mapping)) {}

  void run(const sdk::Invocation& call) const override {
    Blas::Handle& handle = blas_.handle_for(call);
    const std::lock_guard lock(handle.mutex);
    if (handle.raw == nullptr) check_blas(blas_.create(&handle.raw), "creating a handle");
    const StreamBinding binding(blas_.set_stream, handle.raw, stream_of(call));
    check_blas(binding.status, "choosing the stream");

    const Product product = product_of(call);
    const DType dtype = product.out.dtype();
    const cudaDataType_t type = blas_element_type(dtype);
    const BlasScalar alpha(product.alpha, dtype);
    const BlasScalar beta(0, dtype);
    const BlasMapping& map = mapping_;
    for (int64_t i = 0; i < map.calls.size(); ++i) {
      const sdk::Offsets offsets = map.calls.at(i);
      const auto at = [&](const BlasMatrix& matrix) -> void* {
        return BlasMapping::address(product, matrix, offsets);
      };
      check_blas(
          OPDOCK_BLAS_CALL(blas_.gemm, handle.raw, blas_operation(map.a), blas_operation(map.b),
                           map.m, map.n, map.k, alpha.address(), at(map.a), type, map.a.leading,
                           map.a.batch_stride, at(map.b), type, map.b.leading, map.b.batch_stride,
                           beta.address(), at(map.d), type, map.d.leading, map.d.batch_stride,
                           map.batch_count, blas_compute_type(dtype), CUBLAS_GEMM_DEFAULT),
          "the product");
    }
  }

 private:
  BlasMapping mapping_;
  Blas& blas_ = load_once<Blas>();
};

std::unique_ptr<sdk::Prepared> prepare(const sdk::Invocation& call, sdk::Preparation&) {
  BlasMapping mapping = map_to_blas(product_of(call));
  need_enough_work(mapping.work_per_call());
  if (mapping.addend != BlasMapping::Addend::none) sdk::decline("it cannot read a separate addend");
  return std::make_unique<BlasProduct>(std::move(mapping));
}

}  // namespace

std::vector<const od_kernel*> blas_kernels() {
  static const od_kernel matmul = fast_path<prepare>("matmul", "BLAS");
  static const od_kernel gemm = fast_path<prepare>("gemm", "BLAS");
  static const od_kernel fused = fast_path<prepare>("fused_matmul", "BLAS");
  return {&matmul, &gemm, &fused};
}

}  // namespace opdock::gpu
