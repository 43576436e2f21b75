// The field numbers are those of onnx.proto.
#include "reading/message_image.hpp"

#include <algorithm>
#include <optional>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "reading/graph.hpp"

namespace opdock::onnx {
namespace {

/// A shorter field is read with those around it.
constexpr uint64_t least_hole_bytes = uint64_t{32} * 1024;
constexpr uint64_t read_ahead_bytes = 4096;
/// A field's key and its length or value.
constexpr uint64_t longest_field_head = uint64_t{2} * protozero::max_varint_length;
/// A graph, a node and an attribute for each level of graphs that the parser takes.
constexpr int deepest_message = 3 * (deepest_nesting + 2);

std::optional<MessageType> type_of_field(MessageType parent, uint64_t number) {
  using enum MessageType;
  struct Nesting {
    MessageType parent;
    uint32_t number;
    MessageType child;
  };
  constexpr Nesting nestings[] = {
      {model, 7, graph},     {model, 25, function}, {function, 7, node},    {graph, 1, node},
      {graph, 5, tensor},    {node, 5, attribute},  {attribute, 5, tensor}, {attribute, 6, graph},
      {sequence, 3, tensor}, {optional, 3, tensor}, {optional, 5, sequence}};
  for (const Nesting& nesting : nestings) {
    if (nesting.parent == parent && nesting.number == number) return nesting.child;
  }
  return std::nullopt;
}

/// Whether the field has a tensor's elements as they lie in memory.
bool holds_elements(MessageType parent, uint64_t number) {
  enum : uint32_t { float_data = 4, raw_data = 9, double_data = 10 };
  return parent == MessageType::tensor &&
         (number == float_data || number == raw_data || number == double_data);
}

struct FieldHead {
  uint64_t number;
  uint64_t key_bytes;
  uint64_t head_bytes;
  uint64_t body_bytes;
};

std::optional<FieldHead> parse_head(std::string_view bytes) try {
  const char* at = bytes.data();
  const char* end = at + bytes.size();
  const uint64_t key = protozero::decode_varint(&at, end);
  const auto key_bytes = static_cast<uint64_t>(at - bytes.data());
  uint64_t body_bytes = 0;
  using enum protozero::pbf_wire_type;
  switch (static_cast<protozero::pbf_wire_type>(key & 7)) {
    case varint: protozero::skip_varint(&at, end); break;
    case fixed32: body_bytes = 4; break;
    case fixed64: body_bytes = 8; break;
    case length_delimited: body_bytes = protozero::decode_varint(&at, end); break;
    default: return std::nullopt;
  }
  if (key >> 3 == 0) return std::nullopt;
  return FieldHead{key >> 3, key_bytes, static_cast<uint64_t>(at - bytes.data()), body_bytes};
} catch (const protozero::exception&) {
  return std::nullopt;
}

/// Fills all of `place` with a varint, which protobuf allows to be longer than it needs to be.
void write_length(std::span<char> place, uint64_t length) {
  for (char& byte : place) {
    byte = static_cast<char>((length & 0x7f) | (&byte != &place.back() ? 0x80 : 0));
    length >>= 7;
  }
}

}  // namespace

MessageImage::MessageImage(InputFile file, MessageType type) : file_(std::move(file)) {
  // The parser stops at the same damage, so a large file of another kind is not read to its end.
  if (skim(type, 0, file_.size(), 0)) read_up_to(file_.size());
}

bool MessageImage::skim(MessageType type, uint64_t at, uint64_t end, int depth) {
  while (at < end) {
    const uint64_t skipped_before = skipped_;
    const size_t start = at - skipped_;
    const uint64_t head_bytes = std::min(longest_field_head, end - at);
    if (image_.size() < start + head_bytes)
      read_up_to(std::min(at + read_ahead_bytes, file_.size()));
    const std::optional<FieldHead> head = parse_head(bytes().substr(start, head_bytes));
    if (!head || head->body_bytes > end - at - head->head_bytes) return false;
    const uint64_t body = at + head->head_bytes;
    at = body + head->body_bytes;
    if (head->body_bytes < least_hole_bytes) continue;
    const std::optional<MessageType> child = type_of_field(type, head->number);
    if (holds_elements(type, head->number)) {
      image_.resize(start + head->head_bytes);
      holes_[image_.size()] = {body, head->body_bytes};
      skipped_ += head->body_bytes;
    } else if (child && depth < deepest_message) {
      skim(*child, body, at, depth + 1);
    }
    write_length(std::span(image_).subspan(start, head->head_bytes).subspan(head->key_bytes),
                 head->body_bytes - (skipped_ - skipped_before));
  }
  return true;
}

void MessageImage::read_up_to(uint64_t end) {
  const size_t known = image_.size();
  if (known + skipped_ >= end) return;
  image_.resize(end - skipped_);
  file_.read(known + skipped_, std::as_writable_bytes(std::span(image_).subspan(known)));
}

const MessageImage::Hole* MessageImage::hole_at(std::string_view field) const {
  const auto found = holes_.find(static_cast<size_t>(field.data() - image_.data()));
  return found != holes_.end() ? &found->second : nullptr;
}

}  // namespace opdock::onnx
