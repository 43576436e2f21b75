#include "reading/field_reader.hpp"

#include <fmt/core.h>

#include <utility>

namespace opdock::onnx {
namespace {

using Wire = protozero::pbf_wire_type;

template <class Decode>
void decoding(Decode decode) {
  try {
    decode();
  } catch (const protozero::end_of_buffer_exception&) {
    throw Malformed("a field runs past the end");
  } catch (const protozero::exception&) {
    throw Malformed("a field is not valid protobuf");
  }
}

/// The length of the UTF-8 character that `text` starts with; 0 if it starts with none.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return lead != 0 ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char tail : text.substr(1, length - 1)) {
    if ((tail & 0xc0) != 0x80) return 0;
    code = (code << 6) | (tail & 0x3fU);
  }
  constexpr uint32_t lowest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= lowest_of_length[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

}  // namespace

bool FieldReader::next() {
  if (reader_.length() == 0) return false;
  decoding([&] {
    reader_.next();
    number_ = reader_.tag();
    switch (reader_.wire_type()) {
      case Wire::varint: scalar_ = reader_.get_uint64(); break;
      case Wire::fixed32: scalar_ = reader_.get_fixed32(); break;
      case Wire::fixed64: scalar_ = reader_.get_fixed64(); break;
      default: {
        const protozero::data_view view = reader_.get_view();
        bytes_ = {view.data(), view.size()};
      }
    }
  });
  return true;
}

void FieldReader::expect(Wire type) const {
  if (reader_.wire_type() != type) {
    throw Malformed(fmt::format("field {} has the wrong type", number()));
  }
}

int64_t FieldReader::integer() const {
  expect(Wire::varint);
  return static_cast<int64_t>(scalar_);
}

float FieldReader::real() const {
  expect(Wire::fixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(scalar_));
}

std::string_view FieldReader::bytes() const {
  expect(Wire::length_delimited);
  return bytes_;
}

std::string printable_text(std::string_view bytes) {
  std::string text;
  for (std::string_view rest = bytes; !rest.empty();) {
    if (const size_t length = character_length(rest); length != 0) {
      text += rest.substr(0, length);
      rest.remove_prefix(length);
    } else {
      text += fmt::format("\\x{:02x}", static_cast<uint8_t>(rest[0]));
      rest.remove_prefix(1);
    }
  }
  return text;
}

void FieldReader::append_integers(std::vector<int64_t>& values) const {
  if (reader_.wire_type() != Wire::length_delimited) {
    values.push_back(integer());
    return;
  }
  decoding([&] {
    const char* end = bytes_.data() + bytes_.size();
    for (const char* at = bytes_.data(); at != end;) {
      values.push_back(static_cast<int64_t>(protozero::decode_varint(&at, end)));
    }
  });
}

void FieldReader::append_fixed(FixedList& elements, size_t element_size) const {
  const bool is_first = elements.bytes().empty();
  elements.joined += std::exchange(elements.only, {});
  if (reader_.wire_type() != Wire::length_delimited) {
    expect(element_size == 4 ? Wire::fixed32 : Wire::fixed64);
    elements.joined.append(reinterpret_cast<const char*>(&scalar_), element_size);
    return;
  }
  if (bytes_.size() % element_size != 0) throw Malformed("a list of floats ends within a float");
  if (is_first) {
    elements.only = bytes_;
  } else {
    elements.joined += bytes_;
  }
}

}  // namespace opdock::onnx
