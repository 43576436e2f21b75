// int_matmul, scaled_matmul and quantized_matmul, around a library that multiplies only signed
// bytes, in one layout and without zero points. A pass copies each factor into that form and sums
// its lines; a last one brings the zero points in, as integer_product.cuh explains, and finishes
// the result.
#pragma once

#include <array>

#include "kernels/quantized/integer_product.hpp"

namespace opdock::gpu {

/// A factor's copy: its lines, which are the rows of a or the columns of b, as signed bytes that
/// are padded with zeros; and after those the sum of each line, in i32.
struct DenseFactorPlan {
  /// Gives a line's offset in the factor, and its column.
  Walk<2> lines;
  /// Lines from this column on are padding. Each row of a counts as column 0.
  int64_t columns = 1;
  int64_t terms = 0;
  int64_t padded_terms = 0;  ///< A multiple of 16.
  int64_t to_next_term = 0;
  bool is_unsigned = false;
  Teams teams;

  int64_t sums_offset() const { return lines.size() * padded_terms; }
  int64_t bytes() const { return sums_offset() + lines.size() * int64_t{sizeof(int32_t)}; }
};

/// The library's products are dense, [batches, rows, padded_columns].
struct LibrarySums {
  /// Gives the batch, the row and the first column of each four products.
  Walk<3, 3> quads;
  int64_t padded_columns = 0;  ///< A multiple of 4.
  const std::byte* products = nullptr;
  const std::byte* row_sums = nullptr;
  const std::byte* column_sums = nullptr;
};

void launch_dense_factor(const DenseFactorPlan& plan, std::byte* factor, std::byte* copy,
                         cudaStream_t stream);
/// The inverse.
void launch_restore_factor(const DenseFactorPlan& plan, std::byte* factor, const std::byte* copy,
                           cudaStream_t stream);
void launch_finish_sums(const IntegerProductPlan& plan, const LibrarySums& sums,
                        const sdk::Invocation& call);

/// Given a library's kernel of int_matmul, which must outlive them, the kernels of all three.
std::array<od_kernel, 3> integer_products_through(const od_kernel& library);

}  // namespace opdock::gpu
