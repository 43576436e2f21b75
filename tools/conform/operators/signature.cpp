#include "conform/operators/signature.hpp"

#include <numeric>

#include "conform/operators/oracle.hpp"
#include "conform/worker/case.hpp"

namespace opdock::conform {
namespace {

Shape shape_of(const od_operand& operand) { return {operand.shape, operand.shape + operand.rank}; }

Shape strides_in(const od_operand& operand) {
  return {operand.strides, operand.strides + operand.rank};
}

bool walk_alike(Ints shape, Ints a, Ints b) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && a[axis] != b[axis]) return element_count(shape) == 0;
  }
  return true;
}

bool is_dense(Ints shape, Ints strides) {
  std::vector<size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), size_t{0});
  std::ranges::sort(axes, {}, [&](size_t axis) { return strides[axis]; });
  int64_t step = 1;
  for (const size_t axis : axes) {
    if (shape[axis] != 1 && strides[axis] != step) return element_count(shape) == 0;
    step *= shape[axis];
  }
  return true;
}

/// The kit's compile cache stays empty, so that each `prepare` does its work.
od_status* find_nothing(od_preparation* /*self*/, const void** data, uint64_t* bytes) {
  *data = nullptr;
  *bytes = 0;
  return nullptr;
}

od_status* store_nothing(od_preparation* /*self*/, const void* /*data*/, uint64_t /*bytes*/) {
  return nullptr;
}

}  // namespace

Signature::Signature(const Trial& of_trial, const od_kernel& kernel, Device reference)
    : trial(of_trial), inputs(trial.inputs), outputs_are_free(trial.target == Target::free) {
  inspect(trial, reference, [&](const od_invocation& call) {
    auto input = inputs.begin();
    for (const od_value& arg : std::span(call.args, call.arg_count)) {
      attributes.push_back(schema::unbox(arg));
      const bool is_list = arg.kind == OD_VALUE_OPERANDS;
      if (!is_list && arg.kind != OD_VALUE_OPERAND) continue;
      for (const od_operand* seen :
           is_list ? std::span(arg.as.operands, arg.count) : std::span(&arg.as.operand, 1)) {
        input->array.shape = shape_of(*seen);
        input++->array.strides = strides_in(*seen);
      }
    }
    for (const od_operand* seen : std::span(call.outputs, call.output_count)) {
      Output& output =
          outputs.emplace_back(Output{static_cast<DType>(seen->dtype), shape_of(*seen)});
      if (std::ranges::count(output.shape, OD_DYNAMIC) != 0) continue;
      const Shape preferred = strides_in(*seen);
      output.array =
          trial.blank_output(output.dtype, output.shape, outputs_are_free ? &preferred : nullptr);
    }
  });
  if (trial.op().rule == schema::Rule::elementwise)
    outputs[0].overwrites = trial.overwritten_input(outputs[0].dtype, outputs[0].shape);
  if ((kernel.flags & OD_KERNEL_STRIDED) != 0) return;
  // The inputs first, so that an output can still be one of them.
  for (size_t i = 0; i < operand_count(); ++i) {
    lay_out(i, row_major_strides(i < inputs.size() ? inputs[i].array.shape
                                                   : outputs[i - inputs.size()].shape));
  }
}

bool Signature::has_nothing_to_compute() const {
  return std::ranges::all_of(
      outputs, [](const Output& output) { return output.array && output.array->count() == 0; });
}

bool Signature::lay_out(size_t operand, const Shape& strides) {
  if (operand < inputs.size()) {
    Array& array = inputs[operand].array;
    if (walk_alike(array.shape, array.strides, strides)) return false;
    array = array.laid_out(strides);
    return true;
  }
  Output& output = outputs[operand - inputs.size()];
  if (!output.array) return false;
  const Array& now = output.overwrites ? inputs[*output.overwrites].array : *output.array;
  if (walk_alike(now.shape, now.strides, strides)) return false;
  output.array = trial.blank_output(output.dtype, output.shape, &strides);
  output.overwrites.reset();
  return true;
}

void Signature::take_values(const Signature& other) {
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i].array.set_elements(other.inputs[i].array.elements());
}

