// One way to compute a ProductLayout.
#pragma once

#include <memory>
#include <string>

#include "matrix/product_layout.hpp"

namespace opdock::cpu {

inline const std::byte* data_or_null(sdk::Operand operand) {
  return operand ? operand.data() : nullptr;
}

struct ProductData {
  std::byte* out;
  const std::byte* a;
  const std::byte* b;       ///< Packed, if it is constant and the product has a packing.
  const std::byte* addend;  ///< Null if there is none, as is the bias.
  const std::byte* bias;
  std::byte* workspace;
  FilterAffine affine{};

  /// Of all the columns, with no activation.
  Epilogue epilogue(const Axis& columns) const {
    return {.out = out,
            .addend = addend,
            .bias = bias,
            .affine = affine,
            .out_stride = columns.strides[ProductLayout::out],
            .addend_stride = columns.strides[ProductLayout::addend],
            .bias_stride = columns.strides[ProductLayout::bias],
            .columns = columns.extent};
  }
};

/// What a product asks of the host.
struct ProductNeeds {
  int64_t workspace_bytes = 0;
  int64_t packed_bytes = 0;  ///< 0 if b is wanted as it is.
  std::string format;
  int64_t prepared_bytes = 0;  ///< Of the tables that grow with the call.

  void request(sdk::Preparation& preparation, sdk::Operand b) const {
    preparation.request_workspace(workspace_bytes);
    preparation.add_prepared_bytes(prepared_bytes);
    if (packed_bytes == 0) return;
    preparation.request_packing(b, format, packed_bytes);
    preparation.allow_unpacking();
  }
};

class Product {
 public:
  virtual ~Product() = default;

  virtual ProductNeeds needs() const { return {}; }
  /// A product that asks for a packing has both. `unpack` gives b back, bit for bit.
  virtual void pack(std::byte* /*packed*/, const std::byte* /*b*/) const {}
  virtual void unpack(std::byte* /*b*/, const std::byte* /*packed*/) const {}
  virtual void run(const ProductData& data) const = 0;
};

/// For f32 products that are tiny or that use b only once or twice; null for others. It takes one
/// axis of depth, and computes a * b alone.
std::unique_ptr<Product> make_unpacked_product(const ProductLayout& layout, bool b_is_constant,
                                               int thread_budget);

/// Adds the bias, the addend and the activation to an f32 product that computes a * b alone.
std::unique_ptr<Product> with_epilogue(std::unique_ptr<Product> product,
                                       const ProductLayout& layout, int thread_budget);

/// For f64 and the integers of 32 and 64 bits. It takes one axis of depth, and computes
/// a * b alone.
std::unique_ptr<Product> make_plain_product(const ProductLayout& layout, DType dtype,
                                            int thread_budget);

}  // namespace opdock::cpu
