#include "convolution/padded_input.hpp"

#include <cstring>
#include <span>

#include "machine/cache_line.hpp"
#include "machine/threads.hpp"

namespace opdock::cpu {
namespace {

std::vector<int64_t> padded_shape(sdk::Operand x, const Window& window) {
  std::vector<int64_t> shape{x.extent(0), x.extent(1)};
  for (const WindowAxis& axis : window) {
    shape.push_back(axis.pad_before + axis.inputs + axis.pad_after);
  }
  return shape;
}

}  // namespace

PaddedInput::PaddedInput(const Convolution& conv, const Window& window)
    : shape_(padded_shape(conv.x, window)), strides_(channels_last_strides(shape_)) {
  bands_.push_back(band_of(conv.x, window, 0, window[0].inputs, conv.thread_budget));
}

void PaddedInput::share_rows(const Convolution& conv, int threads) {
  const int64_t rows = conv.window[0].inputs;
  if (threads == 1 || threads > rows || shape_[0] != 1) return;
  bands_.clear();
  for (int i = 0; i < threads; ++i)
    bands_.push_back(band_of(conv.x, conv.window, rows * i / threads, rows * (i + 1) / threads, 1));
}

PaddedInput::Band PaddedInput::band_of(sdk::Operand x, Window window, int64_t begin, int64_t end,
                                       int thread_budget) const {
  const int64_t element = element_size(x);
  Axes copied = axes_of(x.shape(), {sdk::Operand(), x});
  for (size_t i = 0; i < copied.size(); ++i) copied[i].strides[0] = strides_[i] * element;
  Axis& rows = copied[first_spatial_axis];
  int64_t target = begin == 0 ? 0 : (window[0].pad_before + begin) * rows.strides[0];
  const int64_t source = begin * rows.strides[1];
  if (begin != 0) window[0].pad_before = 0;
  if (end != window[0].inputs) window[0].pad_after = 0;
  rows.extent = window[0].inputs = end - begin;

  // Along each axis the padding is two dense slabs, repeated along the axes before it.
  std::vector<Border> borders;
  Axes outer{{shape_[0], {strides_[0] * element}}};
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    const int64_t step = strides_[first_spatial_axis + i] * element;
    borders.push_back({LoopNest(outer), target, axis.pad_before * step});
    target += axis.pad_before * step;
    borders.push_back({LoopNest(outer), target + axis.inputs * step, axis.pad_after * step});
    outer.push_back({axis.inputs, {step}});
  }
  return {{std::move(copied), DType::f32, thread_budget}, source, target, std::move(borders)};
}

int64_t PaddedInput::bytes() const {
  return in_whole_cache_lines(element_count(shape_) * int64_t{sizeof(float)});
}

void PaddedInput::fill(std::byte* padded, const std::byte* x) const {
  const auto bands = static_cast<int>(bands_.size());
  parallel_for(bands, bands, [&](int64_t begin, int64_t end, int /*part*/) {
    for (const Band& band : std::span(bands_).subspan(begin, end - begin)) {
      for (const Border& border : band.borders) {
        const int64_t count = border.bytes == 0 ? 0 : border.places.size();
        for (int64_t i = 0; i < count; ++i)
          std::memset(padded + border.offset + border.places.at(i)[0], 0, border.bytes);
      }
      band.copy.run(padded + band.target, x + band.source);
    }
  });
}

}  // namespace opdock::cpu
