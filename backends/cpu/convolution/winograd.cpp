#include "convolution/winograd.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "convolution/direct_outputs.hpp"
#include "convolution/winograd_tiles.hpp"
#include "machine/cache_line.hpp"
#include "machine/threads.hpp"

namespace opdock::cpu {
namespace winograd {
namespace {

constexpr int64_t max_block_tiles = 54;

/// Hands out parts of a workspace, as offsets in bytes.
struct WorkspaceLayout {
  int64_t bytes = 0;

  template <class T>
  int64_t take(int64_t count) {
    return std::exchange(bytes, bytes + in_whole_cache_lines(count * int64_t{sizeof(T)}));
  }
};

template <class T>
T* part_at(std::byte* workspace, int64_t offset) {
  return reinterpret_cast<T*>(workspace + offset);
}

class TiledProduct final : public Product {
 public:
  TiledProduct(std::unique_ptr<Product> direct, const Convolution& conv,
               const ProductLayout& layout)
      : direct_(std::move(direct)),
        loops_(find_loops()),
        product_loops_(find_product_loops()),
        epilogue_loops_(find_epilogue_loops()),
        panels_(layout, product_loops_.panel_width),
        tiles_(conv, layout),
        columns_(layout.columns),
        activation_(layout.activation),
        channels_(conv.channels()),
        output_pixels_(layout.row_count()),
        threads_(layout.threads(conv.thread_budget)),
        checking_threads_(threads_for(conv.x.element_count(), threads_)) {
    // In multiplications for a channel and a filter. Transforming the weights takes about 100.
    const bool pays = points * tiles_.count() + 100 < 7 * output_pixels_;
    if (!pays || byte_stride(conv.x, 1) != sizeof(float)) return;
    blocks_ = ceil_div(tiles_.count(), max_block_tiles);
    if (blocks_ > 1) blocks_ = std::min(ceil_div(blocks_, threads_) * threads_, 2 * blocks_);
    const int64_t block_tiles = ceil_div(tiles_.count(), blocks_);
    magnitudes_ = shared_.take<float>(tiles_.input_pixels());
    doubts_ = shared_.take<uint16_t>(tiles_.count());
    zeros_ = shared_.take<float>(channels_);
    inputs_ = own_.take<float>(ceil_div(channels_, chunk) * chunk_size(block_tiles));
    sums_ = own_.take<float>(block_tiles * planes * panels_.width());
    scratch_ = own_.take<float>(input_side * point_stride(chunk, panels_.width()));
    pixels_ = own_.take<ProductRow>(block_tiles * outputs);
  }

  /// The panels are followed by their norms, and by a byte that tells whether they are spread.
  ProductNeeds needs() const override {
    const ProductNeeds needs = direct_->needs();
    return {std::max(needs.workspace_bytes, shared_.bytes + threads_ * own_.bytes),
            verdict_offset() + 1, needs.format + ", measured", needs.prepared_bytes};
  }

  void pack(std::byte* packed, const std::byte* b) const override {
    direct_->pack(packed, b);
    auto* const weights = reinterpret_cast<float*>(packed);
    for (int64_t panel = 0; panel < panels_.count(); ++panel) {
      loops_.measure_weights(weights + norms_of(panel), weights + panel * panels_.size(),
                             panels_.size() / taps);
    }
    packed[verdict_offset()] = std::byte{are_weights_spread(weights, panels_)};
  }
  void unpack(std::byte* b, const std::byte* packed) const override { direct_->unpack(b, packed); }

  void run(const ProductData& data) const override {
    // A doubtful output is computed twice, the second time more slowly than in the direct product.
    if (blocks_ == 0 || data.b[verdict_offset()] == std::byte{false} ||
        !data.epilogue(columns_).is_dense() || 8 * find_doubts(data) > output_pixels_) {
      return direct_->run(data);
    }
    std::fill_n(part_at<float>(data.workspace, zeros_), channels_, 0.F);
    const int64_t count = panels_.count();
    parallel_for(threads_, blocks_ * count, [&](int64_t begin, int64_t end, int part) {
      for (int64_t block = begin / count; block * count < end; ++block) {
        const int64_t first = tiles_.count() * block / blocks_;
        run_block({data, data.workspace + shared_.bytes + part * own_.bytes, first,
                   tiles_.count() * (block + 1) / blocks_ - first},
                  std::max<int64_t>(begin - block * count, 0),
                  std::min(end - block * count, count));
      }
    });
  }

