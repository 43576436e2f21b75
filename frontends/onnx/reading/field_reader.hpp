// Walks the fields of a protobuf message that may be damaged.
#pragma once

#include <bit>
#include <cstdint>
#include <opdock/error.hpp>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opdock::onnx {

static_assert(std::endian::native == std::endian::little, "tensors are used as they are stored");

/// The bytes do not have the form of the message that they should hold.
class Malformed : public Error {
 public:
  explicit Malformed(const std::string& how)
      : Error(OD_INVALID_FILE, "is truncated or damaged (" + how + "); fetch or export it again") {}
};

/// The bytes of a repeated field of floats: in the message itself, if they are in one packed piece.
struct FixedList {
  std::string_view only;
  std::string joined;

  std::string_view bytes() const { return joined.empty() ? only : joined; }
};

/// Valid UTF-8 without zero bytes: any other byte is spelled as \xNN.
std::string printable_text(std::string_view bytes);

/// A field that is not asked for is skipped. One of the wrong wire type throws Malformed.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next();
  uint32_t number() const { return number_; }

  /// Whether `bytes` may be called. For a repeated field of numbers, that means it is packed.
  bool has_bytes() const {
    return reader_.wire_type() == protozero::pbf_wire_type::length_delimited;
  }

  int64_t integer() const;
  float real() const;
  /// Also the form of a nested message.
  std::string_view bytes() const;
  std::string text() const { return printable_text(bytes()); }

  /// These read a repeated field, whether packed or not.
  void append_integers(std::vector<int64_t>& values) const;
  void append_fixed(FixedList& elements, size_t element_size) const;

 private:
  void expect(protozero::pbf_wire_type type) const;

  protozero::pbf_reader reader_;
  // Without NDEBUG, protozero forgets the number once the value is read.
  uint32_t number_ = 0;
  uint64_t scalar_ = 0;
  std::string_view bytes_;
};

}  // namespace opdock::onnx
