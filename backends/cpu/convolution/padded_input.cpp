#include "convolution/padded_input.hpp"

#include <cstring>

namespace opdock::cpu {
namespace {

std::vector<int64_t> padded_shape(sdk::Operand x, const Window& window) {
  std::vector<int64_t> shape{x.extent(0), x.extent(1)};
  for (const WindowAxis& axis : window) {
    shape.push_back(axis.pad_before + axis.inputs + axis.pad_after);
  }
  return shape;
}

Axes copied_axes(sdk::Operand x, Ints strides) {
  Axes axes = axes_of(x.shape(), {sdk::Operand(), x});
  for (size_t i = 0; i < axes.size(); ++i) axes[i].strides[0] = strides[i] * element_size(x);
  return axes;
}

}  // namespace

PaddedInput::PaddedInput(const Convolution& conv, const Window& window)
    : shape_(padded_shape(conv.x, window)),
      strides_(channels_last_strides(shape_)),
      copy_(copied_axes(conv.x, strides_), DType::f32, conv.thread_budget) {
  const int64_t element = element_size(conv.x);
  // Along each axis the padding is two dense slabs, repeated along the axes before it.
  Axes outer{{shape_[0], {strides_[0] * element}}};
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    const int64_t step = strides_[first_spatial_axis + i] * element;
    borders_.push_back({LoopNest(outer), interior_, axis.pad_before * step});
    interior_ += axis.pad_before * step;
    borders_.push_back({LoopNest(outer), interior_ + axis.inputs * step, axis.pad_after * step});
    outer.push_back({axis.inputs, {step}});
  }
}

int64_t PaddedInput::bytes() const {
  return ceil_div(element_count(shape_) * int64_t{sizeof(float)}, 64) * 64;
}

void PaddedInput::fill(std::byte* padded, const std::byte* x) const {
  for (const Border& border : borders_) {
    const int64_t count = border.bytes == 0 ? 0 : border.places.size();
    for (int64_t i = 0; i < count; ++i) {
      std::memset(padded + border.offset + border.places.at(i)[0], 0, border.bytes);
    }
  }
  copy_.run(padded + interior_, x);
}

}  // namespace opdock::cpu
