#include "reading/supplied_weights.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "error_context.hpp"
#include "reading/element_type.hpp"
#include "reading/field_reader.hpp"

namespace opdock::onnx {
namespace {

[[noreturn]] void refuse_weight(const Tensor& weight, const std::string& wanted) {
  throw Error(OD_INVALID_ARGUMENT,
              fmt::format("is {}{}, but the model wants {}", name_of(weight.dtype()),
                          to_string(weight.shape()), wanted));
}

/// `shape` has OD_DYNAMIC for a free extent.
void check_layout(const Tensor& weight, DType dtype, Ints shape) {
  const auto fits = [](int64_t extent, int64_t wanted) {
    return wanted == OD_DYNAMIC || extent == wanted;
  };
  if (weight.dtype() != dtype || !std::ranges::equal(weight.shape(), shape, fits))
    refuse_weight(weight, fmt::format("{}{}", name_of(dtype), to_string(shape)));
}

StoredTensor in_place_of(const StoredTensor& stored, const Tensor& weight) {
  enum : uint32_t { dims = 1, data_type = 2 };
  std::vector<int64_t> shape;
  int64_t element_type = 0;
  for (FieldReader field(stored.message); field.next();) {
    if (field.number() == dims) field.append_integers(shape);
    if (field.number() == data_type) element_type = field.integer();
  }
  if (narrow_type_of(element_type) == nullptr) {
    check_layout(weight, dtype_of_element_type(element_type), shape);
    return {.message = {}, .supplied = &weight};
  }
  if (weight.dtype() != DType::u8 || weight.rank() != 1)
    refuse_weight(weight, "the bytes of its raw_data, as a list of u8");
  return {stored.message, &weight};
}

StoredTensor in_place_of(const Declaration& input, const Tensor& weight) {
  if (input.type.kind != ValueKind::tensor) refuse_weight(weight, "a value that is no tensor");
  if (const NarrowType* narrow = narrow_type_of(input.element_type)) {
    throw Error(OD_UNSUPPORTED,
                fmt::format("an input of {} can be supplied only if the file has an initializer "
                            "for it; pass it in each run",
                            narrow->name()));
  }
  std::vector<int64_t> shape = weight.shape().to_vector();
  if (input.shape) {
    shape.clear();
    for (const Dimension& dimension : *input.shape) shape.push_back(dimension.extent);
  }
  check_layout(weight,
               input.element_type != 0 ? dtype_of_element_type(input.element_type) : weight.dtype(),
               shape);
  return {.message = {}, .supplied = &weight};
}

}  // namespace

void supply_weights(GraphProto& graph, const SuppliedWeights& weights) {
  if (weights.empty()) return;
  const auto context = [](const std::string& name) {
    return fmt::format("the supplied weight '{}'", name);
  };
  for (auto& [name, stored] : graph.initializers) {
    const auto weight = weights.find(name);
    if (weight == weights.end()) continue;
    StoredTensor& place = stored;
    in_context(context(name), [&] { place = in_place_of(place, weight->second); });
  }
  for (Declaration& input : std::exchange(graph.inputs, {})) {
    const auto weight = weights.find(input.name);
    if (weight == weights.end() || graph.initializers.contains(input.name)) {
      graph.inputs.push_back(std::move(input));
    } else {
      graph.initializers[input.name] =
          in_context(context(input.name), [&] { return in_place_of(input, weight->second); });
    }
  }
  for (const auto& [name, weight] : weights) {
    if (graph.initializers.contains(name)) continue;
    throw Error(OD_INVALID_ARGUMENT,
                context(name) + ": the main graph has no initializer or input of that name");
  }
}

}  // namespace opdock::onnx
