#include "operators/shape_arithmetic.hpp"

#include <algorithm>
#include <functional>
#include <limits>

#include "operators/node_call.hpp"
#include "reading/element_type.hpp"

namespace opdock::onnx {
namespace {
namespace host_ops {

using Inputs = HostOp::Inputs;

void set_layout(HostInts& result, DType dtype, uint32_t rank, int64_t count) {
  result.dtype = dtype;
  result.rank = rank;
  result.count = count;
}

/// Integers wrap, as they do in kernels.
int64_t narrowed(int64_t value, DType dtype) {
  if (dtype == DType::i64) return value;
  return dtype == DType::i32 ? static_cast<int32_t>(value) : static_cast<int32_t>(value != 0);
}

const HostInts* optional_input(Inputs inputs, size_t index) {
  return index < inputs.size() ? inputs[index] : nullptr;
}

bool is_one_index(const HostInts& list) { return list.dtype != DType::boolean && list.count == 1; }

/// Whether the list names the only axis of a vector.
bool is_only_axis(const HostInts& axes) {
  return is_one_index(axes) && (axes.elements[0] == 0 || axes.elements[0] == -1);
}

/// Gives the result the rank and count that the inputs broadcast to.
bool broadcast(Inputs inputs, DType dtype, HostInts& result) {
  set_layout(result, dtype, 0, 1);
  for (const HostInts* input : inputs) {
    result.rank = std::max(result.rank, input->rank);
    if (input->count == 1) continue;
    if (result.count != 1 && result.count != input->count) return false;
    result.count = input->count;
  }
  return true;
}

int64_t broadcast_at(const HostInts& input, int64_t index) {
  return input.elements[input.count == 1 ? 0 : index];
}

enum class Takes : uint8_t { integers, bools, either };

/// Of two inputs. `Function` gives a bool for a comparison, and else an integer.
template <class Function, Takes takes = Takes::integers>
bool pairwise(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  if (inputs.size() != 2) return false;
  const HostInts& a = *inputs[0];
  const HostInts& b = *inputs[1];
  const bool has_bools = a.dtype == DType::boolean;
  if (a.dtype != b.dtype || (takes != Takes::either && has_bools != (takes == Takes::bools)))
    return false;
  constexpr bool compares = std::is_same_v<std::invoke_result_t<Function, int64_t, int64_t>, bool>;
  if (!broadcast(inputs, compares ? DType::boolean : a.dtype, result)) return false;
  for (int64_t i = 0; i < result.count; ++i) {
    const auto value = static_cast<int64_t>(Function()(broadcast_at(a, i), broadcast_at(b, i)));
    result.elements[i] = narrowed(value, result.dtype);
  }
  return true;
}

/// Unsigned arithmetic wraps where signed arithmetic would overflow.
template <class Function>
struct Wrapping {
  uint64_t operator()(int64_t a, int64_t b) const {
    return Function()(static_cast<uint64_t>(a), static_cast<uint64_t>(b));
  }
};

struct Smaller {
  int64_t operator()(int64_t a, int64_t b) const { return std::min(a, b); }
};

struct Larger {
  int64_t operator()(int64_t a, int64_t b) const { return std::max(a, b); }
};

struct FloorModulus {
  int64_t operator()(int64_t a, int64_t b) const {
    const int64_t rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
};

/// It leaves the two divisors that can trap to the kernels.
template <class Function>
bool dividing(const HostOp& op, Inputs inputs, HostInts& result) {
  const auto may_trap = [](int64_t divisor) { return divisor == 0 || divisor == -1; };
  return inputs.size() == 2 && std::ranges::none_of(inputs[1]->values(), may_trap) &&
         pairwise<Function>(op, inputs, result);
}

/// parameters[0] is the attribute `fmod`.
bool modulus(const HostOp& op, Inputs inputs, HostInts& result) {
  return op.parameters[0] != 0 ? dividing<std::modulus<>>(op, inputs, result)
                               : dividing<FloorModulus>(op, inputs, result);
}

bool identity(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  result = *inputs[0];
  return true;
}

bool negate(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  result = *inputs[0];
  for (int64_t i = 0; i < result.count; ++i) {
    const uint64_t negated = Wrapping<std::minus<>>()(0, result.elements[i]);
    result.elements[i] = narrowed(static_cast<int64_t>(negated), result.dtype);
  }
  return result.dtype != DType::boolean;
}

bool invert(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  result = *inputs[0];
  for (int64_t i = 0; i < result.count; ++i) result.elements[i] ^= 1;
  return result.dtype == DType::boolean;
}

/// parameters[0] is the dtype.
bool convert(const HostOp& op, Inputs inputs, HostInts& result) {
  result = *inputs[0];
  result.dtype = static_cast<DType>(op.parameters[0]);
  for (int64_t i = 0; i < result.count; ++i)
    result.elements[i] = narrowed(result.elements[i], result.dtype);
  return true;
}

bool choose(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  if (inputs[0]->dtype != DType::boolean || inputs[1]->dtype != inputs[2]->dtype ||
      !broadcast(inputs, inputs[1]->dtype, result))
    return false;
  for (int64_t i = 0; i < result.count; ++i)
    result.elements[i] = broadcast_at(*inputs[broadcast_at(*inputs[0], i) != 0 ? 1 : 2], i);
  return true;
}

bool join(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  set_layout(result, inputs[0]->dtype, 1, 0);
  for (const HostInts* part : inputs) {
    if (part->rank != 1 || part->dtype != result.dtype ||
        result.count + part->count > HostInts::capacity)
      return false;
    for (const int64_t value : part->values()) result.elements[result.count++] = value;
  }
  return true;
}

bool pick(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  const HostInts& list = *inputs[0];
  const HostInts& indices = *inputs[1];
  if (list.rank != 1 || indices.dtype == DType::boolean) return false;
  set_layout(result, list.dtype, indices.rank, indices.count);
  for (int64_t i = 0; i < result.count; ++i) {
    const int64_t index = indices.elements[i];
    if (index < -list.count || index >= list.count) return false;
    result.elements[i] = list.elements[index < 0 ? index + list.count : index];
  }
  return true;
}

void take_range(const HostInts& list, int64_t start, int64_t stop, int64_t step, HostInts& result) {
  const SliceRange range = slice_range(start, stop, step, list.count);
  set_layout(result, list.dtype, 1, range.count);
  for (int64_t i = 0; i < range.count; ++i)
    result.elements[i] = list.elements[range.first + i * step];
}

bool sublist(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  const HostInts* axes = optional_input(inputs, 3);
  const HostInts* steps = optional_input(inputs, 4);
  if (inputs.size() < 3 || inputs[0]->rank != 1 || !is_one_index(*inputs[1]) ||
      !is_one_index(*inputs[2]) || (axes != nullptr && !is_only_axis(*axes)) ||
      (steps != nullptr && (!is_one_index(*steps) || steps->elements[0] == 0)))
    return false;
  take_range(*inputs[0], inputs[1]->elements[0], inputs[2]->elements[0],
             steps != nullptr ? steps->elements[0] : 1, result);
  return true;
}

/// The parameters are the attributes `start` and `end`.
bool extents(const HostOp& op, Inputs inputs, HostInts& result) {
  take_range(*inputs[0], op.parameters[0], op.parameters[1], 1, result);
  return true;
}

bool size(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  set_layout(result, DType::i64, 0, 1);
  result.elements[0] = element_count(inputs[0]->values());
  return true;
}

/// Squeeze and Unsqueeze, between a scalar and a list of one.
template <uint32_t rank>
bool to_rank(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  const HostInts* axes = optional_input(inputs, 1);
  if (inputs[0]->rank == rank || inputs[0]->count != 1 || (axes != nullptr && !is_only_axis(*axes)))
    return false;
  result = *inputs[0];
  result.rank = rank;
  return true;
}

bool to_shape(const HostOp& /*op*/, Inputs inputs, HostInts& result) {
  const HostInts& shape = *inputs[1];
  result = *inputs[0];
  if (shape.dtype == DType::boolean || shape.count > 1 || result.count == 0) return false;
  result.rank = static_cast<uint32_t>(shape.count);
  if (shape.count == 0) return result.count == 1;
  return shape.elements[0] == -1 || shape.elements[0] == result.count;
}

/// Null if the attribute is absent, or of another kind.
template <class T>
const T* attribute(const NodeProto& node, std::string_view name) {
  return std::get_if<T>(Attributes(node).find(name));
}

// Each decoder gives false unless the fast path serves all of the node's attributes.

bool has_no_attribute(const NodeProto& node, HostOp& /*op*/) { return node.attributes.empty(); }

bool has_first_axis(const NodeProto& node, HostOp& /*op*/) {
  const auto* axis = attribute<int64_t>(node, "axis");
  return axis != nullptr && (*axis == 0 || *axis == -1);
}

bool has_first_axis_by_default(const NodeProto& node, HostOp& op) {
  return node.attributes.empty() || has_first_axis(node, op);
}

bool has_only_axis_listed(const NodeProto& node, HostOp& /*op*/) {
  const auto* axes = attribute<std::vector<int64_t>>(node, "axes");
  return axes != nullptr && axes->size() == 1 && ((*axes)[0] == 0 || (*axes)[0] == -1);
}

bool decode_squeeze(const NodeProto& node, HostOp& op) {
  return node.attributes.empty() || has_only_axis_listed(node, op);
}

bool decode_unsqueeze(const NodeProto& node, HostOp& op) {
  return node.inputs.size() == 2 || has_only_axis_listed(node, op);
}

bool decode_integer(const NodeProto& node, std::string_view name, int64_t& parameter) {
  const auto* given = attribute<int64_t>(node, name);
  if (given != nullptr) parameter = *given;
  return given != nullptr || !node.attributes.contains(name);
}

bool decode_modulus(const NodeProto& node, HostOp& op) {
  return decode_integer(node, "fmod", op.parameters[0]);
}

/// `allowzero` makes no difference, since the fast path declines an extent of 0.
bool decode_reshape(const NodeProto& node, HostOp& op) {
  return decode_integer(node, "allowzero", op.parameters[0]);
}

bool decode_cast(const NodeProto& node, HostOp& op) {
  const DType dtype = storage_dtype_of(Attributes(node).integer("to"));
  op.parameters[0] = raw(dtype);
  return HostInts::can_hold(dtype);
}

bool decode_shape(const NodeProto& node, HostOp& op) {
  op.reads_shape = true;
  op.parameters[1] = std::numeric_limits<int64_t>::max();
  return decode_integer(node, "start", op.parameters[0]) &&
         decode_integer(node, "end", op.parameters[1]);
}

struct Row {
  std::string_view type;
  decltype(HostOp::evaluate) evaluate;
  bool (*decode)(const NodeProto&, HostOp&) = has_no_attribute;
};

constexpr Row table[] = {
    {"Add", pairwise<Wrapping<std::plus<>>>},
    {"And", pairwise<std::logical_and<>, Takes::bools>},
    {"Cast", convert, decode_cast},
    {"Concat", join, has_first_axis},
    {"Div", dividing<std::divides<>>},
    {"Equal", pairwise<std::equal_to<>, Takes::either>},
    {"Gather", pick, has_first_axis_by_default},
    {"Greater", pairwise<std::greater<>>},
    {"GreaterOrEqual", pairwise<std::greater_equal<>>},
    {"Identity", identity},
    {"Less", pairwise<std::less<>>},
    {"LessOrEqual", pairwise<std::less_equal<>>},
    {"Max", pairwise<Larger>},
    {"Min", pairwise<Smaller>},
    {"Mod", modulus, decode_modulus},
    {"Mul", pairwise<Wrapping<std::multiplies<>>>},
    {"Neg", negate},
    {"Not", invert},
    {"Or", pairwise<std::logical_or<>, Takes::bools>},
    {"Reshape", to_shape, decode_reshape},
    {"Shape", extents, decode_shape},
    {"Size", size, decode_shape},
    {"Slice", sublist},
    {"Squeeze", to_rank<0>, decode_squeeze},
    {"Sub", pairwise<Wrapping<std::minus<>>>},
    {"Unsqueeze", to_rank<1>, decode_unsqueeze},
    {"Where", choose},
    {"Xor", pairwise<std::not_equal_to<>, Takes::bools>},
};
static_assert(std::ranges::is_sorted(table, {}, &Row::type));

/// A node may list absent inputs after its own. Only a few operations look for those.
bool has_stray_input(const NodeProto& node) {
  return node.type != "Slice" && node.type != "Squeeze" &&
         std::ranges::any_of(node.inputs, &std::string::empty);
}

}  // namespace host_ops
}  // namespace

HostOp find_host_op(const NodeProto& node) {
  using host_ops::table;
  const std::string_view type = node.type;
  const auto* row = std::ranges::lower_bound(table, type, {}, &host_ops::Row::type);
  if (!node.domain.empty() || row == std::end(table) || row->type != type ||
      node.inputs.size() > HostOp::most_inputs || host_ops::has_stray_input(node) ||
      (type == "Slice" && node.opset < 10))
    return {};
  HostOp op{row->evaluate};
  return row->decode(node, op) ? op : HostOp();
}

SliceRange slice_range(int64_t start, int64_t stop, int64_t step, int64_t extent) {
  if (extent == 0) return {0, 0};
  const int64_t last = step > 0 ? extent : extent - 1;
  start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, last);
  stop = std::clamp<int64_t>(stop < 0 ? stop + extent : stop, step > 0 ? 0 : -1, last);
  if (step > 0) return {start, stop > start ? (stop - start - 1) / step + 1 : 0};
  return {start, start > stop ? (stop - start + 1) / step + 1 : 0};
}

}  // namespace opdock::onnx
