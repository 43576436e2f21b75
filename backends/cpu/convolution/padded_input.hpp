// A channels-last copy of a convolution's input among zeros, in which every tap is an element.
#pragma once

#include "convolution/conv_layout.hpp"
#include "layout/strided_copy.hpp"

namespace opdock::cpu {

class PaddedInput {
 public:
  /// `window` is the convolution's, or one with no padding.
  PaddedInput(const Convolution& conv, const Window& window);

  /// Gives each thread a band of rows to fill: those that it then reads, in a product by rows.
  void share_rows(const Convolution& conv, int threads);

  Ints strides() const { return strides_; }
  /// A multiple of 64.
  int64_t bytes() const;

  void fill(std::byte* padded, const std::byte* x) const;

 private:
  struct Border {
    LoopNest places;
    int64_t offset;
    int64_t bytes;
  };

  /// Some indices of the first spatial axis, with the padding around them.
  struct Band {
    StridedCopy copy;
    int64_t source;
    int64_t target;
    std::vector<Border> borders;
  };

  Band band_of(sdk::Operand x, Window window, int64_t begin, int64_t end, int thread_budget) const;

  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
  std::vector<Band> bands_;
};

}  // namespace opdock::cpu
