// ONNX's element types (TensorProto.DataType), as our dtypes.
#pragma once

#include <cstdint>
#include <opdock/dtype.hpp>
#include <string_view>

namespace opdock::onnx {

/// Its tensors are held as i64. See Note [Strings].
inline constexpr int64_t string_element_type = 8;

/// Throws OD_UNSUPPORTED, with the type's name, if we have no such dtype.
DType dtype_of_element_type(int64_t element_type);

/// Integers of under 8 bits, or floats of 8 bits or fewer. The core has no dtype for these, so each
/// element is held in a byte: an integer as its value, and a float as its code, in the low bits.
/// See Note [Narrow types].
struct NarrowType {
  enum class Kind : uint8_t {
    integer,
    /// Floats with infinities and NaNs, as in IEEE 754.
    ieee,
    /// No infinities. The largest code of each sign is NaN.
    one_nan,
    /// No infinities. The code of -0 is NaN.
    unsigned_zero,
    /// No infinities, and no NaN.
    finite,
    /// An exponent alone, with no sign and no zero. The largest code is NaN.
    power_of_two,
  };

  int64_t element_type;
  int bits;
  Kind kind;
  /// Of the tensors that hold it.
  DType dtype = DType::u8;
  int mantissa_bits = 0;
  int exponent_bias = 0;

  std::string_view name() const;
  bool is_float() const { return kind != Kind::integer; }
  /// The range of the bytes that hold it.
  int lowest() const { return dtype == DType::i8 ? -(1 << (bits - 1)) : 0; }
  int highest() const { return lowest() + (1 << bits) - 1; }
};

/// Null for any other TensorProto.DataType. Each type has one address.
const NarrowType* narrow_type_of(int64_t element_type);

/// The name of a narrow float, whose bytes are codes; "" for any other TensorProto.DataType.
const char* narrow_type_name(int64_t element_type);

/// dtype_of_element_type, or the dtype that holds a narrow type or strings.
DType storage_dtype_of(int64_t element_type);

}  // namespace opdock::onnx
