// Operators that take a value of any kind. An optional that has an element is held as that element,
// so most of them give their input as it is.
#include "operators/table.hpp"

namespace opdock::onnx {
namespace {

bool has_element(const NodeValue& value) { return value && !value.is_empty_optional(); }

Results same_tensor(const NodeCall& call) { return {call.input(0)}; }

NodeValue element_or_empty(const NodeCall& call) {
  return call.value(0) ? call.value(0) : NodeValue(EmptyOptional());
}

NodeValue optional_get_element(const NodeCall& call) {
  if (!has_element(call.value(0))) reject("the optional is empty");
  return call.value(0);
}

NodeValue optional_has_element(const NodeCall& call) {
  return NodeValue(
      HostInts{.dtype = DType::boolean, .elements = {has_element(call.value(0)) ? 1 : 0}});
}

}  // namespace

Translations optional_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {.type = "Identity",
       .since = 6,
       .translate = same_tensor,
       .inputs = {any_kind},
       .on_containers = element_or_empty,
       .forwards_input = true},
      {.type = "Optional",
       .since = 15,
       .inputs = {optional_any_kind},
       .attributes = "type",
       .on_containers = element_or_empty,
       .forwards_input = true},
      {.type = "OptionalGetElement",
       .since = 15,
       .inputs = {any_kind},
       .on_containers = optional_get_element,
       .forwards_input = true},
      {.type = "OptionalHasElement",
       .since = 15,
       .inputs = {optional_any_kind},
       .on_containers = optional_has_element},
  };
  return table;
}

}  // namespace opdock::onnx
