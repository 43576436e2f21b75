// The kernels of the first tier, and the way from there to the tiers in Python.
#include <ATen/native/Resize.h>
#include <torch/library.h>

#include <unordered_map>

#include "allocator.hpp"
#include "errors.hpp"
#include "lowerings.hpp"
#include "replay.hpp"

namespace opdock::pytorch {
namespace {

/// Python defines a twin of each operator that it is asked for, with the same schema. Calling that
/// lets PyTorch convert the arguments, so this library needs nothing of Python's own interface.
void call_twin(const c10::OperatorHandle& op, c10::Stack* stack) {
  thread_local std::unordered_map<c10::OperatorHandle, c10::OperatorHandle> twins;
  auto found = twins.find(op);
  if (found == twins.end()) {
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    c10::Stack names{op.operator_name().name, op.operator_name().overload_name};
    dispatcher.findSchemaOrThrow("opdock::define_twin", "")
        .callBoxedForDispatchKey(c10::DispatchKey::PrivateUse1, names);
    const std::string& name = names.back().toStringRef();
    found = twins.emplace(op, dispatcher.findSchemaOrThrow(name.c_str(), "")).first;
  }
  found->second.callBoxedForDispatchKey(c10::DispatchKey::PrivateUse1, *stack);
}

void call_python_tiers(const c10::OperatorHandle& op, c10::Stack* stack) {
  call_or_replay(op, stack, call_twin);
}

/// PyTorch's own kernel of a structured operator checks the call, and passes it to the `out=` form.
void call_structured(const c10::OperatorHandle& op, c10::Stack* stack) {
  call_or_replay(op, stack, [](const c10::OperatorHandle& same, c10::Stack* arguments) {
    same.callBoxedForDispatchKey(c10::DispatchKey::CompositeExplicitAutogradNonFunctional,
                                 *arguments);
  });
}

class TableKernel final : public c10::OperatorKernel {
 public:
  TableKernel(const TableRow& row, const c10::OperatorHandle& op, bool is_pointwise)
      : lowering_(row.lowering),
        op_(row.op),
        argument_count_(op.schema().arguments().size()),
        is_pointwise_(is_pointwise),
        form_(!op.schema().is_mutable()                 ? Form::functional
              : op.schema().arguments().back().is_out() ? Form::out
                                                        : Form::in_place) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, c10::Stack* stack) {
    at::Tensor result = with_torch_errors([&] {
      try {
        return lower(torch::jit::last(*stack, argument_count_));
      } catch (const Error& error) {
        // A later tier computes it, or words the error as PyTorch does.
        if (error.code() != OD_DECLINED && error.code() != OD_INVALID_ARGUMENT) throw;
        return at::Tensor();
      }
    });
    if (!result.defined()) return call_python_tiers(op, stack);
    torch::jit::drop(*stack, argument_count_);
    stack->emplace_back(std::move(result));
  }

 private:
  enum class Form : uint8_t { functional, in_place, out };

  at::Tensor lower(c10::ArrayRef<c10::IValue> arguments) const {
    if (form_ == Form::functional) {
      AtenCall aten(arguments, nullptr);
      return aten.new_tensor(lowering_(aten, op_),
                             is_pointwise_ ? Layouts::dense : Layouts::row_major);
    }
    const at::Tensor& target = (form_ == Form::out ? arguments.back() : arguments[0]).toTensor();
    note_write(target);
    AtenCall aten(arguments, &target);
    const Tensor result = lowering_(aten, op_);
    if (aten.has_written_target()) return target;

    const at::ScalarType type = scalar_type_for(result.dtype());
    decline_unless(
        is_pointwise_ ? c10::canCast(type, target.scalar_type()) : type == target.scalar_type(),
        "the result does not fit the target's dtype");
    const Tensor elements = converted(result, dtype_for(target.scalar_type()));
    if (form_ == Form::out) at::native::resize_output(target, sizes_of(result.shape()));
    decline_unless(result.shape() == ints(target.sizes()), "the result has another shape");
    store(target, elements);
    return target;
  }

  Lowering lowering_;
  Operator op_;
  size_t argument_count_;
  bool is_pointwise_;
  Form form_;
};

/// Of each row, the overloads that it names.
std::vector<std::string> table_overloads() {
  std::vector<std::string> all;
  for (const TableRow& row : lowering_table()) all.emplace_back(row.overloads);
  return all;
}

c10::OperatorHandle find_overload(const std::string& name, const std::string& overload) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), overload.c_str());
}

void register_kernel(const c10::OperatorHandle& op, torch::CppFunction kernel) {
  static auto& library = *new torch::Library(torch::Library::IMPL, "aten",
                                             c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  library.impl(c10::toString(op.operator_name()).c_str(), std::move(kernel));
}

template <BoxedKernel kernel>
void register_function(const std::string& name, const std::string& overload) {
  register_kernel(find_overload(name, overload),
                  torch::CppFunction::makeFromBoxedFunction<kernel>());
}

/// Makes a row the kernel of one overload. Python finds the forms of those that the row names.
void register_row(int64_t row, const std::string& name, const std::string& overload,
                  bool is_pointwise) {
  TORCH_CHECK(static_cast<size_t>(row) < lowering_table().size(), "the table has no row ", row);
  const c10::OperatorHandle op = find_overload(name, overload);
  register_kernel(op, torch::CppFunction::makeFromBoxedFunctor(
                          std::make_unique<TableKernel>(lowering_table()[row], op, is_pointwise)));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(opdock, library) {
  library.def("table_overloads", &table_overloads);
  library.def("register_row", &register_row);
  library.def("register_python_tiers", &register_function<call_python_tiers>);
  library.def("register_structured", &register_function<call_structured>);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<call_python_tiers>());
}

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
}

}  // namespace opdock::pytorch
