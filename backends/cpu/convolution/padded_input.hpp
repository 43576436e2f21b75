// A channels-last copy of a convolution's input among zeros, in which every tap is an element.
#pragma once

#include "convolution/conv_layout.hpp"
#include "layout/strided_copy.hpp"

namespace opdock::cpu {

class PaddedInput {
 public:
  /// `window` is the convolution's, or one with no padding.
  PaddedInput(const Convolution& conv, const Window& window);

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

  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
  StridedCopy copy_;
  std::vector<Border> borders_;
  int64_t interior_ = 0;
};

}  // namespace opdock::cpu
