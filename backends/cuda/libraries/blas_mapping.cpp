#include "libraries/blas_mapping.hpp"

#include <limits>
#include <opdock/generated/args/integer_products.hpp>
#include <opdock/generated/args/matrix.hpp>
#include <optional>

namespace opdock::gpu {
namespace {

using sdk::Axis;
using sdk::ProductLayout;

int to_int(int64_t value) {
  if (value > std::numeric_limits<int>::max())
    sdk::decline("a size or a stride of " + std::to_string(value) + " is over its 32-bit limit");
  return static_cast<int>(value);
}

bool is_one_dense_row(sdk::Operand operand) {
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    const int64_t wanted = axis + 1 == operand.rank() ? 1 : 0;
    if (operand.extent(axis) != 1 && operand.stride(axis) != wanted) return false;
  }
  return true;
}

/// The axes of one product and its batch, seen from either side: BLAS can compute a b, or its
/// transpose b' a'.
class Mapper {
 public:
  explicit Mapper(const Product& product) : product_(product) {
    ProductLayout layout = sdk::matmul_layout(product.out, product.a, product.b, product.addend);
    columns_ = layout.columns;
    depth_ = layout.depth[0];
    sdk::LoopNest rows(layout.rows);
    rows_ = rows.take_innermost();
    layout.batches.insert(layout.batches.end(), rows.axes().begin(), rows.axes().end());
    calls_ = sdk::LoopNest(layout.batches);
    const sdk::Axes& loops = calls_.axes();
    const auto longest = std::ranges::max_element(loops, {}, &Axis::extent);
    if (longest != loops.end()) batch_ = calls_.take(static_cast<size_t>(longest - loops.begin()));
  }

  /// Sets `problem` if it gives nothing.
  std::optional<BlasMapping> map(bool as_transpose, const char*& problem) const {
    const Axis& m = as_transpose ? columns_ : rows_;
    const Axis& n = as_transpose ? rows_ : columns_;
    const auto d = stored(ProductLayout::out, m, n);
    if (!d) return std::nullopt;
    const auto a =
        stored_or_transposed(as_transpose ? ProductLayout::b : ProductLayout::a, m, depth_);
    const auto b =
        stored_or_transposed(as_transpose ? ProductLayout::a : ProductLayout::b, depth_, n);
    if (!a || !b) {
      problem = "a factor has neither dense rows nor dense columns";
      return std::nullopt;
    }
    BlasMapping mapping{.m = to_int(m.extent),
                        .n = to_int(n.extent),
                        .k = to_int(depth_.extent),
                        .batch_count = to_int(batch_.extent),
                        .a = *a,
                        .b = *b,
                        .d = *d,
                        .calls = calls_};
    if (!product_.addend) return mapping;
    auto c = stored(ProductLayout::addend, m, n);
    mapping.addend = c ? BlasMapping::Addend::matrix : BlasMapping::Addend::bias;
    if (!c && product_.beta == 1 && n.strides[ProductLayout::addend] == 0)
      c = stored(ProductLayout::addend, m, Axis{});
    if (!c) {
      problem = "the addend is neither laid out like the output, nor an unscaled bias";
      return std::nullopt;
    }
    mapping.c = *c;
    if (!product_.bias) return mapping;
    if (!as_transpose || mapping.addend != BlasMapping::Addend::matrix ||
        !is_one_dense_row(product_.bias)) {
      problem = "of two terms, one must be a dense row and the other laid out like the output";
      return std::nullopt;
    }
    const uint64_t alignment = std::min<uint64_t>(product_.bias.raw()->alignment, 256);
    mapping.second_addend = {.place = Product::bias_place,
                             .rows = mapping.m,
                             .columns = 1,
                             .leading = mapping.m,
                             .alignment = static_cast<uint32_t>(alignment)};
    return mapping;
  }

