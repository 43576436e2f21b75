#include "convolution/winograd_tiles.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace opdock::cpu::winograd {
namespace {

/// Below this, for inputs and weights alike, no square or sum of products overflows.
constexpr float most_magnitude = 0x1p40F;

}  // namespace

Tiles::Tiles(const Convolution& conv, const ProductLayout& layout)
    : images_(conv.x.extent(0)),
      channels_(conv.channels()),
      height_(conv.window[0]),
      width_(conv.window[1]),
      down_(ceil_div(height_.outputs, output_side)),
      across_(ceil_div(width_.outputs, output_side)) {
  for (size_t i = 0; i < strides_.size(); ++i) {
    strides_[i] = layout.rows[i].strides;
    strides_[i][ProductLayout::a] = byte_stride(conv.x, i == 0 ? 0 : i + 1);
  }
}

Tiles::Place Tiles::place_of(int64_t tile) const {
  return {tile / across_ / down_, tile / across_ % down_ * output_side,
          tile % across_ * output_side};
}

uint16_t Tiles::present_outputs(const Place& place) const {
  const int64_t rows = std::min<int64_t>(output_side, height_.outputs - place.y);
  const int64_t columns = std::min<int64_t>(output_side, width_.outputs - place.x);
  return static_cast<uint16_t>(((1 << columns) - 1) * 0x1111 & ((1 << rows * output_side) - 1));
}

template <class Visit>
void Tiles::for_each_input(const Place& place, const Visit& visit) const {
  const int64_t top = place.y - height_.pad_before;
  const int64_t left = place.x - width_.pad_before;
  const int64_t bottom = std::min(top + input_side, height_.inputs);
  const int64_t right = std::min(left + input_side, width_.inputs);
  for (int64_t y = std::max<int64_t>(top, 0); y < bottom; ++y) {
    for (int64_t x = std::max<int64_t>(left, 0); x < right; ++x) {
      visit((y - top) * input_side + x - left, y, x);
    }
  }
}

void Tiles::measure(float* magnitudes, const std::byte* x, int64_t begin, int64_t end,
                    const Loops& loops) const {
  constexpr size_t a = ProductLayout::a;
  for (int64_t row = begin; row < end; ++row) {
    const std::byte* const first =
        x + row / height_.inputs * strides_[0][a] + row % height_.inputs * strides_[1][a];
    for (int64_t i = 0; i < width_.inputs; ++i) {
      magnitudes[row * width_.inputs + i] =
          loops.magnitude(reinterpret_cast<const float*>(first + i * strides_[2][a]), channels_);
    }
  }
}

uint16_t Tiles::doubtful_outputs(int64_t tile, const float* magnitudes) const {
  const Place place = place_of(tile);
  std::array<float, points> sizes{};
  double squares = 0;
  for_each_input(place, [&](int64_t point, int64_t y, int64_t x) {
    sizes[point] = magnitudes[(place.image * height_.inputs + y) * width_.inputs + x];
    squares += double{sizes[point]} * sizes[point];
  });
  const auto typical = static_cast<float>(std::sqrt(squares / points));
  if (!(typical < most_magnitude)) return present_outputs(place);
  // Where pixels are alike, the errors reach a third of the tolerance. They are larger where one
  // pixel makes up most of a window.
  const float least_sum = std::max(typical * taps / 3, 2 * *std::ranges::max_element(sizes));
  std::array<float, points> columns;
  for (int i = 0; i < output_side * input_side; ++i) {
    columns[i] = sizes[i] + sizes[i + input_side] + sizes[i + 2 * input_side];
  }
  int doubtful = 0;
  for (int output = 0; output < outputs; ++output) {
    const float* const window = &columns[output / output_side * input_side + output % output_side];
    doubtful |= int{window[0] + window[1] + window[2] < least_sum} << output;
  }
  return static_cast<uint16_t>(doubtful & present_outputs(place));
}

std::array<const float*, points> Tiles::inputs_of(int64_t tile, const std::byte* x,
                                                  const float* zeros) const {
  constexpr size_t a = ProductLayout::a;
  const Place place = place_of(tile);
  std::array<const float*, points> pixels;
  pixels.fill(zeros);
  for_each_input(place, [&](int64_t point, int64_t row, int64_t column) {
    pixels[point] = reinterpret_cast<const float*>(x + place.image * strides_[0][a] +
                                                   row * strides_[1][a] + column * strides_[2][a]);
  });
  return pixels;
}

uint16_t Tiles::locate_outputs(int64_t tile, ProductRow* pixels) const {
  const Place place = place_of(tile);
  for (int output = 0; output < outputs; ++output) {
    const auto offset = [&](size_t operand) {
      return place.image * strides_[0][operand] +
             (place.y + output / output_side) * strides_[1][operand] +
             (place.x + output % output_side) * strides_[2][operand];
    };
    pixels[output] = {offset(ProductLayout::out), 0, offset(ProductLayout::addend), 0};
  }
  return present_outputs(place);
}

bool are_weights_spread(const float* packed, const Panels& panels) {
  constexpr double least_terms = 16;
  constexpr double least_tap_share = 1.0 / 64;
  const int64_t width = panels.width();
  const int64_t channels = panels.size() / width / taps;
  std::array<double, taps> by_tap{};
  for (int64_t panel = 0; panel < panels.count(); ++panel) {
    std::array<float, max_panel_width> sums{};
    std::array<float, max_panel_width> squares{};
    double counted = 0;
    for (double& tap : by_tap) {
      for (int64_t channel = 0; channel < channels; ++channel, packed += width) {
#pragma omp simd
        for (int64_t i = 0; i < width; ++i) {
          sums[i] += std::abs(packed[i]);
          squares[i] += packed[i] * packed[i];
        }
      }
      const double so_far = std::accumulate(sums.begin(), sums.end(), 0.0);
      tap += so_far - std::exchange(counted, so_far);
    }
    for (int64_t i = 0; i < width; ++i) {
      // The quotient of the two counts the terms that carry a filter.
      if (!(sums[i] < most_magnitude) || double{sums[i]} * sums[i] < least_terms * squares[i]) {
        return false;
      }
    }
  }
  const double total = std::accumulate(by_tap.begin(), by_tap.end(), 0.0);
  return *std::ranges::min_element(by_tap) >= least_tap_share * total;
}

}  // namespace opdock::cpu::winograd
