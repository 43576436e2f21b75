// od_model_check: translates nodes on placeholders, and prepares no plan.
#include <opdock/onnx.h>

#include <algorithm>
#include <opdock/cpp/factories.hpp>
#include <opdock/onnx_value.hpp>

#include "model.hpp"
#include "reading/folding_limit.hpp"

namespace opdock::onnx {
namespace {

/// One node whose inputs are all constants, or inputs of the model.
class Trial {
 public:
  Trial(const od_model& model, const Instruction& instruction)
      : model_(model), instruction_(instruction) {
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      const od_model_port* port = port_of(i);
      if (port == nullptr) continue;
      highest_rank_ = std::max(highest_rank_, port->rank);
      is_guess_ |= port->rank < 0 || instruction.must_know(i) ||
                   std::count(port->shape, port->shape + port->rank, OD_DYNAMIC) != 0;
    }
  }

  /// Throws what a run would. Where that takes a guess, any failure may be due to the guess. It
  /// counts only if it names a lack, or if the same guess passes in f32.
  void check() const {
    std::optional<Error> verdict;
    for (const int64_t extent : {1, 16}) {
      const std::optional<Error> error = failure(extent, 0);
      if (!error) return;
      if (!is_guess_ || error->code() == OD_CANCELLED) throw Error(*error);
      const od_model_port* first = port_of(0);
      if (error->code() == OD_UNSUPPORTED || (first != nullptr && !failure(extent, first->dtype)))
        verdict = error;
    }
    if (verdict) throw Error(*verdict);
  }

 private:
  /// Null for a constant, and for an input that is absent.
  const od_model_port* port_of(size_t input) const {
    const ValueId value = instruction_.inputs[input];
    return value < model_.inputs().count() ? &model_.inputs()[value] : nullptr;
  }

  /// With `free_extent` for each extent that is not declared, and f32 in place of `replaced`.
  std::optional<Error> failure(int64_t free_extent, od_dtype replaced) const {
    const Procedure& procedure = model_.procedure();
    Recorder recorder;
    std::vector<NodeValue> guesses(instruction_.inputs.size());
    std::vector<const NodeValue*> inputs(guesses.size(), &absent_value);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const od_model_port* port = port_of(i);
      if (port == nullptr) {
        if (instruction_.inputs[i] != no_value)
          inputs[i] = &procedure.constants[instruction_.inputs[i]];
        continue;
      }
      std::vector<int64_t> shape(highest_rank_, OD_DYNAMIC);
      if (port->rank >= 0) shape.assign(port->shape, port->shape + port->rank);
      std::ranges::replace(shape, OD_DYNAMIC, free_extent);
      const DType dtype = port->dtype == replaced ? DType::f32 : static_cast<DType>(port->dtype);
      guesses[i] = instruction_.must_know(i) ? ones(shape, dtype)
                                             : recorder.input(std::to_string(i), shape, dtype);
      guesses[i].read_if_small();
      inputs[i] = &guesses[i];
    }
    try {
      within_folding_limit(procedure.stored_bytes,
                           [&] { instruction_.translate(inputs, procedure.host); });
      return {};
    } catch (const Error& error) {
      return error;
    }
  }

  /// One element serves for all, since a file may declare any shape.
  Tensor ones(Ints shape, DType dtype) const {
    return full({}, 1, dtype, model_.procedure().host)
        .view(shape, std::vector<int64_t>(shape.size()));
  }

  const od_model& model_;
  const Instruction& instruction_;
  /// An input of unknown rank is given this one.
  int32_t highest_rank_ = 0;
  bool is_guess_ = false;
};

bool can_try(const od_model& model, const Instruction& instruction) {
  return !instruction.is_for_each_run() && instruction.kind != Instruction::Kind::on_containers &&
         std::ranges::all_of(instruction.inputs, [&](ValueId value) {
           if (value < model.inputs().count()) {
             const od_model_port& port = model.inputs()[value];
             return port.dtype != 0 && is_plain_tensor(port);
           }
           return value == no_value || static_cast<bool>(model.procedure().constants[value]);
         });
}

}  // namespace
}  // namespace opdock::onnx

od_status* od_model_check(const od_model* model) {
  using namespace opdock;
  return catch_as_status(od_status_create, [&] {
    if (model == nullptr) throw Error(OD_INVALID_ARGUMENT, "model must not be NULL");
    for (const onnx::Instruction& instruction : model->procedure().instructions) {
      if (onnx::can_try(*model, instruction)) onnx::Trial(*model, instruction).check();
    }
  });
}
