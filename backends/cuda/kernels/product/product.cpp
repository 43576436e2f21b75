#include "kernels/product/product.hpp"

#include <cmath>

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

/// One block merges the splits of its outputs, which must stay short.
constexpr int64_t most_product_splits = 64;

/// See Note [Split-K].
void reserve_partial_sums(int64_t outputs, unsigned splits, DType dtype,
                          sdk::Preparation& preparation) {
  if (splits > 1)
    preparation.request_workspace(outputs * splits * std::max(size_of(dtype), sizeof(float)));
}

/// Splits the terms until each multiprocessor has two blocks, as far as that pays.
void split_terms(TiledProductPlan& plan, const Device& device) {
  // A shorter share would not pay for its trip through the workspace.
  const int64_t least_share = plan.uses_tensor_cores ? 256 : 64;
  // Merging a split takes about as long as this many terms do. So the share and the merger together
  // are shortest where the splits are the square root of the terms over this.
  const double merging_terms = plan.uses_tensor_cores ? 64 : 8;
  const int64_t step = plan.uses_tensor_cores ? plan.split_step : 16;
  const int64_t terms = plan.split_terms = plan.depth.size();
  const int64_t tiles = plan.tiles.size();
  if (tiles > Queue::counter_count) return;
  const int64_t splits =
      std::min({int64_t{2} * device.multiprocessors / tiles, terms / least_share,
                static_cast<int64_t>(std::sqrt(static_cast<double>(terms) / merging_terms)),
                most_product_splits});
  if (splits < 2) return;
  plan.split_terms = sdk::ceil_div(terms, splits * step) * step;
  plan.splits = static_cast<unsigned>(sdk::ceil_div(terms, plan.split_terms));
}

/// Neighbouring blocks go along the shorter side, so that they share the larger factor in the
/// cache.
Walk<3, 3> product_tiles(const TiledProductPlan& plan, int64_t edge) {
  sdk::Axes axes{{plan.batches.size(), {1, 0, 0}},
                 {sdk::ceil_div(plan.rows.size(), edge), {0, edge, 0}},
                 {sdk::ceil_div(plan.columns, edge), {0, 0, edge}}};
  if (axes[1].extent < axes[2].extent) std::swap(axes[1], axes[2]);
  return Walk<3, 3>(axes);
}

/// Whether a factor's strides put it in chunks along the axes `along`. `across` are its others.
bool lies_in_chunks(size_t operand, const sdk::Axes& along, sdk::Axes across,
                    const sdk::Axes& batches) {
  constexpr int64_t half_bytes = 2;
  sdk::LoopNest nest(along);
  const sdk::Axis dense = nest.take_innermost();
  across.insert(across.end(), nest.axes().begin(), nest.axes().end());
  across.insert(across.end(), batches.begin(), batches.end());
  return dense.strides[operand] == half_bytes && dense.extent % TiledProductPlan::chunk == 0 &&
         std::ranges::all_of(across, [&](const sdk::Axis& axis) {
           return axis.extent == 1 ||
                  axis.strides[operand] % (TiledProductPlan::chunk * half_bytes) == 0;
         });
}

/// A pack is four outputs. They are of one row, unless whole packs fit along the nearer rows.
void plan_plain_packs(TiledProductPlan& plan, const Layout& layout) {
  const sdk::Axis rows = innermost(layout.rows);
  plan.packs_rows = plan.out_along_rows && rows.extent % 4 == 0;
  plan.pack_strides = Offsets<4>(plan.packs_rows ? rows.strides : layout.columns.strides);
}

void plan_for_tensor_cores(TiledProductPlan& plan, const Layout& layout, const Device& device) {
  const auto is_chunked = [&](size_t operand, bool along_depth, const sdk::Axes& lines) {
    return along_depth ? lies_in_chunks(operand, layout.depth, lines, layout.batches)
                       : lies_in_chunks(operand, lines, layout.depth, layout.batches);
  };
  const Padding& padding = plan.padding;
  const bool pads_whole_chunks =
      !padding.exists || (plan.a_along_depth && padding.terms_per_tap % plan.chunk == 0 &&
                          padding.origin % (plan.chunk * sizeof(Float16)) == 0);
  plan.chunked = {pads_whole_chunks && is_chunked(Layout::a, plan.a_along_depth, layout.rows),
                  is_chunked(Layout::b, plan.b_along_depth, {layout.columns})};

  const sdk::Axis rows = innermost(layout.rows);
  const sdk::Axis depth = innermost(layout.depth);
  plan.row_strides = Offsets<4>(rows.strides);
  plan.term_strides = Offsets<4>(depth.strides);
  const sdk::Axis& packed = plan.out_along_rows ? rows : layout.columns;
  plan.stores_packs =
      packed.strides[Layout::out] == sizeof(Float16) && packed.extent % plan.chunk == 0;
  plan.pack_strides = Offsets<4>(packed.strides);

  // A large tile reads half as much for each output, but only pays if those fill the device.
  plan.large_tiles = product_tiles(plan, plan.large_edge);
  const bool are_matrices =
      !padding.exists && rows.extent == plan.rows.size() && depth.extent == plan.depth.size();
  plan.suits_large_tiles = are_matrices && std::min(rows.extent, plan.columns) > plan.edge &&
                           plan.splits == 1 && plan.large_tiles.size() >= device.multiprocessors;
}

