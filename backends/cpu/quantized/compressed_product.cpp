// block_matmul, block_matmul_int8 and widening_matmul. See Note [Panels of blocks].
#include <array>
#include <cstring>

#include "kernels/compressed_weights.hpp"
#include "layout/wishes.hpp"
#include "machine/cache_line.hpp"
#include "machine/threads.hpp"
#include "matrix/product.hpp"
#include "quantized/packed_operands.hpp"
#include "quantized/work_shares.hpp"
#include "simd/expanding_tile.hpp"
#include "simd/long_sums.hpp"
#include "simd/product_tile.hpp"

namespace opdock::cpu {
namespace {

using Layout = ProductLayout;

/// The rows of x are its first axes, as those of the result are.
template <class Args>
Layout layout_of_rows(const Args& args, int64_t terms) {
  Layout layout;
  layout.rows = axes_of(args.out().shape(), {args.out(), {}, args.addend(), {}, args.bias()});
  layout.columns = layout.rows.back();
  layout.rows.pop_back();
  for (size_t axis = 0; axis < layout.rows.size(); ++axis)
    layout.rows[axis].strides[Layout::a] = byte_stride(args.x(), static_cast<int64_t>(axis));
  layout.depth = {Axis{terms}};
  layout.activation = activation_of(args.activation());
  return layout;
}

/// What the three kernels share. Each gives the sums of some rows and panels.
template <class Args>
class CompressedProduct : public sdk::Prepared {
 public:
  void run(const sdk::Invocation& call) const final {
    const Args args(call);
    const PackedOperands::Places weights = weights_.find(call);
    const ProductData data{args.out().data(),           args.x().data(),           nullptr,
                           data_or_null(args.addend()), data_or_null(args.bias()), nullptr};
    Epilogue epilogue = data.epilogue(layout_.columns);
    epilogue.activation = layout_.activation;
    parallel_for(threads_, threads_, [&](int64_t begin, int64_t end, int part) {
      std::byte* const scratch =
          call.workspace() + part * (scratch_bytes_ + weights_.scratch_bytes());
      for (int64_t index = begin; index < end; ++index) {
        const WorkShare share = work_share(rows_.size(), panel_count_, index, threads_);
        const int64_t blocks = ceil_div(share.rows.size(), most_rows);
        for (int64_t block = 0; block < blocks; ++block) {
          const Range rows = share.rows.part(block, blocks, block_tile_rows);
          std::array<ProductRow, most_rows> places;
          if (rows.size() == 0) continue;
          rows_.locate(places.data(), {}, rows.begin, rows.size());
          multiply({args, weights, epilogue, rows, places.data(), scratch}, share.panels);
        }
      }
    });
  }

  void pack(std::string_view format, const sdk::Invocation& call) const final {
    weights_.pack(format, call);
  }
  void unpack(std::string_view format, const sdk::Invocation& call) const final {
    weights_.unpack(format, call);
  }

 protected:
  static constexpr int64_t most_rows = 16 * block_tile_rows;

  struct RowBlock {
    const Args& args;
    const PackedOperands::Places& weights;
    const Epilogue& epilogue;
    Range rows;
    const ProductRow* places;
    std::byte* scratch;
  };

  CompressedProduct(const Args& args, int64_t terms, int64_t panel_width)
      : layout_(layout_of_rows(args, terms)),
        rows_(layout_.rows),
        width_(panel_width),
        panel_count_(ceil_div(layout_.columns.extent, panel_width)),
        threads_(layout_.threads(args.threads())) {
    const sdk::Operand weight = args.weight();
    if constexpr (requires { args.scales(); }) {
      const auto add = [&](uint32_t index, Axis along, int64_t element_bytes) {
        const sdk::Operand operand = args.operand(index);
        const Axis columns{operand.extent(0), {byte_stride(operand, 0)}};
        weights_.add(args, index, {along, columns, element_bytes, index == Args::scales_index},
                     width_);
      };
      const auto blocks_of = [](sdk::Operand x) { return Axis{x.extent(1), {byte_stride(x, 1)}}; };
      add(Args::weight_index, {weight.extent(1) * weight.extent(2) / 4, {4}}, 4);
      add(Args::scales_index, blocks_of(args.scales()), sizeof(float));
      if (args.zero_points()) add(Args::zero_points_index, blocks_of(args.zero_points()), 1);
    } else {
      const auto axis = [&](int64_t index) {
        return Axis{weight.extent(index), {byte_stride(weight, index)}};
      };
      weights_.add(args, Args::weight_index, {axis(0), axis(1), 2}, width_);
    }
  }

