// A model's inputs and outputs as its file declares them, and the check of tensors against them.
#pragma once

#include <opdock/onnx.h>

#include <functional>
#include <opdock/onnx_value.hpp>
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
  /// `role` is "input" or "output". `has_default` says, by position, which may be left out.
  Ports(std::string_view role, const std::vector<Declaration>& declarations,
        const std::function<bool(size_t)>& has_default = {});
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
  /// For a bare plan, which cannot check the bytes of such tensors as `match` does.
  void refuse_sub_byte_inputs(const std::vector<Tensor>& tensors) const;
  /// As `match`, for values of any kind. Null where none is given.
  std::vector<const ModelValue*> match_values(std::span<const char* const> names,
                                              std::span<const ModelValue> values) const;
  /// Throws unless each port that has no default is a plain tensor.
  void require_plain() const;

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

  /// Of the port that `names[given]` names. `matched` has what was given before, by port.
  template <class Value>
  size_t position_of_input(std::span<const char* const> names, size_t given,
                           const std::vector<Value>& matched) const;
  template <class Value>
  void require_complete(const std::vector<Value>& matched) const;
  void check_tensor(const Port& port, const Tensor& tensor) const;
  void check_value(const Port& port, const ModelValue& value) const;
  [[noreturn]] void refuse_as_tensor(const Port& port) const;
  [[noreturn]] void refuse(const std::string& problem) const;

  std::string_view role_;
  std::vector<Port> ports_;
  std::vector<const od_model_port*> pointers_;
  std::unordered_map<std::string_view, size_t> indices_;
};

}  // namespace opdock::onnx
