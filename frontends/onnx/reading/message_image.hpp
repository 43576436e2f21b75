// The bytes of a protobuf file in memory, but for the elements of its large tensors.
//
// Those are nearly all of a model. They are read later, straight into the memory of each weight, so
// no weight is held twice while the model opens. In their place the image has a hole: an empty
// field, for which this class knows where in the file its content is. The lengths of the messages
// around a hole are shortened to match, so the image is valid protobuf.
#pragma once

#include <map>
#include <string>

#include "reading/input_file.hpp"

namespace opdock::onnx {

/// The messages of onnx.proto that can hold a tensor.
enum class MessageType : uint8_t {
  model,
  function,
  graph,
  node,
  attribute,
  tensor,
  sequence,
  optional
};

class MessageImage {
 public:
  /// The part of the file that a hole stands for.
  struct Hole {
    uint64_t offset;
    uint64_t bytes;
  };

  /// `type` is what the file holds. Damage is left for whoever parses the bytes to report.
  MessageImage(InputFile file, MessageType type);

  std::string_view bytes() const { return image_; }
  /// Null unless `field`, which is a field's content within `bytes()`, is a hole.
  const Hole* hole_at(std::string_view field) const;
  InputFile& file() { return file_; }

 private:
  /// Goes through the message in [at, end) of the file, and passes over its large elements. False
  /// if it is damaged.
  bool skim(MessageType type, uint64_t at, uint64_t end, int depth);
  void read_up_to(uint64_t end);

  InputFile file_;
  std::string image_;
  /// By their places in the image.
  std::map<size_t, Hole> holes_;
  /// The bytes of all holes so far. What follows the last one lies so much earlier in the image.
  uint64_t skipped_ = 0;
};

}  // namespace opdock::onnx