  /// `scratch_bytes` are for each thread.
  void request(const Args& args, sdk::Preparation& preparation, int64_t scratch_bytes) {
    scratch_bytes_ = in_whole_cache_lines(scratch_bytes);
    weights_.request(args, preparation);
    preparation.request_workspace(threads_ * (scratch_bytes_ + weights_.scratch_bytes()));
  }

  int64_t row_count() const { return rows_.size(); }
  int64_t width() const { return width_; }

  BlockPanel panel_of(const RowBlock& block, int64_t panel) const {
    const auto& [weight, scales, zero_points] = block.weights;
    std::byte* const scratch = block.scratch + scratch_bytes_;
    return {weight.panel(panel, scratch), scales.panel(panel, scratch), scales.is_short,
            reinterpret_cast<const uint8_t*>(zero_points.panel(panel, scratch))};
  }

  Epilogue epilogue_of(const RowBlock& block, int64_t panel) const {
    const int64_t column = panel * width_;
    return block.epilogue.of_columns(column, std::min(width_, layout_.columns.extent - column));
  }

  /// Applies the epilogue to the sums of some rows of a block.
  void finish(const RowBlock& block, int64_t panel, Range rows, const float* sums) const {
    const Epilogue epilogue = epilogue_of(block, panel);
    epilogue_loops_.add(epilogue, block.places + rows.begin, rows.size(), sums, width_);
    epilogue_loops_.activate(epilogue, block.places + rows.begin, rows.size());
  }

  const EpilogueLoops& epilogue_loops() const { return epilogue_loops_; }

 private:
  virtual void multiply(const RowBlock& block, Range panels) const = 0;

  Layout layout_;
  RowFinder rows_;
  int64_t width_;
  int64_t panel_count_;
  int threads_;
  int64_t scratch_bytes_ = 0;
  PackedOperands weights_;
  EpilogueLoops epilogue_loops_ = find_epilogue_loops();
};

class Int8BlockProduct final : public CompressedProduct<sdk::BlockMatmulInt8Args> {
 public:
  Int8BlockProduct(const sdk::BlockMatmulInt8Args& args, sdk::Preparation& preparation,
                   const BlockLoops& loops)
      : CompressedProduct(args, args.x().extent(-2) * args.x().extent(-1), loops.panel_width),
        loops_(loops),
        format_{static_cast<int>(args.bits()), args.x().extent(-2), args.x().extent(-1),
                std::min(args.x().extent(-1), loops.longest_chunk)} {
    while (format_.block_size % format_.chunk_size != 0) format_.chunk_size -= 16;
    request(args, preparation, padded(std::min(row_count(), most_rows)) * format_.arranged_bytes());
  }

 private:
  static int64_t padded(int64_t rows) {
    return rows <= 2 ? rows : ceil_div(rows, block_tile_rows) * block_tile_rows;
  }

  void multiply(const RowBlock& block, Range panels) const override {
    const int64_t count = block.rows.size();
    const int64_t stride = format_.arranged_bytes();
    for (int64_t row = 0; row < count; ++row) {
      loops_.arrange(
          block.scratch + row * stride, block.args.x().data<int8_t>() + block.places[row].a,
          block.args.x_scales().data<float>() + (block.rows.begin + row) * format_.blocks, format_,
          static_cast<bool>(block.args.zero_points()));
    }
    std::memset(block.scratch + count * stride, 0, (padded(count) - count) * stride);
    alignas(64) std::array<float, block_tile_rows * max_panel_width> sums;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const BlockPanel weights = panel_of(block, panel);
      for (int64_t first = 0; first < count; first += block_tile_rows) {
        const Range rows{first, std::min(first + block_tile_rows, count)};
        loops_.multiply(sums.data(), block.scratch + first * stride, rows.size(), weights, format_);
        finish(block, panel, rows, sums.data());
      }
    }
  }

  BlockLoops loops_;
  BlockFormat format_;
};

/// Few rows expand the weight in registers. More share a part of it that is expanded in the cache.
template <class Args>
class ExpandingProduct final : public CompressedProduct<Args> {
  using Base = CompressedProduct<Args>;

