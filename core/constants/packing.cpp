#include "constants/packing.hpp"

#include "constants/weight.hpp"
#include "tensor/transfer.hpp"

namespace opdock::core {
namespace {

Tensor bytes_of(const ConstantPart& part) {
  return {Layout(DType::u8, {static_cast<int64_t>(part.bytes)}), part.storage, part.offset};
}

/// `function` is the kernel's `pack` or its `unpack`.
void convert(const Packing& packing, decltype(od_kernel::pack) function, const Tensor& source,
             const Tensor& target, uint32_t threads) {
  Device& device = target.device();
  device.check_usable();
  const StreamRef stream = device.current_stream();
  source.storage()->use(stream, Access::read);
  target.storage()->use(stream, Access::write);
  const od_value arg = od_box_operand(&source.operand());
  const od_operand* output = &target.operand();
  const od_invocation call{.struct_size = sizeof(od_invocation),
                           .arg_count = 1,
                           .args = &arg,
                           .output_count = 1,
                           .threads = threads,
                           .outputs = &output,
                           .device = device.info().handle,
                           .stream = handle_of(stream)};
  check(function(packing.kernel->state, packing.request->format.c_str(), &call),
        fmt::format("{} on {}: packing", packing.kernel->kernel.operator_name, device.name()));
}

/// Empty unless the packed copy has every byte of the part, and the kernel can give them back.
Weight::Restore unpacking(const Packing& packing, const StorageRef& packed, uint32_t threads) {
  const od_kernel& kernel = packing.kernel->kernel;
  if (!packing.kernel->can_unpack || kernel.unpack == nullptr ||
      !packing.layout.unbroadcast().is_dense())
    return {};
  return [packing, packed, threads](const StorageRef& target, uint64_t offset) {
    const uint64_t bytes = packing.layout.span_bytes();
    const StorageRef plain = allocate_constant(packed->device(), bytes);
    convert(packing, packing.kernel->kernel.unpack, bytes_of({packed, 0, packing.request->bytes}),
            Tensor(packing.layout, plain, 0), threads);
    copy_into(bytes_of({plain, 0, bytes}), bytes_of({target, offset, bytes}));
  };
}

/// Whether the call only moves the elements of one dense input, widens its floats, or flips some
/// of its bits.
bool is_invertible(const Derivation& derivation) {
  if (derivation.op == nullptr || derivation.op->role == schema::Role::none) return false;
  const Layout& source = derivation.inputs[0].layout;
  const DType from = source.dtype();
  const DType to = derivation.layout.dtype();
  const bool widens = is_float(from) && is_float(to) && size_of(from) < size_of(to);
  const bool by_number = derivation.inputs.size() == 2 && !derivation.inputs[1].part.storage;
  const schema::Role role = derivation.op->role;
  return (role == schema::Role::copy || (role == schema::Role::cast && widens) ||
          (role == schema::Role::involution && by_number && from == to)) &&
         source.is_dense() && source.shape() == derivation.layout.shape();
}

/// Restores the input of such a call, given how to restore its result. It must not keep the
/// derivation, which holds the weight that will hold this.
Weight::Restore inverting(const Derivation& derivation, Weight::Restore result, uint32_t threads) {
  const od_value second = derivation.op->role == schema::Role::involution
                              ? derivation.inputs[1].number
                              : od_box_dtype(raw(derivation.inputs[0].layout.dtype()));
  return [op = derivation.op, second, dispatch = derivation.dispatch, from = derivation.layout,
          to = derivation.inputs[0].layout, result = std::move(result),
          threads](const StorageRef& target, uint64_t offset) {
    const TensorRef source =
        make_ref<Tensor>(from, allocate_constant(target->device(), from.span_bytes()), 0);
    result(source->storage(), 0);
    const TensorRef restored = make_ref<Tensor>(to, target, offset);
    const std::array args{od_box_tensor(source.get()), second};
    od_tensor* place = restored.get();
    dispatch({*op,
              nullptr,
              std::span(args).first(op->role == schema::Role::copy ? 1 : 2),
              {&place, 1},
              threads,
              OD_FALLBACK_ALLOW});
  };
}

}  // namespace

void pack(const Packing& packing, const ConstantPart& source, const StorageRef& packed,
          uint32_t threads) {
  convert(packing, packing.kernel->kernel.pack,
          Tensor(packing.layout, source.storage, source.offset),
          bytes_of({packed, 0, packing.request->bytes}), threads);
}

StorageRef offer_as_backup(const ConstantUse& use, const StorageRef& copy, uint32_t threads) {
  Weight::Restore restore;
  if (use.packing != nullptr) {
    restore = unpacking(*use.packing, copy, threads);
  } else {
    restore = [source = ConstantPart{copy, 0, use.part.bytes}](const StorageRef& target,
                                                               uint64_t offset) {
      copy_into(bytes_of(source), bytes_of({target, offset, source.bytes}));
    };
  }
  if (!restore) return nullptr;
  const ConstantPart* part = &use.part;
  while (const DerivedConstant* derived = as_derived(*part->storage)) {
    if (part->bytes != part->storage->bytes() || !is_invertible(derived->derivation))
      return nullptr;
    restore = inverting(derived->derivation, std::move(restore), threads);
    part = &derived->derivation.inputs[0].part;
  }
  Weight* weight = as_weight(*part->storage);
  return weight != nullptr ? weight->add_backup(part->offset, part->bytes, std::move(restore))
                           : nullptr;
}

}  // namespace opdock::core
