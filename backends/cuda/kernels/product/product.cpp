#include "kernels/product/product.hpp"

#include "kernels/matrix.hpp"
#include "kernels/product/fusion.hpp"

namespace opdock::gpu {
namespace {

using Layout = sdk::ProductLayout;

/// Whether an operand moves less with a step of `first` than with one of `second`. One that stays
/// put has nothing to gain.
bool is_nearer(size_t operand, const sdk::Axis& first, const sdk::Axis& second) {
  return first.strides[operand] != 0 &&
         (second.strides[operand] == 0 || first.strides[operand] < second.strides[operand]);
}

sdk::Axis innermost(const sdk::Axes& axes) { return sdk::LoopNest(axes).take_innermost(); }

std::unique_ptr<sdk::Prepared> prepare_thin_product(const Layout& layout, const Epilogue& epilogue,
                                                    const sdk::Invocation& call) {
  sdk::Axes outputs = layout.batches;
  outputs.insert(outputs.end(), layout.rows.begin(), layout.rows.end());
  outputs.push_back(layout.columns);
  // The larger matrix decides how neighbouring threads should read.
  const size_t larger = layout.columns.extent > layout.row_count() ? Layout::b : Layout::a;
  sdk::sort_by_stride(outputs, larger);
  const sdk::Axis depth = innermost(layout.depth);

  ThinProductPlan plan;
  plan.outputs = Walk<4>(outputs);
  plan.terms = depth.extent;
  plan.term_strides = Offsets<4>(depth.strides);
  plan.epilogue = epilogue;
  plan.teams = Teams({.units = plan.outputs.size(),
                      .steps = plan.terms,
                      .units_are_adjacent = is_nearer(larger, innermost(outputs), depth),
                      .max_threads = large_block_threads},
                     device_of(call));
  return planned(plan, thin_product_launcher(call.output().dtype()));
}

std::unique_ptr<sdk::Prepared> prepare_matmul(const sdk::Invocation& call,
                                              const Epilogue& epilogue) {
  const sdk::Operand addend = epilogue.has_addend ? call.operand(2) : sdk::Operand();
  const Layout layout = sdk::matmul_layout(call.output(), call.operand(0), call.operand(1), addend);
  return fills_tiles(layout) ? prepare_tiled_product(layout, call.output().dtype(), epilogue)
                             : prepare_thin_product(layout, epilogue, call);
}

}  // namespace

bool fills_tiles(const Layout& layout) {
  // A product in a tile costs about an eighth of one that is computed straight from memory.
  constexpr int64_t edge = TiledProductPlan::edge;
  return std::min(layout.row_count(), edge) * std::min(layout.columns.extent, edge) * 8 >=
         edge * edge;
}

std::unique_ptr<sdk::Prepared> prepare_tiled_product(const Layout& layout, DType dtype,
                                                     const Epilogue& epilogue,
                                                     const Padding& padding) {
  TiledProductPlan plan;
  plan.batches = Walk<4>(layout.batches);
  plan.rows = Walk<4>(layout.rows);
  plan.depth = decltype(plan.depth)(layout.depth);
  plan.columns = layout.columns.extent;
  plan.column_strides = Offsets<4>(layout.columns.strides);
  plan.tiles = tile_walk(plan.batches.size(), plan.rows.size(), plan.columns, plan.edge);
  plan.padding = padding;
  plan.epilogue = epilogue;
  plan.a_along_depth = is_nearer(Layout::a, innermost(layout.depth), innermost(layout.rows));
  plan.b_along_depth = is_nearer(Layout::b, innermost(layout.depth), layout.columns);
  plan.out_along_rows = is_nearer(Layout::out, innermost(layout.rows), layout.columns);
  plan.grid = one_block_each(plan.tiles.size());
  return planned(plan, tiled_product_launcher(dtype));
}

namespace kernels {

std::unique_ptr<sdk::Prepared> matmul(const sdk::MatmulArgs& args,
                                      sdk::Preparation& /*preparation*/) {
  return prepare_matmul(args, {});
}

std::unique_ptr<sdk::Prepared> gemm(const sdk::GemmArgs& args, sdk::Preparation& /*preparation*/) {
  return prepare_matmul(args, {args.c() && args.beta() != 0, args.alpha(), args.beta()});
}

std::unique_ptr<sdk::Prepared> fused_matmul(const sdk::FusedMatmulArgs& args,
                                            sdk::Preparation& preparation) {
  return prepare_matmul(args,
                        fused_epilogue(args, preparation, args.out().strides(), args.activation()));
}

}  // namespace kernels
}  // namespace opdock::gpu
