#include "reading/tensor_loader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <opdock/cpp/factories.hpp>

#include "reading/element_type.hpp"
#include "reading/field_reader.hpp"
#include "reading/narrowing.hpp"

namespace opdock::onnx {
namespace {

constexpr uint64_t large_tensor_bytes = uint64_t{64} * 1024;

/// Translations read shapes, axes and bounds for each plan, and compute on them at once.
bool is_weight(Ints shape, DType dtype, uint64_t bytes) {
  constexpr uint64_t longest_list = 8;
  return bytes >= large_tensor_bytes ||
         (!shape.empty() && dtype != DType::i64 && bytes > longest_list * size_of(dtype));
}

/// A tensor's elements as they lie in memory: those that are at hand, with holes among them.
struct Elements {
  /// Adds one occurrence of a field.
  void append(const FieldReader& field, size_t element_size, const MessageImage& image) {
    if (const auto* hole = field.has_bytes() ? image.hole_at(field.bytes()) : nullptr) {
      holes.emplace_back(at_hand.bytes().size(), *hole);
    } else {
      field.append_fixed(at_hand, element_size);
    }
  }

  uint64_t size() const {
    uint64_t bytes = at_hand.bytes().size();
    for (const auto& [place, hole] : holes) bytes += hole.bytes;
    return bytes;
  }

  /// From `offset` on.
  void read(InputFile& file, uint64_t offset, std::span<std::byte> target) const {
    // Offers the next `size` bytes, of which `copy(first, part)` gets those that are wanted.
    const auto offer = [&](uint64_t size, const auto& copy) {
      const uint64_t skipped = std::min(offset, size);
      const std::span<std::byte> part =
          target.first(std::min<uint64_t>(size - skipped, target.size()));
      copy(skipped, part);
      offset -= skipped;
      target = target.subspan(part.size());
    };
    const auto source = std::as_bytes(std::span(at_hand.bytes()));
    size_t done = 0;
    const auto offer_at_hand = [&](size_t end) {
      offer(end - done, [&](uint64_t first, std::span<std::byte> part) {
        std::ranges::copy(source.subspan(done + first, part.size()), part.begin());
      });
      done = end;
    };
    for (const auto& entry : holes) {
      offer_at_hand(entry.first);
      offer(entry.second.bytes, [&](uint64_t first, std::span<std::byte> part) {
        file.read(entry.second.offset + first, part);
      });
    }
    offer_at_hand(source.size());
  }

