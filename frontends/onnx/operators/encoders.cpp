// The operators of ai.onnx.ml that look categories up. See Note [Strings].
#include <fmt/core.h>

#include "operators/class_labels.hpp"
#include "operators/conversion.hpp"
#include "operators/key_search.hpp"
#include "reading/element_type.hpp"
#include "reading/string_table.hpp"
#include "reading/tensor_loader.hpp"

namespace opdock::onnx {
namespace {

void require_keys_like(const ValueType& input, bool has_string_keys) {
  if (input.has_strings == has_string_keys) return;
  reject(has_string_keys ? "its keys are strings, but its input has numbers"
                         : "its keys are numbers, but its input has strings");
}

Tensor codes_of(const NodeCall& call, std::string_view attribute) {
  return tensor(call.string_codes(attribute).to_vector(), call.host());
}

/// What a missing key gives, where the values are strings or else have this dtype.
Tensor default_value(const NodeCall& call, bool gives_strings, DType dtype) {
  if (call.has("default_tensor")) return call.tensor("default_tensor");
  if (gives_strings) {
    const Ints code = call.string_codes("default_string");
    return call.constant({code.empty() ? StringTable::unused : code[0]}, {});
  }
  if (is_float(dtype)) return call.scalar(call.real("default_float", -0.0F), dtype);
  return as_dtype(call.constant({call.integer("default_int64", -1)}, {}), dtype);
}

/// The node's input, with each key replaced by its value.
Tensor mapped(const NodeCall& call, const Tensor& keys, const Tensor& values, bool gives_strings) {
  const Tensor otherwise = default_value(call, gives_strings, values.dtype());
  if (keys.rank() != 1 || keys.shape() != values.shape()) {
    reject(fmt::format("its keys and values must be lists of one length, but are {} and {}",
                       to_string(keys.shape()), to_string(values.shape())));
  }
  if (otherwise.dtype() != values.dtype() || otherwise.element_count() != 1)
    reject(fmt::format("its default must be one {}, as its values are", name_of(values.dtype())));
  return take(concat({values, reshape(otherwise, {1})}), position_among(keys, call.input(0)));
}

/// CategoryMapper and the first LabelEncoder map either way, as their input asks.
bool gives_the_other(const Attributes& /*attributes*/, const ValueType& input) {
  return !input.has_strings;
}

Results map_either_way(const NodeCall& call, const Tensor& strings, const Tensor& integers) {
  if (call.node().reads_strings) return {mapped(call, strings, integers, false)};
  return {mapped(call, integers, strings, true)};
}

Results category_mapper(const NodeCall& call) {
  return map_either_way(call, codes_of(call, "cats_strings"),
                        tensor(call.integers("cats_int64s"), call.host()));
}

Results first_label_encoder(const NodeCall& call) {
  const Tensor strings = codes_of(call, "classes_strings");
  return map_either_way(call, strings, iota(strings.element_count(), DType::i64, call.host()));
}

/// The one attribute that has a LabelEncoder's "keys" or "values".
std::string attribute_with(const Attributes& attributes, std::string_view role) {
  std::vector<std::string> names;
  for (const char* form : {"strings", "int64s", "floats", "tensor"}) {
    if (std::string name = fmt::format("{}_{}", role, form); attributes.has(name))
      names.push_back(std::move(name));
  }
  if (names.size() != 1) reject(fmt::format("exactly one attribute must give its {}", role));
  return names[0];
}

/// Before the node's tensors are loaded.
bool holds_strings(const Attributes& attributes, const std::string& name) {
  const auto* stored = std::get_if<StoredTensor>(attributes.find(name));
  return stored != nullptr ? element_type_of(*stored) == string_element_type
                           : name.ends_with("_strings");
}

bool label_encoder_gives_strings(const Attributes& attributes, const ValueType& input) {
  require_keys_like(input, holds_strings(attributes, attribute_with(attributes, "keys")));
  const bool gives_strings = holds_strings(attributes, attribute_with(attributes, "values"));
  if (attributes.has("default_tensor") &&
      holds_strings(attributes, "default_tensor") != gives_strings)
    reject("its default must have the type of its values");
  return gives_strings;
}

Tensor encoder_list(const NodeCall& call, std::string_view role) {
  const std::string name = attribute_with(call, role);
  if (name.ends_with("_tensor")) return call.tensor(name);
  if (name.ends_with("_floats")) return tensor(call.reals(name), call.host());
  if (name.ends_with("_int64s")) return tensor(call.integers(name), call.host());
  return codes_of(call, name);
}

std::any prepare_label_encoder(const Attributes& attributes) {
  attribute_with(attributes, "keys");
  return holds_strings(attributes, attribute_with(attributes, "values"));
}

Results label_encoder(const NodeCall& call) {
  return {mapped(call, encoder_list(call, "keys"), encoder_list(call, "values"),
                 call.prepared<bool>())};
}

bool check_one_hot_input(const Attributes& attributes, const ValueType& input) {
  const bool has_strings = !attributes.string_codes("cats_strings").empty();
  if (has_strings != attributes.integers("cats_int64s").empty())
    reject("its categories must be given, either as strings or as integers");
  require_keys_like(input, has_strings);
  return false;
}

std::string_view one_hot_note(const Attributes& attributes) {
  return attributes.flag("zeros", true) ? "" : ", which fails on an unknown category";
}

Results one_hot_encoder(const NodeCall& call) {
  const Tensor categories = call.node().reads_strings
                                ? codes_of(call, "cats_strings")
                                : tensor(call.integers("cats_int64s"), call.host());
  const int64_t count = categories.element_count();
  std::vector<int64_t> shape = call.input(0).shape().to_vector();
  shape.push_back(1);
  const Tensor& x = call.input(0);
  Tensor columns = position_among(categories, as_dtype(x, DType::i64));
  // A missing value is no category, although its cast is 0.
  if (is_float(x.dtype())) columns = where(is_nan(x), count, columns);
  columns = reshape(columns, shape);
  // An unknown category has the column `count`. That is out of range, unless it is to give zeros.
  const Tensor marks = cast(less(columns, count), DType::f32);
  if (call.flag("zeros", true)) columns = minimum(columns, count - 1);
  shape.back() = count;
  return {scatter(expand(call.scalar(0, DType::f32), shape), columns, marks, -1)};
}

}  // namespace

Translations encoder_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {.type = "CategoryMapper",
       .since = 1,
       .translate = category_mapper,
       .inputs = {data},
       .attributes = "cats_int64s cats_strings default_int64 default_string",
       .domain = classical_domain,
       .gives_strings = gives_the_other},
      {.type = "LabelEncoder",
       .since = 1,
       .translate = first_label_encoder,
       .inputs = {data},
       .attributes = "classes_strings default_int64 default_string",
       .domain = classical_domain,
       .gives_strings = gives_the_other},
      {.type = "LabelEncoder",
       .since = 2,
       .translate = label_encoder,
       .inputs = {data},
       .attributes = "keys_floats keys_int64s keys_strings keys_tensor values_floats values_int64s "
                     "values_strings values_tensor default_float default_int64 default_string "
                     "default_tensor",
       .domain = classical_domain,
       .prepare = prepare_label_encoder,
       .gives_strings = label_encoder_gives_strings},
      {.type = "OneHotEncoder",
       .since = 1,
       .translate = one_hot_encoder,
       .inputs = {data},
       .attributes = "cats_int64s cats_strings zeros",
       .domain = classical_domain,
       .gives_strings = check_one_hot_input,
       .label_note = one_hot_note},
  };
  return table;
}

}  // namespace opdock::onnx
