#include "reading/element_type.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace opdock::onnx {
namespace {

/// By number. A type that we have goes by our name for it.
constexpr std::string_view names[] = {"undefined",
                                      "f32",
                                      "u8",
                                      "i8",
                                      "u16",
                                      "i16",
                                      "i32",
                                      "i64",
                                      "string",
                                      "bool",
                                      "f16",
                                      "f64",
                                      "u32",
                                      "u64",
                                      "complex64",
                                      "complex128",
                                      "bf16",
                                      "float8e4m3fn",
                                      "float8e4m3fnuz",
                                      "float8e5m2",
                                      "float8e5m2fnuz",
                                      "uint4",
                                      "int4",
                                      "float4e2m1",
                                      "float8e8m0",
                                      "uint2",
                                      "int2",
                                      "float6e2m3",
                                      "float6e3m2"};

constexpr NarrowType narrow_types[] = {
    {17, 8, NarrowType::Kind::one_nan, DType::u8, 3, 7},
    {18, 8, NarrowType::Kind::unsigned_zero, DType::u8, 3, 8},
    {19, 8, NarrowType::Kind::ieee, DType::u8, 2, 15},
    {20, 8, NarrowType::Kind::unsigned_zero, DType::u8, 2, 16},
    {21, 4, NarrowType::Kind::integer},
    {22, 4, NarrowType::Kind::integer, DType::i8},
    {23, 4, NarrowType::Kind::finite, DType::u8, 1, 1},
    {24, 8, NarrowType::Kind::power_of_two, DType::u8, 0, 127},
    {25, 2, NarrowType::Kind::integer},
    {26, 2, NarrowType::Kind::integer, DType::i8},
    {27, 6, NarrowType::Kind::finite, DType::u8, 3, 1},
    {28, 6, NarrowType::Kind::finite, DType::u8, 2, 3},
};

}  // namespace

std::string_view NarrowType::name() const { return names[element_type]; }

const char* narrow_type_name(int64_t element_type) {
  const NarrowType* type = narrow_type_of(element_type);
  // Each name is a whole literal, and so ends in a zero.
  return type != nullptr && type->is_float() ? &type->name().front() : "";
}

const NarrowType* narrow_type_of(int64_t element_type) {
  const NarrowType* type = std::ranges::find(narrow_types, element_type, &NarrowType::element_type);
  return type != std::end(narrow_types) ? type : nullptr;
}

DType storage_dtype_of(int64_t element_type) {
  if (element_type == string_element_type) return DType::i64;
  const NarrowType* narrow = narrow_type_of(element_type);
  return narrow != nullptr ? narrow->dtype : dtype_of_element_type(element_type);
}

DType dtype_of_element_type(int64_t element_type) {
  const bool is_known = element_type >= 0 && element_type < std::ssize(names);
  const std::string name =
      is_known ? std::string(names[element_type]) : std::to_string(element_type);
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  throw Error(OD_UNSUPPORTED, "the element type " + name + " is not supported");
}

}  // namespace opdock::onnx
