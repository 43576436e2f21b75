// A text that grows token by token, with its KV cache. See Note [Decoding in place].
#pragma once

#include <mutex>

#include "model.hpp"

struct od_decoder {
 public:
  /// `given` has the caller's tensors, by input.
  od_decoder(std::shared_ptr<const od_model> model, int64_t max_tokens,
             std::vector<opdock::Tensor> given);

  int64_t length() const { return length_; }
  opdock::Tensor step(const opdock::Tensor& ids);
  void rewind(int64_t length);

 private:
  using Tensor = opdock::Tensor;

  /// With the dtype that the model declares, on the host.
  Tensor checked_ids(const Tensor& ids) const;
  opdock::DType dtype_of_input(size_t input, opdock::DType otherwise) const;
  /// All but those of the KV cache. An input that `wanted` has as false may be left out.
  std::vector<Tensor> inputs_for(const Tensor& ids, int64_t length,
                                 const std::vector<bool>& wanted = {}) const;
  std::vector<Tensor> example_inputs(int64_t length, int64_t count) const;
  /// An extent that the file leaves open, and that is not known yet, is 0.
  std::vector<int64_t> cache_shape(const opdock::onnx::CachePort& cache, size_t index,
                                   int64_t positions) const;
  void allocate_caches(int64_t batch);

  /// Whether the model's lookups are known to take these ids, and a text of `total` tokens.
  bool is_in_range(const Tensor& ids, int64_t total) const;
  /// Tries the last id at the last position, whose place in the cache is still unused. A table that
  /// has those has all before them, so later steps need not wait to hear of a bad index.
  void find_range(const Tensor& ids, int64_t total, int64_t vocabulary);

  /// These run the model on tokens after `length` others, and leave `length_` as it is.
  Tensor advance(const Tensor& ids, int64_t length);
  Tensor run_as_it_is(const Tensor& ids, int64_t length);
  Tensor run_in_place(const opdock::onnx::InPlaceProcedure& derived, const Tensor& ids,
                      int64_t length);

  std::shared_ptr<const od_model> model_;
  opdock::onnx::DecoderPorts ports_;
  int64_t max_tokens_;
  /// The inputs that are the same in each step: the caller's, and the cross caches once they are
  /// computed.
  std::vector<Tensor> fixed_;
  /// Empty until it is first needed.
  std::optional<opdock::onnx::InPlaceDecoding::Found> in_place_;
  struct Range {
    int64_t ids;
    int64_t positions;
  };
  /// Empty until it has been tried, and zeros if that failed.
  std::optional<Range> range_;

  std::mutex mutex_;
  int64_t batch_ = 0;
  std::atomic<int64_t> length_ = 0;
  bool has_run_ = false;
  std::vector<Tensor> caches_;
};
