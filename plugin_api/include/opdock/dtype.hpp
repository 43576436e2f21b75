// Element types: their names, sizes and C++ counterparts.
#pragma once

#include <opdock/abi/types.h>

#include <array>
#include <opdock/error.hpp>
#include <opdock/half.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace opdock {

enum class DType : od_dtype {
  boolean = OD_BOOL,
  i8 = OD_I8,
  i16 = OD_I16,
  i32 = OD_I32,
  i64 = OD_I64,
  u8 = OD_U8,
  u16 = OD_U16,
  u32 = OD_U32,
  u64 = OD_U64,
  f16 = OD_F16,
  bf16 = OD_BF16,
  f32 = OD_F32,
  f64 = OD_F64,
};

struct NamedDType {
  DType dtype;
  std::string_view name;
};

inline constexpr std::array<NamedDType, 13> all_dtypes{{
    {DType::boolean, "bool"},
    {DType::i8, "i8"},
    {DType::i16, "i16"},
    {DType::i32, "i32"},
    {DType::i64, "i64"},
    {DType::u8, "u8"},
    {DType::u16, "u16"},
    {DType::u32, "u32"},
    {DType::u64, "u64"},
    {DType::f16, "f16"},
    {DType::bf16, "bf16"},
    {DType::f32, "f32"},
    {DType::f64, "f64"},
}};

constexpr od_dtype raw(DType dtype) { return static_cast<od_dtype>(dtype); }
constexpr size_t size_of(DType dtype) { return OD_DTYPE_BITS(raw(dtype)) / 8; }
constexpr bool is_signed_integer(DType dtype) { return OD_DTYPE_CODE(raw(dtype)) == OD_CODE_INT; }
constexpr bool is_unsigned_integer(DType dtype) {
  return OD_DTYPE_CODE(raw(dtype)) == OD_CODE_UINT;
}
constexpr bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_float(DType dtype) {
  return is_half(dtype) || dtype == DType::f32 || dtype == DType::f64;
}

/// Empty for a dtype that this version does not know.
constexpr std::string_view name_of(DType dtype) {
  for (const NamedDType& known : all_dtypes) {
    if (known.dtype == dtype) return known.name;
  }
  return {};
}

constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (const NamedDType& known : all_dtypes) {
    if (known.name == name) return known.dtype;
  }
  return std::nullopt;
}

template <class T>
concept Half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class T>
concept Element = Half<T> || (std::is_arithmetic_v<T> && sizeof(T) <= 8);

template <Element T>
inline constexpr DType dtype_of = [] {
  constexpr int code = std::is_same_v<T, bool>                  ? OD_CODE_BOOL
                       : std::is_same_v<T, BFloat16>            ? OD_CODE_BFLOAT
                       : std::is_floating_point_v<T> || Half<T> ? OD_CODE_FLOAT
                       : std::is_signed_v<T>                    ? OD_CODE_INT
                                                                : OD_CODE_UINT;
  return static_cast<DType>(OD_DTYPE(code, 8 * sizeof(T)));
}();

/// Calls `visitor(T{})` with the C++ type T of `dtype`. Declines an unknown dtype.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::boolean: return visitor(bool{});
    case DType::i8: return visitor(int8_t{});
    case DType::i16: return visitor(int16_t{});
    case DType::i32: return visitor(int32_t{});
    case DType::i64: return visitor(int64_t{});
    case DType::u8: return visitor(uint8_t{});
    case DType::u16: return visitor(uint16_t{});
    case DType::u32: return visitor(uint32_t{});
    case DType::u64: return visitor(uint64_t{});
    case DType::f16: return visitor(Float16{});
    case DType::bf16: return visitor(BFloat16{});
    case DType::f32: return visitor(float{});
    case DType::f64: return visitor(double{});
  }
  throw Error(OD_DECLINED, "unknown dtype " + std::to_string(raw(dtype)));
}

}  // namespace opdock
