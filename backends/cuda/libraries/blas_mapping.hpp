// Turns a matrix product into the arguments of BLAS: D = alpha op(A) op(B) + beta C, over a batch
// of column-major matrices. Nothing here calls a library.
#pragma once

#include <opdock/sdk/loop_nest.hpp>
#include <opdock/sdk/product_layout.hpp>

namespace opdock::gpu {

/// The operands of matmul, gemm, fused_matmul or int_matmul, as kernels see them.
struct Product {
  /// It follows the places of an sdk::ProductLayout.
  static constexpr size_t bias_place = 4;

  sdk::Operand out;
  sdk::Operand a;
  sdk::Operand b;
  sdk::Operand addend;  ///< Absent if beta is 0.
  sdk::Operand bias;    ///< A second term, which is unscaled. Only fused_matmul can have two.
  double alpha = 1;
  double beta = 0;

  /// By its place in an sdk::ProductLayout.
  sdk::Operand operand(size_t place) const;
};

/// Of a call of one of those. Declines one with an activation.
Product product_of(const sdk::Invocation& call);

struct BlasMatrix {
  size_t place = 0;  ///< Which operand it is. See Product::operand.
  bool is_transposed = false;
  /// As it is stored, before any transposition.
  int rows = 0;
  int columns = 0;
  int leading = 0;
  int64_t batch_stride = 0;  ///< In elements.
  uint32_t alignment = 0;    ///< In bytes, of every matrix of every batch; 256 at most.
};

struct BlasMapping {
  enum class Addend : uint8_t {
    none,
    matrix,
    bias,  ///< `c` is a dense vector of m elements, which is added to every column, unscaled.
  };

  int m = 0;
  int n = 0;
  int k = 0;
  int batch_count = 1;
  BlasMatrix a;
  BlasMatrix b;
  BlasMatrix c;
  BlasMatrix d;
  Addend addend = Addend::none;
  /// A bias as above, beside a `c` that is a matrix. It has no rows if there is none.
  BlasMatrix second_addend;
  /// Batch axes that one stride cannot cover. Each step of these loops is one call.
  sdk::LoopNest calls;

  /// Null if there is none.
  const BlasMatrix* bias_vector() const {
    if (addend == Addend::bias) return &c;
    return second_addend.rows != 0 ? &second_addend : nullptr;
  }
  /// In multiply-adds.
  double work_per_call() const { return static_cast<double>(m) * n * k * batch_count; }
  /// The first element of `matrix` for the call at `offsets`, which come from `calls`.
  static std::byte* address(const Product& product, const BlasMatrix& matrix,
                            const sdk::Offsets& offsets) {
    return product.operand(matrix.place).data() + offsets[matrix.place];
  }
};

/// Declines what BLAS cannot express, or would compute otherwise than the operator means.
BlasMapping map_to_blas(const Product& product);

/// The same for a call of int_matmul, by the rules of cuBLASLt's tensor cores for bytes. It is one
/// call of the library, whose sums cannot overflow.
BlasMapping map_to_integer_blas(const sdk::Invocation& call);

/// A coefficient in the type that BLAS wants: that of an output of f64 or i32, else float.
class BlasScalar {
 public:
  BlasScalar(double value, DType dtype)
      : wide_(value),
        narrow_(static_cast<float>(value)),
        whole_(dtype == DType::i32 ? static_cast<int32_t>(value) : 0),
        dtype_(dtype) {}

  const void* address() const {
    if (dtype_ == DType::i32) return &whole_;
    return dtype_ == DType::f64 ? static_cast<const void*>(&wide_) : &narrow_;
  }
  double value() const { return dtype_ == DType::f64 ? wide_ : narrow_; }

 private:
  double wide_;
  float narrow_;
  int32_t whole_;
  DType dtype_;
};

}  // namespace opdock::gpu