  FixedList at_hand;
  /// Each with the number of bytes of `at_hand` that come before it.
  std::vector<std::pair<size_t, MessageImage::Hole>> holes;
};

struct TensorFields {
  std::vector<int64_t> shape;
  int64_t element_type = 0;
  Elements raw;
  Elements floats;
  Elements doubles;
  /// Also the bit patterns of f16 and bf16.
  std::vector<int64_t> integers;
  std::vector<std::string_view> strings;
  bool is_external = false;
  ExternalPlace place;
};

void read_entry(std::string_view message, ExternalPlace& place) {
  enum : uint32_t { key_field = 1, value_field = 2 };
  std::string key;
  std::string value;
  for (FieldReader field(message); field.next();) {
    if (field.number() == key_field) key = field.text();
    if (field.number() == value_field) value = field.text();
  }
  place[key] = value;
}

TensorFields read_fields(std::string_view message, const MessageImage& image) {
  enum : uint32_t {
    dims = 1,
    data_type = 2,
    float_data = 4,
    int32_data = 5,
    string_data = 6,
    int64_data = 7,
    raw_data = 9,
    double_data = 10,
    uint64_data = 11,
    external_data = 13,
    data_location = 14,
  };
  TensorFields fields;
  for (FieldReader field(message); field.next();) {
    switch (field.number()) {
      case dims: field.append_integers(fields.shape); break;
      case data_type: fields.element_type = field.integer(); break;
      case float_data: fields.floats.append(field, sizeof(float), image); break;
      case double_data: fields.doubles.append(field, sizeof(double), image); break;
      case int32_data:
      case int64_data:
      case uint64_data: field.append_integers(fields.integers); break;
      case string_data: fields.strings.push_back(field.bytes()); break;
      case raw_data:
        fields.raw = {.at_hand = {.only = field.bytes()}};
        if (const auto* hole = image.hole_at(field.bytes())) fields.raw.holes = {{0, *hole}};
        break;
      case external_data: read_entry(field.bytes(), fields.place); break;
      case data_location: fields.is_external = field.integer() == 1; break;
      default: break;
    }
  }
  return fields;
}

uint64_t byte_count(Ints shape, DType dtype) {
  auto bytes = static_cast<int64_t>(size_of(dtype));
  for (const int64_t extent : shape) {
    if (extent < 0 || (extent > 0 && bytes > std::numeric_limits<int64_t>::max() / extent)) {
      throw Error(OD_INVALID_FILE, fmt::format("no tensor has the shape {}", to_string(shape)));
    }
    bytes *= extent;
  }
  return static_cast<uint64_t>(bytes);
}

/// From whichever field of the message has them.
Elements take_elements(TensorFields& fields, DType dtype) {
  if (fields.raw.size() != 0) return std::move(fields.raw);
  if (dtype == DType::f32) return std::move(fields.floats);
  if (dtype == DType::f64) return std::move(fields.doubles);
  Elements elements;
  elements.at_hand.joined.reserve(fields.integers.size() * size_of(dtype));
  for (const int64_t integer : fields.integers)
    elements.at_hand.joined.append(reinterpret_cast<const char*>(&integer), size_of(dtype));
  return elements;
}

Tensor encoded_strings(const TensorFields& fields, StringTable* table, Device host) {
  if (table == nullptr) throw Error(OD_UNSUPPORTED, "it holds strings, where numbers are wanted");
  if (byte_count(fields.shape, DType::u8) != fields.strings.size()) {
    throw Error(OD_INVALID_FILE, fmt::format("a tensor of {} stores {} strings",
                                             to_string(fields.shape), fields.strings.size()));
  }
  std::vector<int64_t> codes;
  codes.reserve(fields.strings.size());
  for (const std::string_view text : fields.strings) codes.push_back(table->code_of(text));
  return tensor(codes, fields.shape, host);
}

/// The bits from one element of a narrow type to the next. int32_data packs only those of 2 or 4.
int stored_bits(const TensorFields& fields, const NarrowType& type) {
  const bool is_raw = fields.integers.empty() || fields.is_external || fields.raw.size() != 0;
  return is_raw || 8 % type.bits == 0 ? type.bits : 8;
}

/// Gives each number a byte of its own. They are packed at the start, `step` bits apart, and the
/// first is in the lowest bits.
void spread_out(std::span<std::byte> bytes, const NarrowType& type, int step) {
  const int mask = (1 << type.bits) - 1;
  const int sign = -type.lowest();
  for (size_t i = bytes.size(); i-- > 0;) {
    const size_t first = i * step;
    const int pair = std::to_integer<int>(bytes[first / 8]) |
                     std::to_integer<int>(bytes[(first + step - 1) / 8]) << 8;
    bytes[i] = static_cast<std::byte>(((pair >> first % 8 & mask) ^ sign) - sign);
  }
}

}  // namespace

int64_t element_type_of(StoredTensor stored) {
  enum : uint32_t { data_type = 2 };
  int64_t element_type = 0;
  for (FieldReader field(stored.message); field.next();) {
    if (field.number() == data_type) element_type = field.integer();
  }
  return element_type;
}

Tensor TensorLoader::load_supplied(const Tensor& supplied) {
  const Ints shape = supplied.shape();
  const DType dtype = supplied.dtype();
  if (!is_weight(shape, dtype, supplied.byte_count())) {
    std::vector<std::byte> bytes(supplied.byte_count());
    supplied.read(bytes);
    return from_bytes(bytes, shape, dtype, host_);
  }
  // Besides a placeholder, only a weight has no address.
  if (supplied.layout().memory == nullptr && !supplied.is_placeholder() &&
      supplied.device() == host_)
    return supplied;
  Tensor& known = weights_[{reinterpret_cast<uintptr_t>(supplied.raw()), 0, 0, {}}];
  if (!known && dtype == DType::f32 && is_row_major(shape, supplied.strides())) {
    const auto read = [&](uint64_t offset, std::span<std::byte> part) {
      const auto count = static_cast<int64_t>(part.size() / sizeof(float));
      supplied.view({count}, {1}, static_cast<int64_t>(offset / sizeof(float))).read(part);
    };
    known = load_narrowed(shape, read, host_);
  }
  if (!known)
    known =
        weight(shape, dtype, host_, [&](std::span<std::byte> target) { supplied.read(target); });
  return known;
}

Tensor TensorLoader::load(StoredTensor stored, Kind kind) {
  if (stored.supplied != nullptr) {
    supplied_bytes_ += stored.supplied->byte_count();
    if (stored.message.empty()) return load_supplied(*stored.supplied);
  }
  TensorFields fields = read_fields(stored.message, image_);
  if (fields.element_type == string_element_type) return encoded_strings(fields, strings_, host_);
  const NarrowType* narrow = narrow_type_of(fields.element_type);
  const DType dtype = storage_dtype_of(fields.element_type);
  const uint64_t loaded_size = byte_count(fields.shape, dtype);
  const int bits = narrow != nullptr ? stored_bits(fields, *narrow) : 8;
  const uint64_t size = loaded_size / 8 * bits + (loaded_size % 8 * bits + 7) / 8;

  const auto make = [&](const void* source, uint64_t offset, uint64_t stored_size,
                        const ReadPart& read) -> Tensor {
    if (stored_size != size) {
      throw Error(OD_INVALID_FILE, fmt::format("{}{} takes {} bytes, but {} are stored",
                                               narrow != nullptr ? narrow->name() : name_of(dtype),
                                               to_string(fields.shape), size, stored_size));
    }
    const auto fill = [&](std::span<std::byte> target) {
      read(0, target.first(size));
      if (narrow != nullptr && narrow->bits < 8) spread_out(target, *narrow, bits);
    };
    if (kind != Kind::plain && is_weight(fields.shape, dtype, loaded_size)) {
      Tensor& known = weights_[{reinterpret_cast<uintptr_t>(source), offset, fields.element_type,
                                fields.shape}];
      if (!known && dtype == DType::f32) known = load_narrowed(fields.shape, read, host_);
      if (!known) known = weight(fields.shape, dtype, host_, fill);
      return known;
    }
    std::vector<std::byte> bytes(loaded_size);
    fill(bytes);
    return from_bytes(bytes, fields.shape, dtype, host_);
  };

  if (stored.supplied != nullptr) {
    const Tensor& bytes = *stored.supplied;
    return make(
        bytes.raw(), 0, bytes.byte_count(), [&](uint64_t first, std::span<std::byte> target) {
          const int64_t step = bytes.strides()[0];
          bytes.view({std::ssize(target)}, {step}, static_cast<int64_t>(first) * step).read(target);
        });
  }
  if (fields.is_external) {
    const ExternalData::Piece piece = external_.find(fields.place, size);
    return make(piece.file, piece.offset, piece.bytes,
                [&](uint64_t first, std::span<std::byte> target) {
                  ExternalData::read(piece, first, target);
                });
  }
  const Elements elements = take_elements(fields, dtype);
  return make(stored.message.data(), 0, elements.size(),
              [&](uint64_t first, std::span<std::byte> target) {
                elements.read(image_.file(), first, target);
              });
}

void TensorLoader::check_unchanged() const {
  image_.file().check_unchanged();
  external_.check_unchanged();
}

Tensor as_weight_if_large(Tensor constant) {
  if (!constant || constant.layout().memory == nullptr ||
      constant.byte_count() < large_tensor_bytes)
    return constant;
  for (uint32_t axis = 0; axis < constant.rank(); ++axis) {
    // A copy would spell out the broadcast.
    if (constant.strides()[axis] == 0 && constant.shape()[axis] > 1) return constant;
  }
  return weight(constant.shape(), constant.dtype(), constant.device(),
                [&](std::span<std::byte> target) { constant.read(target); });
}

}  // namespace opdock::onnx
