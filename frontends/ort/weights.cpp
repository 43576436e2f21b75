#include "weights.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <opdock/cpp/factories.hpp>

#include "tensors.hpp"

namespace opdock::ort {

void Weights::find_shared(std::span<const OrtGraph* const> partitions) {
  std::set<std::string_view> seen;
  for (const OrtGraph* partition : partitions) {
    for (const Value value : Graph{partition}.initializers()) {
      if (!seen.insert(value.name()).second) shared_names_.emplace(value.name());
    }
    // The partitions of a nested graph come first, and cannot tell who else reads what they
    // capture.
    for (const Node node : Graph{partition}.nodes()) {
      for (const Value value : node.operands()) {
        if (value.is_from_outer_scope()) shared_names_.emplace(value.name());
      }
    }
  }
}

std::optional<FileRange> Weights::place(const std::string& name, Value value, Graph partition,
                                        NamedTensors& supplied) {
  const TensorView view(value.elements());
  // The frontend unpacks a type that has no dtype into a weight of its own.
  if (shared_names_.contains(value.name()) && dtype_of_element(view.element)) {
    supplied[name] = shared_weight(tensor_of(value.elements(), host_));
    return {};
  }
  // ONNX Runtime's mapping of the file would stay resident beside the copy.
  if (std::optional<FileRange> range = value.external_data()) {
    const std::filesystem::path file = partition.model_folder() / range->file;
    return FileRange{std::filesystem::canonical(file).relative_path(), range->offset,
                     view.bytes.size()};
  }
  // The frontend copies this, and may choose a smaller form for it.
  supplied[name] = tensor_of(value.elements(), host_);
  return {};
}

Tensor Weights::shared_weight(const Tensor& original) {
  const od_operand& layout = original.layout();
  const XXH128_hash_t hash = XXH3_128bits(
      static_cast<const std::byte*>(layout.memory) + layout.offset, original.byte_count());
  Tensor& known =
      shared_[{original.dtype(), original.shape().to_vector(), {hash.low64, hash.high64}}];
  if (!known) {
    known = weight(original.shape(), original.dtype(), host_,
                   [&](std::span<std::byte> target) { original.read(target); });
  }
  return known;
}

}  // namespace opdock::ort
