#include "file/tensor_loader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <opdock/cpp/factories.hpp>

#include "file/element_type.hpp"
#include "file/field_reader.hpp"

namespace opdock::onnx {
namespace {

/// Reading a mapped file makes the pages around resident too, so a smaller tensor is copied out.
constexpr uint64_t least_mapped_bytes = uint64_t{32} * 1024;

struct TensorFields {
  std::vector<int64_t> shape;
  int64_t element_type = 0;
  std::string_view raw;
  FixedList floats;
  FixedList doubles;
  /// Also the bit patterns of f16 and bf16.
  std::vector<int64_t> integers;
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

TensorFields read_fields(std::string_view message) {
  enum : uint32_t {
    dims = 1,
    data_type = 2,
    float_data = 4,
    int32_data = 5,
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
      case float_data: field.append_fixed(fields.floats, sizeof(float)); break;
      case double_data: field.append_fixed(fields.doubles, sizeof(double)); break;
      case int32_data:
      case int64_data:
      case uint64_data: field.append_integers(fields.integers); break;
      case raw_data: fields.raw = field.bytes(); break;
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

/// The elements of a typed field of integers, as they lie in memory.
std::string integer_elements(const TensorFields& fields, DType dtype) {
  std::string elements;
  elements.reserve(fields.integers.size() * size_of(dtype));
  for (const int64_t integer : fields.integers) {
    elements.append(reinterpret_cast<const char*>(&integer), size_of(dtype));
  }
  return elements;
}

}  // namespace

Tensor TensorLoader::load(StoredTensor stored) {
  TensorFields fields = read_fields(stored.message);
  const DType dtype = dtype_of_element_type(fields.element_type);
  const uint64_t size = byte_count(fields.shape, dtype);

  // Without an owner, the bytes are those of `decoded` or of `fields`.
  MappedFile source{fields.raw, mapping_};
  std::string decoded;
  if (fields.is_external) {
    source = external_.read(fields.place, size);
  } else if (fields.raw.empty() && (dtype == DType::f32 || dtype == DType::f64)) {
    const FixedList& list = dtype == DType::f32 ? fields.floats : fields.doubles;
    source = {list.bytes(), list.joined.empty() ? mapping_ : nullptr};
  } else if (fields.raw.empty()) {
    decoded = integer_elements(fields, dtype);
    source = {decoded, nullptr};
  }
  if (source.bytes.size() != size) {
    throw Error(OD_INVALID_FILE,
                fmt::format("{}{} takes {} bytes, but {} are stored", name_of(dtype),
                            to_string(fields.shape), size, source.bytes.size()));
  }
  if (dtype == DType::boolean &&
      source.bytes.find_first_not_of(std::string_view("\0\1", 2)) != std::string_view::npos) {
    // Kernels rely on a bool being 0 or 1.
    decoded = std::string(source.bytes);
    for (char& truth : decoded) truth = truth != 0 ? 1 : 0;
    source = {decoded, nullptr};
  }

  if (mapping_ == nullptr || source.owner == nullptr || size < least_mapped_bytes) {
    return from_bytes(std::as_bytes(std::span(source.bytes)), fields.shape, dtype, host_);
  }
  return wrap({.memory = source.bytes.data(), .owner = source.owner, .is_mapped_file = true}, dtype,
              fields.shape, {}, host_);
}

}  // namespace opdock::onnx