 private:
  /// The operand as a column-major matrix. Strides along an extent of 1 mean nothing.
  std::optional<BlasMatrix> stored(size_t place, const Axis& down, const Axis& across) const {
    const int64_t size = sdk::element_size(product_.operand(place));
    if (down.extent != 1 && down.strides[place] != size) return std::nullopt;
    const int64_t leading = across.extent == 1 ? down.extent : across.strides[place] / size;
    if (leading < down.extent) return std::nullopt;
    uint64_t offsets = product_.operand(place).raw()->alignment | 256U | batch_.strides[place];
    for (const Axis& loop : calls_.axes()) offsets |= loop.strides[place];
    return BlasMatrix{.place = place,
                      .rows = to_int(down.extent),
                      .columns = to_int(across.extent),
                      .leading = to_int(leading),
                      .batch_stride = batch_.strides[place] / size,
                      .alignment = static_cast<uint32_t>(offsets & -offsets)};
  }

  std::optional<BlasMatrix> stored_or_transposed(size_t place, const Axis& down,
                                                 const Axis& across) const {
    if (auto matrix = stored(place, down, across)) return matrix;
    auto matrix = stored(place, across, down);
    if (matrix) matrix->is_transposed = true;
    return matrix;
  }

  const Product& product_;
  Axis rows_;
  Axis columns_;
  Axis depth_;
  Axis batch_;
  sdk::LoopNest calls_;
};

}  // namespace

sdk::Operand Product::operand(size_t place) const {
  switch (place) {
    case ProductLayout::out: return out;
    case ProductLayout::a: return a;
    case ProductLayout::b: return b;
    case bias_place: return bias;
    default: return addend;
  }
}

Product product_of(const sdk::Invocation& call) {
  const sdk::GemmArgs args(call.raw());
  Product product{.out = args.out(), .a = args.a(), .b = args.b()};
  if (product.out.dtype() == DType::i32 || !call.has(sdk::GemmArgs::beta_index)) return product;
  if (call.raw()->args[sdk::GemmArgs::alpha_index].kind != OD_VALUE_FLOAT) {
    const sdk::FusedMatmulArgs fused(call.raw());
    if (fused.activation() != FusedMatmulActivation::none)
      sdk::decline("its activations do not promise to pass NaN on");
    product.addend = fused.addend() ? fused.addend() : fused.bias();
    if (fused.addend()) product.bias = fused.bias();
    product.beta = product.addend ? 1 : 0;
    return product;
  }
  product.alpha = args.alpha();
  if (args.c() && args.beta() != 0) {
    product.addend = args.c();
    product.beta = args.beta();
  }
  return product;
}

BlasMapping map_to_blas(const Product& product) {
  if (product.a.extent(-1) == 0) sdk::decline("the inner size is 0");
  const auto is_zero = [&](double value) {
    return BlasScalar(value, product.out.dtype()).value() == 0;
  };
  if (is_zero(product.alpha) || (product.addend && is_zero(product.beta)))
    sdk::decline("it skips an operand whose coefficient is 0, and would lose a NaN");
  const Mapper mapper(product);
  const char* problem = "the output has neither dense rows nor dense columns";
  for (const bool as_transpose : {true, false}) {
    if (auto mapping = mapper.map(as_transpose, problem)) return *mapping;
  }
  sdk::decline(problem);
}

BlasMapping map_to_integer_blas(const sdk::Invocation& call) {
  const sdk::IntMatmulArgs args(call);
  if (args.a().dtype() != DType::i8 || args.unsigned_b() || args.a_zero_point() ||
      args.b_zero_point())
    sdk::decline("it multiplies only signed bytes without zero points");
  // NVIDIA does not say whether a sum wraps or saturates. Each term is 2^14 at most.
  if (args.a().extent(-1) >= 1 << 17) sdk::decline("a sum of 2^17 terms or more could overflow");
  BlasMapping mapping = map_to_blas(product_of(call));
  if (!mapping.a.is_transposed || mapping.b.is_transposed)
    sdk::decline("the terms of a sum are not dense in both factors");
  if (mapping.m % 4 != 0 || mapping.k % 4 != 0)
    sdk::decline("the inner size and the output's dense axis are not multiples of 4");
  for (const BlasMatrix& matrix : {mapping.a, mapping.b, mapping.d}) {
    if (matrix.alignment < 4 || matrix.leading % 4 != 0)
      sdk::decline("the lines of an operand do not start at multiples of 4");
  }
  if (mapping.calls.size() != 1) sdk::decline("one stride cannot cover the batch axes");
  return mapping;
}

}  // namespace opdock::gpu
