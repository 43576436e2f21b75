// The tiles of a convolution's output, and which of their pixels Winograd's method may compute.
#pragma once

#include <array>

#include "convolution/conv_layout.hpp"
#include "simd/winograd_loops.hpp"

namespace opdock::cpu::winograd {

/// Tiles are numbered by image, row and column. A set of a tile's outputs has a bit for each.
class Tiles {
 public:
  Tiles(const Convolution& conv, const ProductLayout& layout);

  int64_t count() const { return images_ * down_ * across_; }
  int64_t input_pixels() const { return images_ * height_.inputs * width_.inputs; }

  /// Fills `magnitudes` for a range of the input's rows, counted through all the images.
  void measure(float* magnitudes, const std::byte* x, int64_t begin, int64_t end,
               const Loops& loops) const;
  int64_t input_rows() const { return images_ * height_.inputs; }

  /// The outputs whose windows are so much weaker than the rest of the tile that its rounding
  /// errors would show in them; all, if an input is huge or not finite.
  uint16_t doubtful_outputs(int64_t tile, const float* magnitudes) const;

  /// `zeros` stands for each pixel of the padding.
  std::array<const float*, points> inputs_of(int64_t tile, const std::byte* x,
                                             const float* zeros) const;

  /// Returns those that lie within the output.
  uint16_t locate_outputs(int64_t tile, ProductRow* pixels) const;

 private:
  /// Of a tile's first output.
  struct Place {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  Place place_of(int64_t tile) const;
  uint16_t present_outputs(const Place& place) const;
  /// Calls `visit(point, y, x)` for each of the tile's inputs that is not padding.
  template <class Visit>
  void for_each_input(const Place& place, const Visit& visit) const;

  int64_t images_;
  int64_t channels_;
  WindowAxis height_;
  WindowAxis width_;
  int64_t down_;
  int64_t across_;
  /// Along the images, the height and the width; a's are those of the input without padding.
  std::array<Offsets, 3> strides_;
};

/// Whether these packed weights are of moderate size, and spread over their taps and channels.
bool are_weights_spread(const float* packed, const Panels& panels);

}  // namespace opdock::cpu::winograd
