// Makes tensors of those that a model file stores. They own their elements.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "operators/node_value.hpp"
#include "reading/external_data.hpp"
#include "reading/graph.hpp"
#include "reading/message_image.hpp"
#include "reading/string_table.hpp"

namespace opdock::onnx {

/// The TensorProto.DataType, without reading the elements.
int64_t element_type_of(StoredTensor stored);

/// A tensor of a narrow type gets a byte for each element. See NarrowType.
class TensorLoader {
 public:
  /// `host` must work in host memory. Without a table for their codes, strings are refused.
  TensorLoader(ExternalData external, MessageImage& image, Device host,
               StringTable* strings = nullptr)
      : image_(image), external_(std::move(external)), host_(host), strings_(strings) {}

  /// A weight (see od_tensor_create_weight), unless it is a few numbers such as a shape or a bound.
  Tensor load(StoredTensor stored) { return load(stored, Kind::weight); }
  /// An ordinary tensor.
  Tensor load_plain(StoredTensor stored) { return load(stored, Kind::plain); }

  /// Of the model's own file, and of the external ones and supplied weights that were read so far.
  uint64_t stored_bytes() const {
    return image_.file().size() + external_.stored_bytes() + supplied_bytes_;
  }
  bool has_read_external_data() const { return external_.is_used(); }
  /// Call it once all tensors are loaded. It throws if any of their files has changed meanwhile.
  void check_unchanged() const;

 private:
  enum class Kind : uint8_t { plain, weight };

  Tensor load(StoredTensor stored, Kind kind);
  Tensor load_supplied(const Tensor& supplied);

  MessageImage& image_;
  ExternalData external_;
  Device host_;
  StringTable* strings_;
  uint64_t supplied_bytes_ = 0;
  /// By the message or external file that they are read from, their offset there, type and shape.
  /// Tied weights may name one piece of a file, and each call of a function has its constants.
  std::map<std::tuple<uintptr_t, uint64_t, int64_t, std::vector<int64_t>>, Tensor> weights_;
};

/// A large constant that was computed on the host, as a weight: plans then share one packed copy
/// of it, and keep no other. Anything else is given back as it is.
Tensor as_weight_if_large(Tensor constant);

}  // namespace opdock::onnx