void Signature::fill_in(Invocation& call, const Site& site) const {
  const auto operand_for = [&](const Array& array) -> od_operand& {
    return call.make_operand(array.dtype, array.shape, array.strides, site.alignment_of(array));
  };
  for (size_t arg = 0; arg < attributes.size(); ++arg) {
    const schema::Argument& declared = trial.op().args[arg];
    std::vector<const od_operand*> tensors;
    for (const Trial::Input& input : inputs) {
      if (input.arg != arg) continue;
      od_operand& operand = operand_for(input.array);
      if (input.is_constant) operand.flags = OD_OPERAND_CONSTANT;
      tensors.push_back(&operand);
    }
    if (declared.is_tensor()) {
      call.add_tensors(declared.type, std::move(tensors));
    } else {
      call.add_attribute(attributes[arg]);
    }
  }
  for (const Output& output : outputs) {
    call.add_output(output.overwrites ? operand_for(inputs[*output.overwrites].array)
                    : output.array    ? operand_for(*output.array)
                                      : call.make_operand(output.dtype, output.shape,
                                                          row_major_strides(output.shape),
                                                          site.driver.info().alignment));
  }
}

template <auto method, class... Args>
od_status* Preparation::bind(od_preparation* base, Args... args) {
  auto& self = *static_cast<Preparation*>(base);
  od_status* status = catch_as_status(od_status_create, [&] { (self.*method)(args...); });
  if (status != nullptr) self.misuse_ = od_status_message(status);
  return status;
}

Preparation::Preparation(const od_kernel& of_kernel, Signature& signature, const Site& site)
    : od_preparation{sizeof(od_preparation),
                     static_cast<uint32_t>(signature.outputs_are_free),
                     of_kernel.data,
                     0,
                     bind<&Preparation::on_strides>,
                     bind<&Preparation::on_packing>,
                     site.driver.subject().table.prepared_bytes,
                     0,
                     0,
                     find_nothing,
                     store_nothing},
      kernel(of_kernel) {
  if (kernel.prepare != nullptr) ask(signature, site);
  for (const auto& [operand, strides] : wishes_) {
    if (!refusal.empty() || (signature.outputs_are_free && operand >= signature.inputs.size()))
      changed_layouts |= signature.lay_out(operand, strides);
  }
}

Preparation::~Preparation() {
  if (owns_state_ && kernel.release != nullptr) kernel.release(state);
}

void Preparation::ask(const Signature& signature, const Site& site) {
  Invocation call(site.driver.info().handle, signature.trial.threads);
  signature.fill_in(call, site);
  call_ = &call;
  const detail::Owned<od_status, od_status_free> status(kernel.prepare(&call, this));
  call_ = nullptr;
  require(misuse_.empty(), "prepare: {}", misuse_);
  owns_state_ = status == nullptr;
  if (owns_state_) {
    require(can_unpack == 0 || kernel.unpack != nullptr,
            "prepare set can_unpack, but the kernel's unpack is NULL");
    return;
  }
  refusal = od_status_message(status.get());
  if (od_status_code(status.get()) != OD_DECLINED)
    throw Error(od_status_code(status.get()), "prepare: " + refusal);
  require(!refusal.empty(), "prepare declined without a reason; users read it in explanations");
}

size_t Preparation::index_of(const od_operand* operand) const {
  for (size_t i = 0; call_ != nullptr && i < call_->operands.size(); ++i) {
    if (&call_->operands[i] == operand) return i;
  }
  fail("it named an operand that is not of this call");
}

void Preparation::on_strides(const od_operand* operand, const int64_t* strides) {
  const size_t index = index_of(operand);
  const Shape shape = shape_of(*operand);
  const Shape wanted =
      strides != nullptr ? Shape(strides, strides + shape.size()) : row_major_strides(shape);
  require(is_dense(shape, wanted), "it asked for the strides {}, which are not dense for {}",
          to_string(wanted), to_string(shape));
  wishes_[index] = wanted;
  // As in the core, a granted wish shows in the operand at once.
  if (outputs_are_free != 0 && index + call_->output_count >= call_->operands.size())
    std::ranges::copy(wanted, const_cast<int64_t*>(operand->strides));
}

void Preparation::on_packing(const od_operand* operand, const char* format, uint64_t bytes) {
  const size_t index = index_of(operand);
  require((operand->flags & OD_OPERAND_CONSTANT) != 0, "it asked to pack what is no constant");
  require(kernel.pack != nullptr, "it asked for packing, but its pack is NULL");
  require(format != nullptr, "it asked for packing, but named no format");
  std::erase_if(packings, [&](const Packing& earlier) { return earlier.input == index; });
  packings.push_back({index, format, bytes});
}

}  // namespace opdock::conform