 public:
  ExpandingProduct(const Args& args, sdk::Preparation& preparation, const ExpandingLoops& loops,
                   int64_t block_size)
      : Base(args, args.x().extent(-1), loops.panel_width),
        loops_(loops),
        terms_(args.x().extent(-1)),
        block_size_(block_size) {
    const int64_t totals = GroupTotals::are_needed(passes(), group_size) ? Base::most_rows : 0;
    const auto column_bytes = terms_at_once * sizeof(float) + totals * sizeof(double);
    this->request(args, preparation, static_cast<int64_t>(column_bytes) * loops.panel_width);
  }

 private:
  static constexpr int64_t terms_at_once = 128;
  static constexpr int64_t group_size = chains_in_block_group;

  int64_t passes() const { return ceil_div(terms_, terms_at_once); }

  void multiply(const typename Base::RowBlock& block, Range panels) const override {
    const int64_t count = block.rows.size();
    auto* const floats = reinterpret_cast<float*>(block.scratch);
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const BlockPanel weights = this->panel_of(block, panel);
      if (count <= 3 || terms_ == 0) {
        for (int64_t row = 0; row < count; ++row) {
          const auto* x =
              reinterpret_cast<const float*>(block.args.x().data() + block.places[row].a);
          loops_.multiply(floats, x, terms_, weights, block_size_);
          this->finish(block, panel, {row, row + 1}, floats);
        }
        continue;
      }
      const Epilogue epilogue = this->epilogue_of(block, panel);
      auto* const totals = reinterpret_cast<double*>(floats + terms_at_once * this->width());
      const GroupTotals groups{
          epilogue.out, epilogue.out_stride, epilogue.columns, block.places, count, totals,
          passes(),     group_size};
      for (int64_t first = 0; first < terms_; first += terms_at_once) {
        const int64_t terms = std::min(terms_at_once, terms_ - first);
        loops_.expand(floats, first, terms, weights, block_size_);
        const Run run{first * int64_t{sizeof(float)}, 0};
        ProductStrip strip{.epilogue = epilogue,
                           .a = block.args.x().data(),
                           .panel = floats,
                           .runs = &run,
                           .runs_end = &run + 1,
                           .run_length = terms,
                           .epilogue_loops = this->epilogue_loops()};
        strip.epilogue.accumulates = groups.begin_pass(first / terms_at_once);
        if (first + terms != terms_) strip.epilogue.keep_sums_only();
        product_loops_.multiply(strip, block.places, count);
      }
    }
  }

  ExpandingLoops loops_;
  ProductLoops product_loops_ = find_product_loops();
  int64_t terms_;
  int64_t block_size_;
};

/// Gives the block size, and asks for the layout in which the weight is whole words.
template <class Args>
int64_t check_blocks(const Args& args, Wishes& wishes) {
  const int64_t block_size = args.weight().extent(2) * 8 / args.bits();
  if (block_size % 16 != 0) sdk::decline("the block size is no multiple of 16");
  wishes.ask_for_row_major(args.weight());
  if (args.weight().is_row_major() && args.weight().raw()->alignment < 4)
    sdk::decline("the weight does not start at a multiple of 4 bytes");
  return block_size;
}

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::block_matmul(const sdk::BlockMatmulArgs& args,
                                                     sdk::Preparation& preparation) {
  Wishes wishes(preparation);
  const int64_t block_size = check_blocks(args, wishes);
  wishes.ask_for_dense_rows(args.x());
  wishes.decline_if_any();
  return std::make_unique<ExpandingProduct<sdk::BlockMatmulArgs>>(
      args, preparation, find_expanding_loops(static_cast<int>(args.bits())), block_size);
}

std::unique_ptr<sdk::Prepared> kernels::block_matmul_int8(const sdk::BlockMatmulInt8Args& args,
                                                          sdk::Preparation& preparation) {
  Wishes wishes(preparation);
  check_blocks(args, wishes);
  wishes.ask_for_row_major(args.x());
  wishes.ask_for_row_major(args.x_scales());
  wishes.decline_if_any();
  return std::make_unique<Int8BlockProduct>(args, preparation,
                                            find_block_loops(static_cast<int>(args.bits())));
}

std::unique_ptr<sdk::Prepared> kernels::widening_matmul(const sdk::WideningMatmulArgs& args,
                                                        sdk::Preparation& preparation) {
  Wishes wishes(preparation);
  wishes.ask_for_dense_rows(args.x());
  wishes.decline_if_any();
  return std::make_unique<ExpandingProduct<sdk::WideningMatmulArgs>>(
      args, preparation, find_expanding_loops(args.weight().dtype()), /*block_size=*/INT32_MAX);
}

}  // namespace opdock::cpu
