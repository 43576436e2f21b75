// One way to compute a ProductLayout.
#pragma once

#include <memory>
#include <string>

#include "matrix/product_layout.hpp"

namespace opdock::cpu {

struct ProductData {
  std::byte* out;
  const std::byte* a;
  const std::byte* b;       ///< Packed, if it is constant and the product has a packing.
  const std::byte* addend;  ///< Null if there is none.
  std::byte* workspace;
};

/// What a product asks of the host.
struct ProductNeeds {
  int64_t workspace_bytes = 0;
  int64_t packed_bytes = 0;  ///< 0 if b is wanted as it is.
  std::string format;

  void request(sdk::Preparation& preparation, sdk::Operand b, int64_t other_workspace = 0) const {
    preparation.request_workspace(other_workspace + workspace_bytes);
    if (packed_bytes != 0) preparation.request_packing(b, format, packed_bytes);
  }
};

class Product {
 public:
  virtual ~Product() = default;

  virtual ProductNeeds needs() const { return {}; }
  virtual void pack(std::byte* /*packed*/, const std::byte* /*b*/) const {}
  virtual void run(const ProductData& data) const = 0;
};

/// The backend's own, in f32. It takes any layout in which the addend's columns are dense.
std::unique_ptr<Product> make_panel_product(const ProductLayout& layout, bool b_is_constant,
                                            int thread_budget);

/// Plain loops for f64 and the integers of 32 and 64 bits. It takes one axis of depth and no
/// addend.
std::unique_ptr<Product> make_plain_product(const ProductLayout& layout, DType dtype,
                                            int thread_budget);

}  // namespace opdock::cpu
