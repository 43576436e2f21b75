// See c/call.h.
#pragma once

#include <opdock/c/call.h>

#include <array>
#include <opdock/box.hpp>
#include <opdock/cpp/tensor.hpp>
#include <string>
#include <variant>
#include <vector>

namespace opdock {

/// A tensor parameter of a typed call: a tensor, a number or nothing. It borrows the tensor.
class Input {
 public:
  Input() = default;
  Input(const Tensor& tensor) : value_(od_box_tensor(tensor.raw())) {}
  Input(Number auto number) : value_(box(number)) {}

  od_value boxed() const { return value_; }

 private:
  od_value value_ = od_box_none();
};

/// A parameter that is a list of tensors. It borrows them.
class Inputs {
 public:
  Inputs(std::initializer_list<Tensor> tensors) : raw_(detail::handles_of(tensors)) {}
  Inputs(const std::vector<Tensor>& tensors) : raw_(detail::handles_of(tensors)) {}

  od_value boxed() const { return od_box_tensors(raw_.data(), static_cast<uint32_t>(raw_.size())); }

 private:
  std::vector<od_tensor*> raw_;
};

/// Any argument of a call by name. It owns what it holds; a default-made one means "the default".
class Value {
 public:
  Value() = default;
  Value(Number auto number) : held_(box(number)) {}
  Value(DType dtype) : held_(box(dtype)) {}
  Value(const char* text) : held_(std::string(text)) {}
  Value(std::string text) : held_(std::move(text)) {}
  Value(Ints values) : held_(values.to_vector()) {}
  Value(std::vector<int64_t> values) : held_(std::move(values)) {}
  Value(std::vector<double> values) : held_(std::move(values)) {}
  Value(Tensor tensor) : held_(std::move(tensor)) {}
  Value(const std::vector<Tensor>& tensors) : held_(Tensors{tensors, tensors}) {}

  /// Borrows from this value.
  od_value boxed() const {
    if (const auto* text = std::get_if<std::string>(&held_)) return box(text->c_str());
    if (const auto* ints = std::get_if<std::vector<int64_t>>(&held_)) return box(*ints);
    if (const auto* floats = std::get_if<std::vector<double>>(&held_)) return box(*floats);
    if (const auto* tensor = std::get_if<Tensor>(&held_)) return od_box_tensor(tensor->raw());
    if (const auto* list = std::get_if<Tensors>(&held_)) return list->handles.boxed();
    return std::get<od_value>(held_);
  }

 private:
  struct Tensors {
    std::vector<Tensor> owned;
    Inputs handles;
  };
  std::variant<od_value, std::string, std::vector<int64_t>, std::vector<double>, Tensor, Tensors>
      held_ = od_box_none();
};

class Explanation {
 public:
  explicit Explanation(od_explanation* explanation) : raw_(explanation) {}

  size_t size() const { return od_explanation_count(raw_.get()); }
  const od_decision& operator[](size_t index) const {
    if (index >= size()) throw Error(OD_INVALID_ARGUMENT, "no decision " + std::to_string(index));
    return *od_explanation_at(raw_.get(), static_cast<uint32_t>(index));
  }
  std::string text() const { return od_explanation_text(raw_.get()); }
  friend std::ostream& operator<<(std::ostream& stream, const Explanation& explanation) {
    return stream << explanation.text();
  }

 private:
  detail::Owned<od_explanation, od_explanation_destroy> raw_;
};

class Operator {
 public:
  explicit Operator(const std::string& name)
      : raw_(detail::result_of<const od_operator*>(od_operator_find, name.c_str())) {}
  explicit Operator(const od_operator* op) : raw_(op) {}

  const od_operator* raw() const { return raw_; }
  std::string name() const { return od_operator_name(raw_); }
  std::string schema() const { return od_operator_schema(raw_); }
  size_t output_count() const { return od_operator_output_count(raw_); }

  /// Tensors given in `results` are written to; the others are made.
  std::vector<Tensor> operator()(const std::vector<Value>& args, std::vector<Tensor> results = {},
                                 Device device = {}) const {
    const std::vector<od_value> boxed = box_all(args);
    if (results.empty()) results.resize(output_count());
    return detail::fill_results(std::move(results), [&](od_tensor** slots, uint32_t count) {
      return od_call(raw_, device.raw(), boxed.data(), static_cast<uint32_t>(boxed.size()), slots,
                     count);
    });
  }

  Explanation explain(const std::vector<Value>& args, const std::vector<Tensor>& results = {},
                      Device device = {}) const {
    const std::vector<od_value> boxed = box_all(args);
    const std::vector<od_tensor*> given = detail::handles_of(results);
    return Explanation(detail::result_of<od_explanation*>(
        od_call_explain, raw_, device.raw(), boxed.data(), static_cast<uint32_t>(boxed.size()),
        given.data(), static_cast<uint32_t>(given.size())));
  }

  /// The path of the typed wrappers, which allocates nothing on this side.
  template <size_t count>
  std::array<Tensor, count> run(List<od_value> args, Device device = {}) const {
    std::array<od_tensor*, count> slots{};
    run_into(slots, args, device);
    std::array<Tensor, count> results;
    for (size_t i = 0; i < count; ++i) results[i] = Tensor::adopt(slots[i]);
    return results;
  }
  template <size_t count>
  void write(std::array<od_tensor*, count> targets, List<od_value> args) const {
    for (const od_tensor* target : targets) {
      if (target == nullptr)
        throw Error(OD_INVALID_ARGUMENT, name() + ": an output was never given a value");
    }
    run_into(targets, args, {});
  }

 private:
  void run_into(std::span<od_tensor*> slots, List<od_value> args, Device device) const {
    check(od_call(raw_, device.raw(), args.data(), args.count(), slots.data(),
                  static_cast<uint32_t>(slots.size())));
  }

  static std::vector<od_value> box_all(const std::vector<Value>& args) {
    std::vector<od_value> boxed;
    boxed.reserve(args.size());
    for (const Value& arg : args) boxed.push_back(arg.boxed());
    return boxed;
  }

  const od_operator* raw_;
};

inline std::vector<Operator> operators() {
  const std::vector<const od_operator*> all = detail::list_all(od_operator_list);
  return std::vector<Operator>(all.begin(), all.end());
}

/// Calls an operator with one output by name. `Operator` serves the others.
inline Tensor call(const std::string& name, const std::vector<Value>& args, Device device = {}) {
  return Operator(name)(args, {Tensor()}, device)[0];
}

inline Explanation explain(const std::string& name, const std::vector<Value>& args,
                           Device device = {}) {
  return Operator(name).explain(args, {}, device);
}

}  // namespace opdock
