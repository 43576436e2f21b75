// matmul, gemm and fused_matmul: the choice of a product, and what gemm adds to it.
#include <optional>
#include <utility>

#include "elementwise/elementwise.hpp"
#include "kernels/matrix.hpp"
#include "layout/wishes.hpp"
#include "matrix/panel_product.hpp"

namespace opdock::cpu {
namespace {

using Layout = ProductLayout;

bool repeats_elements(sdk::Operand operand) {
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    if (operand.stride(axis) == 0 && operand.extent(axis) > 1) return true;
  }
  return false;
}

std::unique_ptr<Product> choose_product(const sdk::Invocation& call, sdk::Preparation& preparation,
                                        const EpilogueOperands& epilogue) {
  const Layout layout = matmul_layout(call.output(), call.operand(0), call.operand(1), epilogue);
  const DType dtype = call.output().dtype();
  const int threads = call.threads();
  if (dtype != DType::f32) return make_plain_product(layout, dtype, threads);
  const sdk::Operand b = call.operand(1);
  // A tied weight is read where it lies, so that it is held once.
  const bool is_packed_once = b.is_constant() && !b.is_table();
  std::unique_ptr<Product> bare = make_unpacked_product(layout, is_packed_once, threads);
  if (!bare) {
    // Rows that are not dense take twice the time, which for many columns is more than a copy.
    constexpr int64_t many_columns = 128;
    Wishes wishes(preparation);
    if (layout.columns.extent >= many_columns && !repeats_elements(call.operand(0)))
      wishes.ask_for_dense_rows(call.operand(0));
    wishes.decline_if_any();
    return std::make_unique<PanelProduct>(layout, is_packed_once, threads);
  }
  if (!epilogue.addend && !epilogue.bias && epilogue.activation == Activation::none) return bare;
  return with_epilogue(std::move(bare), layout, threads);
}

void scale(void* out, const void* const* inputs, int64_t count, const od_invocation* call) {
  const auto alpha = static_cast<float>(sdk::GemmArgs(call).alpha());
  const auto* product = static_cast<const float*>(inputs[0]);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) static_cast<float*>(out)[i] = alpha * product[i];
}

void scale_and_add(void* out, const void* const* inputs, int64_t count, const od_invocation* call) {
  const auto alpha = static_cast<float>(sdk::GemmArgs(call).alpha());
  const auto beta = static_cast<float>(sdk::GemmArgs(call).beta());
  const auto* product = static_cast<const float*>(inputs[0]);
  const auto* c = static_cast<const float*>(inputs[1]);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i)
    static_cast<float*>(out)[i] = alpha * product[i] + beta * c[i];
}

class MatmulKernel : public sdk::Prepared {
 public:
  MatmulKernel(const sdk::Invocation& call, sdk::Preparation& preparation,
               const EpilogueOperands& epilogue)
      : product_(choose_product(call, preparation, epilogue)) {
    product_->needs().request(preparation, call.operand(1));
  }

  void run(const sdk::Invocation& call) const override { multiply(call, {}, {}); }

  void pack(std::string_view /*format*/, const sdk::Invocation& call) const override {
    product_->pack(call.output().data(), call.operand(0).data());
  }
  void unpack(std::string_view /*format*/, const sdk::Invocation& call) const override {
    product_->unpack(call.output().data(), call.operand(0).data());
  }

 protected:
  void multiply(const sdk::Invocation& call, sdk::Operand addend, sdk::Operand bias) const {
    product_->run({call.output().data(), call.operand(0).data(), call.operand(1).data(),
                   data_or_null(addend), data_or_null(bias), call.workspace()});
  }

 private:
  std::unique_ptr<Product> product_;
};

class FusedMatmulKernel final : public MatmulKernel {
 public:
  FusedMatmulKernel(const sdk::FusedMatmulArgs& args, sdk::Preparation& preparation)
      : MatmulKernel(args, preparation,
                     {args.addend(), args.bias(), activation_of(args.activation())}) {}

  void run(const sdk::Invocation& call) const override {
    const sdk::FusedMatmulArgs args(call);
    multiply(call, args.addend(), args.bias());
  }
};

class GemmKernel final : public MatmulKernel {
 public:
  GemmKernel(const sdk::GemmArgs& args, sdk::Preparation& preparation)
      : MatmulKernel(args, preparation, {.addend = only_adds(args) ? c_of(args) : sdk::Operand()}) {
    if (only_adds(args)) return;
    const sdk::Operand out = args.out();
    const sdk::Operand c = c_of(args);
    scaling_.emplace(c ? scale_and_add : scale, axes_of(out.shape(), {out, out, c}),
                     std::vector(c ? 3 : 2, DType::f32), args.threads());
  }

  void run(const sdk::Invocation& call) const override {
    const sdk::Operand c = c_of(sdk::GemmArgs(call));
    multiply(call, scaling_ ? sdk::Operand() : c, {});
    const void* const inputs[] = {call.output().data(), data_or_null(c)};
    if (scaling_) scaling_->run(call.output().data(), inputs, call.raw());
  }

 private:
  static sdk::Operand c_of(const sdk::GemmArgs& args) {
    return args.beta() == 0 ? sdk::Operand() : args.c();
  }
  static bool only_adds(const sdk::GemmArgs& args) {
    return args.alpha() == 1 && (!c_of(args) || args.beta() == 1);
  }

  std::optional<Elementwise> scaling_;
};

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> matmul(const sdk::MatmulArgs& args, sdk::Preparation& preparation) {
  return std::make_unique<MatmulKernel>(args, preparation, EpilogueOperands{});
}

std::unique_ptr<sdk::Prepared> gemm(const sdk::GemmArgs& args, sdk::Preparation& preparation) {
  return std::make_unique<GemmKernel>(args, preparation);
}

std::unique_ptr<sdk::Prepared> fused_matmul(const sdk::FusedMatmulArgs& args,
                                            sdk::Preparation& preparation) {
  return std::make_unique<FusedMatmulKernel>(args, preparation);
}

}  // namespace kernels
}  // namespace opdock::cpu
