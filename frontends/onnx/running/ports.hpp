// A model's inputs and outputs as its file declares them, and the check of tensors against them.
#pragma once

#include <opdock/onnx.h>

#include <functional>
#include <opdock/cpp/tensor.hpp>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "reading/graph.hpp"

namespace opdock::onnx {

/// The C structs point into it, so it stays where it was made.
class Ports {
 public:
  /// `role` is "input" or "output". `is_optional` says, by position, which may be left out.
  Ports(std::string_view role, const std::vector<Declaration>& declarations,
        const std::function<bool(size_t)>& is_optional = {});
  Ports(const Ports&) = delete;
  Ports& operator=(const Ports&) = delete;

  uint32_t count() const { return static_cast<uint32_t>(pointers_.size()); }
  const od_model_port* const* data() const { return pointers_.data(); }
  const od_model_port& operator[](size_t index) const { return *pointers_[index]; }
  /// Throws, listing the ports, if none has that name.
  size_t position_of_output(const char* name) const;

  /// The given tensors in the ports' order, absent where a default holds. Throws, listing the
  /// ports, unless they fit.
  std::vector<Tensor> match(std::span<const char* const> names,
                            std::span<od_tensor* const> tensors) const;
  /// The same, but any may be absent.
  std::vector<Tensor> match_some(std::span<const char* const> names,
                                 std::span<od_tensor* const> tensors) const;
  /// Throws if only `match` stands between one of these tensors and a wrong result, so that no
  /// bare plan may take it.
  void require_unchecked(const std::vector<Tensor>& tensors) const;

 private:
  struct Port {
    std::string name;
    std::string text;
    const NarrowType* narrow = nullptr;
    std::vector<int64_t> shape;
    std::vector<std::string> dimension_names;
    std::vector<const char*> dimension_pointers;
    od_model_port raw;
  };

  [[noreturn]] void refuse(const std::string& problem) const;

  std::vector<Port> ports_;
  std::vector<const od_model_port*> pointers_;
  std::unordered_map<std::string_view, size_t> indices_;
};

}  // namespace opdock::onnx
