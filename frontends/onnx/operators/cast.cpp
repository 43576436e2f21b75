// Operators that change the type of each element.
#include "operators/choice.hpp"
#include "operators/conversion.hpp"
#include "operators/narrow_numbers.hpp"

namespace opdock::onnx {
namespace {

NarrowRounding rounding_of_cast(const Attributes& attributes) {
  return {attributes.flag("saturate", true),
          choice_of(attributes, "round_mode", NarrowRounding::Mode::up, {"up", "down", "nearest"})};
}

void check_cast_like(const Attributes& attributes) { rounding_of_cast(attributes); }

void check_cast(const Attributes& attributes) {
  storage_dtype_of(attributes.integer("to"));
  rounding_of_cast(attributes);
}

/// Input 0 in the narrow type `to`, or else in `dtype`.
Tensor cast_input(const NodeCall& call, const NarrowType* to, DType dtype) {
  const Tensor& x = call.input(0);
  const NarrowType* from = call.node().narrow_input(0);
  const bool has_codes = from != nullptr && from->is_float();
  if (to != nullptr) {
    const Tensor values = has_codes ? from_narrow(x, from, DType::f32, call.host()) : x;
    return to_narrow(values, *to, rounding_of_cast(call));
  }
  // bf16 holds every narrow float, and a product reads a weight of halves without widening it.
  if (has_codes && dtype == DType::f32 && !x.is_placeholder())
    return cast(from_narrow(x, from, DType::bf16, call.host()), dtype);
  return from_narrow(x, from, dtype, call.host());
}

Results cast_to(const NodeCall& call) {
  const int64_t to = call.integer("to");
  return {cast_input(call, narrow_type_of(to), storage_dtype_of(to))};
}

Results cast_like(const NodeCall& call) {
  return {cast_input(call, call.node().narrow_input(1), call.input(1).dtype())};
}

/// For a BitCast that has a type of under 8 bits on either side.
Tensor cast_part_of_byte(const Tensor& x, const NarrowType* from, const NarrowType* to) {
  if (from == nullptr || to == nullptr || from->bits != to->bits) {
    const NarrowType& narrow = from != nullptr && from->bits < 8 ? *from : *to;
    reject(fmt::format("{} has {} bits, but the other type does not", narrow.name(), narrow.bits));
  }
  return to_narrow(x, {to->element_type, to->bits, NarrowType::Kind::integer, to->dtype});
}

/// A bool is the byte 0 or 1, and any other byte becomes true.
Results cast_bits(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const NarrowType* from = call.node().narrow_input(0);
  const NarrowType* to = narrow_type_of(call.integer("to"));
  if ((from != nullptr && from->bits < 8) || (to != nullptr && to->bits < 8))
    return {cast_part_of_byte(x, from, to)};
  const DType target = storage_dtype_of(call.integer("to"));
  const auto stored = [](DType dtype) { return dtype == DType::boolean ? DType::u8 : dtype; };
  return {as_dtype(bitcast(as_dtype(x, stored(x.dtype())), stored(target)), target)};
}

}  // namespace

Translations cast_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"BitCast", 26, cast_bits, {data}, "to", check_cast},
      {"Cast", 6, cast_to, {data}, "to saturate round_mode", check_cast},
      {"CastLike", 15, cast_like, {data, layout}, "saturate round_mode", check_cast_like},
  };
  return table;
}

}  // namespace opdock::onnx