std::unique_ptr<sdk::Prepared> prepare_thin_product(const Layout& layout,
                                                    const sdk::Invocation& call,
                                                    sdk::Preparation& preparation,
                                                    const Epilogue& epilogue) {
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
                      .max_threads = large_block_threads,
                      .may_split = true},
                     device_of(call));
  const bool has_counters = plan.teams.grid.blocks <= Queue::counter_count;
  plan.teams.splits = std::min<unsigned>(plan.teams.splits, has_counters ? most_product_splits : 1);
  const DType dtype = call.output().dtype();
  reserve_partial_sums(plan.outputs.size(), plan.teams.splits, dtype, preparation);
  return planned(plan, thin_product_launcher(dtype));
}

std::unique_ptr<sdk::Prepared> prepare_matmul(const sdk::Invocation& call,
                                              sdk::Preparation& preparation,
                                              const Epilogue& epilogue) {
  const sdk::Operand addend = epilogue.has_addend ? call.operand(2) : sdk::Operand();
  const Layout layout = sdk::matmul_layout(call.output(), call.operand(0), call.operand(1), addend);
  return fills_tiles(layout) ? prepare_tiled_product(layout, call, preparation, epilogue)
                             : prepare_thin_product(layout, call, preparation, epilogue);
}

}  // namespace

bool fills_tiles(const Layout& layout) {
  // A product in a tile costs about an eighth of one that is computed straight from memory.
  constexpr int64_t edge = TiledProductPlan::edge;
  return std::min(layout.row_count(), edge) * std::min(layout.columns.extent, edge) * 8 >=
         edge * edge;
}

std::unique_ptr<sdk::Prepared> prepare_tiled_product(const Layout& layout,
                                                     const sdk::Invocation& call,
                                                     sdk::Preparation& preparation,
                                                     const Epilogue& epilogue,
                                                     const Padding& padding) {
  TiledProductPlan plan;
  plan.batches = Walk<4>(layout.batches);
  plan.rows = Walk<4>(layout.rows);
  plan.depth = decltype(plan.depth)(layout.depth);
  plan.columns = layout.columns.extent;
  plan.column_strides = Offsets<4>(layout.columns.strides);
  plan.tiles = product_tiles(plan, plan.edge);
  plan.padding = padding;
  plan.epilogue = epilogue;
  plan.a_along_depth = is_nearer(Layout::a, innermost(layout.depth), innermost(layout.rows));
  plan.b_along_depth = is_nearer(Layout::b, innermost(layout.depth), layout.columns);
  plan.out_along_rows = is_nearer(Layout::out, innermost(layout.rows), layout.columns);
  plan.grid = one_block_each(plan.tiles.size());
  const DType dtype = call.output().dtype();
  plan.uses_tensor_cores = is_half(dtype) && has_tensor_cores(device_of(call));
  split_terms(plan, device_of(call));
  reserve_partial_sums(plan.tiles.size() * plan.outputs, plan.splits, dtype, preparation);
  if (plan.uses_tensor_cores) {
    plan_for_tensor_cores(plan, layout, device_of(call));
  } else {
    plan_plain_packs(plan, layout);
  }
  return planned(plan, tiled_product_launcher(dtype));
}

namespace kernels {

std::unique_ptr<sdk::Prepared> matmul(const sdk::MatmulArgs& args, sdk::Preparation& preparation) {
  return prepare_matmul(args, preparation, {});
}

std::unique_ptr<sdk::Prepared> gemm(const sdk::GemmArgs& args, sdk::Preparation& preparation) {
  return prepare_matmul(args, preparation,
                        {args.c() && args.beta() != 0, args.alpha(), args.beta()});
}

std::unique_ptr<sdk::Prepared> fused_matmul(const sdk::FusedMatmulArgs& args,
                                            sdk::Preparation& preparation) {
  return prepare_matmul(args, preparation,
                        fused_epilogue(args, preparation, args.out().strides(), args.activation()));
}

}  // namespace kernels
}  // namespace opdock::gpu