 private:
  struct Block {
    const ProductData& data;
    std::byte* own;  ///< The thread's part of the workspace.
    int64_t first_tile;
    int64_t tiles;
  };

  /// In elements, from the start of the packed weights.
  int64_t norms_of(int64_t panel) const {
    return panels_.count() * panels_.size() + panel * panels_.size() / taps;
  }
  int64_t verdict_offset() const { return norms_of(panels_.count()) * int64_t{sizeof(float)}; }

  /// The elements of one chunk of transformed inputs.
  static int64_t chunk_size(int64_t tiles) { return planes * point_stride(tiles, chunk); }

  /// Returns the number of doubtful outputs.
  int64_t find_doubts(const ProductData& data) const {
    auto* const magnitudes = part_at<float>(data.workspace, magnitudes_);
    auto* const doubts = part_at<uint16_t>(data.workspace, doubts_);
    parallel_for(checking_threads_, tiles_.input_rows(), [&](int64_t begin, int64_t end, int) {
      tiles_.measure(magnitudes, data.a, begin, end, loops_);
    });
    std::atomic<int64_t> total = 0;
    parallel_for(checking_threads_, tiles_.count(), [&](int64_t begin, int64_t end, int) {
      int64_t count = 0;
      for (int64_t tile = begin; tile < end; ++tile) {
        doubts[tile] = tiles_.doubtful_outputs(tile, magnitudes);
        count += std::popcount(doubts[tile]);
      }
      total += count;
    });
    return total;
  }

  std::array<const float*, points> inputs_of(const Block& block, int64_t tile) const {
    return tiles_.inputs_of(block.first_tile + tile, block.data.a,
                            part_at<float>(block.data.workspace, zeros_));
  }

  void run_block(const Block& block, int64_t first_panel, int64_t finish_panel) const {
    auto* const inputs = part_at<float>(block.own, inputs_);
    auto* const pixels = part_at<ProductRow>(block.own, pixels_);
    std::array<uint16_t, max_block_tiles> present;
    for (int64_t tile = 0; tile < block.tiles; ++tile) {
      present[tile] = tiles_.locate_outputs(block.first_tile + tile, pixels + tile * outputs);
      const auto sources = inputs_of(block, tile);
      for (int64_t channel = 0; channel < channels_; channel += chunk) {
        loops_.transform_inputs(inputs + channel / chunk * chunk_size(block.tiles) + tile * chunk,
                                point_stride(block.tiles, chunk), sources.data(), channel,
                                std::min(chunk, channels_ - channel));
      }
    }
    // The outputs that the method gave so far, less those that it had to leave. Once it leaves
    // most of them, it only adds to the work.
    int64_t gain = 0;
    for (int64_t panel = first_panel; panel < finish_panel; ++panel) {
      const bool pays = gain >= 0;
      const float* const weights =
          reinterpret_cast<const float*>(block.data.b) + panel * panels_.size();
      if (pays)
        multiply(block, weights, reinterpret_cast<const float*>(block.data.b) + norms_of(panel));
      const int64_t column = panel * panels_.width();
      Epilogue epilogue = block.data.epilogue(columns_).of_columns(
          column, std::min(panels_.width(), columns_.extent - column));
      epilogue.activation = activation_;
      DirectOutputs direct(
          {.epilogue = epilogue, .panel = weights, .epilogue_loops = epilogue_loops_}, channels_,
          product_loops_);
      for (int64_t tile = 0; tile < block.tiles; ++tile) {
        const uint32_t left =
            pays ? finish_tile(block, tile, present[tile], epilogue) : present[tile];
        gain += std::popcount(present[tile]) - 2 * std::popcount(left);
        if (left != 0) leave(block, tile, left, direct);
      }
      direct.flush();
    }
  }

