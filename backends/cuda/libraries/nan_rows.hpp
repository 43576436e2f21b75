// A pass after cuDNN's attention. A query that holds NaN or an infinity has only such scores, so
// its row of the result is NaN. A fused kernel may instead take scores of -inf for hidden keys, and
// give zeros.
#pragma once

#include "kernels/planning/walk.hpp"
#include "libraries/attention_mapping.hpp"

namespace opdock::gpu {

class NanRows {
 public:
  explicit NanRows(const AttentionMapping& mapping)
      : exponent_bits_(mapping.dtype == DType::f16 ? 0x7c00 : 0x7f80),
        out_packs_(static_cast<int>(mapping.out.shape[3] / pack_width)) {
    sdk::Axes axes;
    for (size_t axis = 0; axis < 3; ++axis) {
      axes.push_back(
          {mapping.query.shape[axis],
           {mapping.query.strides[axis] / pack_width, mapping.out.strides[axis] / pack_width}});
    }
    axes.push_back({mapping.query.shape[3] / pack_width, {1, 0}});
    packs_ = Walk<2, 4>(axes);
  }

  void launch(const void* query, void* out, cudaStream_t stream) const;

  __host__ __device__ int64_t items() const { return packs_.size(); }

  /// One thread's work, on 16 bytes of a query. Threads that write one row write the same bits.
  __device__ void mark(int64_t item, const void* query, void* out) const {
    const Offsets<2> at = packs_.at(item);
    const Halves pack = static_cast<const Halves*>(query)[at[0]];
    bool is_finite = true;
    for (const uint16_t bits : pack.of) is_finite &= (bits & exponent_bits_) != exponent_bits_;
    if (is_finite) return;
    Halves nans{};
    for (uint16_t& bits : nans.of) bits = 0x7fff;
    for (int i = 0; i < out_packs_; ++i) static_cast<Halves*>(out)[at[1] + i] = nans;
  }

 private:
  static constexpr int pack_width = 8;
  struct alignas(HeadTensor::alignment) Halves {
    uint16_t of[pack_width];
  };

  /// Gives a pack of a query and the start of its row of the output, both counted in packs.
  Walk<2, 4> packs_;
  unsigned exponent_bits_;
  int out_packs_;
};

}  // namespace opdock::gpu
