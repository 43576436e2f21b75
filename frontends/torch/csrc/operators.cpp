// opdock's own operators on PyTorch's tensors, for the lowerings that are written in Python.
#include <torch/library.h>

#include <list>
#include <opdock/cpp/settings.hpp>

#include "aten_call.hpp"
#include "devices.hpp"
#include "errors.hpp"
#include "generator.hpp"
#include "recording.hpp"

namespace opdock::pytorch {
namespace {

class OperatorKernel final : public c10::OperatorKernel {
 public:
  explicit OperatorKernel(const std::string& name) : op_(name) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, c10::Stack* stack) {
    const size_t count = op.schema().arguments().size();
    const c10::Stack given = torch::jit::pop(*stack, count);
    with_torch_errors([&] {
      AtenCall aten(given, nullptr);
      std::list<at::DimVector> lists;
      std::vector<Argument> arguments;
      for (const c10::IValue& each : given) arguments.push_back(argument_for(each, aten, lists));
      std::vector<Tensor> results(op_.output_count());
      run(op_, {}, List<Argument>(arguments), results);
      for (const Tensor& result : results)
        stack->emplace_back(aten.new_tensor(result, Layouts::row_major));
    });
  }

 private:
  /// `lists` keeps what the argument borrows.
  static Argument argument_for(const c10::IValue& given, AtenCall& aten,
                               std::list<at::DimVector>& lists) {
    if (given.isNone()) return {};
    if (given.isTensor()) return aten.value(given.toTensor());
    if (given.isBool()) return given.toBool();
    if (given.isInt()) return given.toInt();
    if (given.isDouble()) return given.toDouble();
    if (given.isString()) return given.toStringRef().c_str();
    return ints(lists.emplace_back(given.toDimVector()));
  }

  Operator op_;
};

/// Gives a kernel to opdock_operators::NAME, which Python has defined from the operator's schema.
void bind_operator(const std::string& name) {
  static auto& library = *new torch::Library(torch::Library::IMPL, "opdock_operators",
                                             c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  library.impl(name.c_str(),
               torch::CppFunction::makeFromBoxedFunctor(std::make_unique<OperatorKernel>(name)));
}

// These two have no tensor that could name their device.

at::Tensor iota(int64_t count, at::ScalarType type, c10::Device device) {
  const c10::DeviceIndex index = index_of(device);
  return with_torch_errors([&] {
    const Tensor values =
        run(operator_named<"iota">(), {count, dtype_for(type)}, {}, device_at(index));
    return tensor_of(values, index, Layouts::row_major);
  });
}

/// `name` is random_uniform or random_normal.
at::Tensor draw(const std::string& name, c10::IntArrayRef shape, at::ScalarType type,
                c10::Device device, const std::optional<at::Generator>& generator) {
  const c10::DeviceIndex index = index_of(device);
  TORCH_CHECK(!generator || !is_recording(), "a plan draws only from the default generator");
  return with_torch_errors([&] {
    const Tensor key = is_recording()
                           ? recorded_key()
                           : next_key(generator.value_or(default_generator(index)), index);
    return tensor_of(run(Operator(name), {key, ints(shape), dtype_for(type)}), index,
                     Layouts::row_major);
  });
}

/// Whether the device gives a new result of `conv` that layout.
bool convolves_channels_last(c10::Device device) {
  return with_torch_errors([&] {
    const Device ours = device_at(index_of(device));
    try {
      const SettingsScope on_device({.fallback = Fallback::error});
      const Tensor image = zeros({8, 8, 3, 3}, DType::f32, ours);
      const Tensor result = opdock::call("conv", {image, image, {}, {}, Ints{1, 1, 1, 1}});
      return result.strides()[1] == 1;
    } catch (const Error& error) {
      if (error.code() != OD_UNSUPPORTED) throw;
      return false;
    }
  });
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(opdock, library) {
  library.def("bind_operator", &bind_operator);
  library.def("convolves_channels_last", &convolves_channels_last);
  library.def("iota(int count, ScalarType dtype, Device device) -> Tensor", &iota);
  library.def(
      "draw(str name, int[] shape, ScalarType dtype, Device device, Generator? generator) -> "
      "Tensor",
      &draw);
}

}  // namespace opdock::pytorch