  void multiply(const Block& block, const float* weights, const float* norms) const {
    const int64_t width = panels_.width();
    for (int64_t channel = 0; channel < channels_; channel += chunk) {
      const int64_t next = channel + chunk < channels_ ? (channel + chunk) * width : panels_.size();
      loops_.multiply(
          {.sums = part_at<float>(block.own, sums_),
           .inputs = part_at<float>(block.own, inputs_) + channel / chunk * chunk_size(block.tiles),
           .weights = weights + channel * width,
           .norms = norms + channel * width,
           .scratch = part_at<float>(block.own, scratch_),
           .tap_stride = channels_ * width,
           .tiles = block.tiles,
           .channels = std::min(chunk, channels_ - channel),
           .accumulates = channel != 0,
           .upcoming = reinterpret_cast<uintptr_t>(weights + next)});
    }
  }

  /// Returns the outputs that are left to a direct sum.
  uint32_t finish_tile(const Block& block, int64_t tile, uint16_t present,
                       const Epilogue& epilogue) const {
    uint32_t doubtful = part_at<uint16_t>(block.data.workspace, doubts_)[block.first_tile + tile];
    const ProductRow* const pixels = part_at<ProductRow>(block.own, pixels_) + tile * outputs;
    doubtful |= loops_.transform_sums(
        epilogue, pixels, present & ~doubtful,
        part_at<float>(block.own, sums_) + tile * planes * panels_.width(), channels_);
    for (uint32_t rest = activation_ > Activation::relu ? present & ~doubtful : 0; rest != 0;) {
      const int first = std::countr_zero(rest);
      const int count = std::countr_one(rest >> first);
      epilogue_loops_.activate(epilogue, pixels + first, count);
      rest = rest >> (first + count) << (first + count);
    }
    return doubtful;
  }

  void leave(const Block& block, int64_t tile, uint32_t doubtful, DirectOutputs& direct) const {
    const ProductRow* const pixels = part_at<ProductRow>(block.own, pixels_) + tile * outputs;
    const auto sources = inputs_of(block, tile);
    for (uint32_t rest = doubtful; rest != 0; rest &= rest - 1) {
      const int output = std::countr_zero(rest);
      direct.add(pixels[output],
                 &sources[output / output_side * input_side + output % output_side]);
    }
  }

  std::unique_ptr<Product> direct_;
  Loops loops_;
  ProductLoops product_loops_;
  EpilogueLoops epilogue_loops_;
  Panels panels_;
  Tiles tiles_;
  Axis columns_;
  Activation activation_;
  int64_t channels_;
  int64_t output_pixels_;
  int threads_;
  int checking_threads_;
  int64_t blocks_ = 0;  ///< 0 if the method does not suit this input.

  WorkspaceLayout shared_;
  int64_t magnitudes_ = 0;
  int64_t doubts_ = 0;
  int64_t zeros_ = 0;
  WorkspaceLayout own_;  ///< Each thread has one of these, after what is shared.
  int64_t inputs_ = 0;
  int64_t sums_ = 0;
  int64_t scratch_ = 0;
  int64_t pixels_ = 0;
};

bool suits(const Convolution& conv) {
  const auto is_ample = [](int64_t count) { return count >= 2 * granule && count % granule == 0; };
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1 && axis.pad_before <= 2 &&
           axis.pad_after <= 2;
  };
  return conv.weight.is_constant() && conv.groups == 1 && is_ample(conv.channels()) &&
         is_ample(conv.filters()) && conv.window.size() == 2 &&
         std::ranges::all_of(conv.window, is_plain);
}

}  // namespace
}  // namespace winograd

std::unique_ptr<Product> with_winograd(std::unique_ptr<Product> direct, const Convolution& conv) {
  if (!winograd::suits(conv)) return direct;
  return std::make_unique<winograd::TiledProduct>(std::move(direct), conv,
                                                  conv_layout(conv, conv.x.strides()));
}

}  // namespace opdock::cpu
