// From boxed arguments to a checked Call.
#include "calls/arguments.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/status.hpp"
#include "schema/suggest.hpp"
#include "tensor/number.hpp"

namespace opdock::core {
namespace {

using schema::Type;
using IntList = std::vector<int64_t>;

[[noreturn]] void refuse_kind(const schema::Argument& arg, const od_value& value) {
  constexpr std::array<std::string_view, 12> kinds{
      "nothing",           "a bool",           "an int",
      "a float",           "a dtype",          "a string",
      "a list of ints",    "a list of floats", "a tensor",
      "a list of tensors", "an operand",       "a list of operands"};
  refuse("'{}' is of type {}, but {} was given", arg.name, name_of(arg.type),
         value.kind < kinds.size() ? kinds[value.kind] : "a value of unknown kind");
}

int64_t read_choice(const schema::Argument& arg, const od_value& value) {
  if (value.kind == OD_VALUE_STRING) {
    const std::string_view name = &required(value.as.string, arg.name);
    const auto found = std::ranges::find(arg.choices, name);
    if (found == arg.choices.end()) {
      refuse("'{}' has no choice '{}'{}", arg.name, name,
             schema::suggestion_and_list(name, arg.choices));
    }
    return found - arg.choices.begin();
  }
  if (value.kind != OD_VALUE_INT) refuse_kind(arg, value);
  if (value.as.integer < 0 || value.as.integer >= std::ssize(arg.choices)) {
    refuse("'{}' has no choice number {}; it has {}", arg.name, value.as.integer,
           fmt::join(arg.choices, ", "));
  }
  return value.as.integer;
}

/// One number counts as a list of one.
template <class T>
std::vector<T> read_list(const schema::Argument& arg, const od_value& value) {
  if (value.kind == OD_VALUE_INT) return {static_cast<T>(value.as.integer)};
  if (value.kind == OD_VALUE_INTS) {
    const auto items = listed(value.as.ints, value.count, arg.name);
    return std::vector<T>(items.begin(), items.end());
  }
  if constexpr (std::is_same_v<T, double>) {
    if (value.kind == OD_VALUE_FLOAT) return {value.as.real};
    if (value.kind == OD_VALUE_FLOATS) {
      const auto items = listed(value.as.floats, value.count, arg.name);
      return {items.begin(), items.end()};
    }
  }
  refuse_kind(arg, value);
}

/// The tensors or operands in a value; empty if it is not of the kind that `arg` wants.
template <class Item>
std::optional<std::span<Item* const>> items_in(const od_value& value, const schema::Argument& arg) {
  const bool wants_list = arg.type == Type::tensors;
  if constexpr (std::is_same_v<Item, od_tensor>) {
    if (value.kind != (wants_list ? OD_VALUE_TENSORS : OD_VALUE_TENSOR)) return std::nullopt;
    return wants_list ? listed(value.as.tensors, value.count, arg.name)
                      : std::span(&value.as.tensor, 1);
  } else {
    if (value.kind != (wants_list ? OD_VALUE_OPERANDS : OD_VALUE_OPERAND)) return std::nullopt;
    return wants_list ? listed(value.as.operands, value.count, arg.name)
                      : std::span(&value.as.operand, 1);
  }
}

template <class Item, class Resolved>
void add_inputs(Call& call, uint32_t index, const od_value& value,
                const std::function<Value(const Resolved&)>& resolve) {
  const schema::Argument& arg = call.op->args[index];
  if (arg.type == Type::tensor && is_number(value))
    return call.inputs.push_back({index, {}, value});
  const auto items = items_in<Item>(value, arg);
  if (!items) refuse_kind(arg, value);
  if (items->empty()) refuse("'{}' is empty; pass at least one tensor", arg.name);
  call.inputs.reserve(call.inputs.size() + items->size());
  for (Item* item : *items) {
    if (item == nullptr) refuse("'{}' holds NULL instead of a tensor", arg.name);
    call.inputs.push_back({index, resolve(*static_cast<const Resolved*>(item))});
  }
}

void count_axes_from_zero(Call& call) {
  for (size_t i = 0; i < call.attributes.size(); ++i) {
    const schema::Argument& arg = call.op->args[i];
    if (arg.type != Type::axis && arg.type != Type::axes) continue;
    const Ints shape = call.inputs[0].value.layout.shape();
    const auto rank = std::ssize(shape);
    const auto normalise = [&](int64_t& axis) {
      if (rank == 0)
        refuse("there is no axis {} in a tensor of rank 0; reshape it to [1] first", axis);
      if (axis < -rank || axis >= rank) {
        refuse("there is no axis {} in the shape {}; '{}' goes from {} to {}", axis,
               to_string(shape), arg.name, -rank, rank - 1);
      }
      if (axis < 0) axis += rank;
    };
    if (arg.type == Type::axis) {
      normalise(std::get<int64_t>(call.attributes[i]));
      continue;
    }
    auto& axes = std::get<IntList>(call.attributes[i]);
    if (axes.empty()) {
      axes.resize(shape.size());
      std::iota(axes.begin(), axes.end(), 0);
    }
    std::ranges::for_each(axes, normalise);
    std::ranges::sort(axes);
    const auto repeat = std::ranges::adjacent_find(axes);
    if (repeat != axes.end()) refuse("'{}' names axis {} twice", arg.name, *repeat);
  }
}

std::string argument_names(const Operator& op) {
  std::string names;
  for (const schema::Argument& arg : op.args) names += (names.empty() ? "" : ", ") + arg.name;
  return names;
}

template <class Item, class Resolve>
Call bind_items(const Operator& op, std::span<const od_value> args, const Resolve& resolve) {
  return in_context(op.name, [&] {
    if (args.size() > op.args.size()) {
      refuse("it takes at most {} arguments ({}), but {} were given", op.args.size(),
             argument_names(op), args.size());
    }
    Call call;
    call.op = &op;
    call.attributes.reserve(op.args.size());
    for (uint32_t i = 0; i < op.args.size(); ++i) {
      const schema::Argument& arg = op.args[i];
      if (i >= args.size() || args[i].kind == OD_VALUE_NONE) {
        if (arg.is_required())
          refuse("'{}' is missing; the arguments are {}", arg.name, argument_names(op));
        call.attributes.push_back(arg.default_value);
      } else if (arg.is_tensor()) {
        add_inputs<Item>(call, i, args[i], resolve);
        call.attributes.emplace_back();
      } else {
        call.attributes.push_back(read_attribute(arg, args[i]));
      }
    }
    call.type = promote(call);
    keep_numbers_exact(call);
    for (Call::Input& input : call.inputs) {
      if (input.number) input.value.layout = Layout(call.input_dtype(input), {});
    }
    count_axes_from_zero(call);
    return call;
  });
}

}  // namespace

schema::Attribute read_attribute(const schema::Argument& arg, const od_value& value) {
  const auto expect = [&](bool holds) {
    if (!holds) refuse_kind(arg, value);
  };
  switch (arg.type) {
    case Type::boolean:
      expect(value.kind == OD_VALUE_BOOL ||
             (value.kind == OD_VALUE_INT && (value.as.integer | 1) == 1));
      return value.as.integer != 0;
    case Type::integer:
    case Type::axis: expect(value.kind == OD_VALUE_INT); return value.as.integer;
    case Type::real:
      expect(value.kind == OD_VALUE_FLOAT || value.kind == OD_VALUE_INT);
      return value.kind == OD_VALUE_INT ? static_cast<double>(value.as.integer) : value.as.real;
    case Type::dtype: expect(value.kind == OD_VALUE_DTYPE); return checked_dtype(value.as.dtype);
    case Type::string:
      expect(value.kind == OD_VALUE_STRING);
      return std::string(&required(value.as.string, arg.name));
    case Type::ints:
    case Type::axes: return read_list<int64_t>(arg, value);
    case Type::floats: return read_list<double>(arg, value);
    case Type::choice: return read_choice(arg, value);
    case Type::tensor:
    case Type::tensors: break;
  }
  refuse_kind(arg, value);
}

Call bind_call(const Operator& op, std::span<const od_value> args,
               const std::function<Value(const Tensor&)>& resolve) {
  return bind_items<od_tensor>(op, args, resolve);
}

Call bind_call(const Operator& op, std::span<const od_value> args,
               const std::function<Value(const od_operand&)>& resolve) {
  return bind_items<const od_operand>(op, args, resolve);
}

}  // namespace opdock::core
