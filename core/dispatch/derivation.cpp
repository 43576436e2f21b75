#include "dispatch/derivation.hpp"

#include "dispatch/eager.hpp"
#include "system/pages.hpp"
#include "tensor/transfer.hpp"

namespace opdock::core {
namespace {

/// Bounds the depth of a derivation, and the work of one that uses its parts many times over.
constexpr size_t longest_name = size_t{256} * 1024;
/// Scalars and factors for each channel are often made anew for each plan, so up to this size a
/// source is named by its values.
constexpr uint64_t named_by_value = uint64_t{32} * 1024;
constexpr uint64_t least_exact_bytes = uint64_t{64} * 1024;

const std::byte* start_of(const ConstantPart& part) {
  return static_cast<const std::byte*>(part.storage->memory()) + part.offset;
}

void add_value(ConstantName& name, const od_value& value) {
  name.add(value.kind);
  switch (value.kind) {
    case OD_VALUE_BOOL:
    case OD_VALUE_INT: return name.add(static_cast<uint64_t>(value.as.integer));
    case OD_VALUE_FLOAT: return name.add_bytes(&value.as.real, sizeof(double));
    case OD_VALUE_DTYPE: return name.add(value.as.dtype);
    case OD_VALUE_STRING: return name.add_bytes(value.as.string, std::strlen(value.as.string));
    case OD_VALUE_INTS: return name.add_bytes(value.as.ints, value.count * sizeof(int64_t));
    case OD_VALUE_FLOATS: return name.add_bytes(value.as.floats, value.count * sizeof(double));
    default: return;
  }
}

void add_source(ConstantName& name, const Derivation::Input& input) {
  name.add(input.arg);
  add_value(name, input.number);
  const ConstantPart& part = input.part;
  if (!part.storage) return;
  name.add(input.layout);
  const bool by_value = part.bytes <= named_by_value && part.storage->device().is_host() &&
                        !is_mapped(*part.storage) && derivation_of(*part.storage) == nullptr;
  name.add(static_cast<uint64_t>(by_value));
  if (by_value) {
    name.add_bytes(start_of(part), part.bytes);
    name.offer_home(part.storage);
  } else {
    name.add(part);
  }
}

struct ExactBlock {
  ExactBlock(Device& owner, uint64_t size)
      : device(owner), bytes(size), memory(owner.allocator().allocate_exact(size)) {}
  ExactBlock(const ExactBlock&) = delete;
  ExactBlock& operator=(const ExactBlock&) = delete;
  ~ExactBlock() { device.allocator().free_exact(memory, bytes); }

  Device& device;
  uint64_t bytes;
  od_memory memory;
};

}  // namespace

StorageRef derive(Derivation derivation, Device& device) {
  ConstantName& name = derivation.name;
  name.add_bytes(&derivation.op, sizeof(void*));
  name.add(derivation.layout);
  for (const schema::Attribute& attribute : derivation.attributes)
    add_value(name, schema::box(attribute));
  for (const Derivation::Input& input : derivation.inputs) add_source(name, input);
  if (name.text.size() > longest_name) return nullptr;
  auto storage = std::make_shared<Storage>(device, nullptr, derivation.layout.reach(), true);
  mark_as_derived(*storage, std::make_shared<const Derivation>(std::move(derivation)));
  return storage;
}

StorageRef allocate_constant(Device& device, uint64_t bytes) {
  if (bytes < least_exact_bytes)
    return std::make_shared<Storage>(device, bytes, device.current_stream());
  auto block = std::make_unique<ExactBlock>(device, bytes);
  auto storage = std::make_shared<Storage>(device, block->memory, bytes, false);
  storage->set_deleter([](void* context) { delete static_cast<ExactBlock*>(context); },
                       block.release());
  return storage;
}

StorageRef ConstantMaker::temporary(Device& device, uint64_t bytes) {
  const auto is_idle = [](const StorageRef& block) { return block.use_count() == 1; };
  for (const StorageRef& block : temporaries_) {
    if (is_idle(block) && &block->device() == &device && block->bytes() >= bytes &&
        block->bytes() / 4 <= bytes)
      return block;
  }
  if (bytes < least_exact_bytes) return allocate_constant(device, bytes);
  std::erase_if(temporaries_, is_idle);
  return temporaries_.emplace_back(allocate_constant(device, bytes));
}

ConstantPart ConstantMaker::fetch(const ConstantPart& part, Device& device) {
  if (&part.storage->device() == &device && derivation_of(*part.storage) == nullptr) return part;
  ConstantPart copy{temporary(device, part.bytes), 0, part.bytes};
  write(part, copy.storage);
  return copy;
}

void ConstantMaker::put_away(const ConstantPart& part) {
  if (!is_mapped(*part.storage)) return;
  drop_pages(start_of(part), part.bytes);
  mapped_parts_.push_back(part);
}

void ConstantMaker::put_all_away_again() const {
  for (const ConstantPart& part : mapped_parts_) drop_pages(start_of(part), part.bytes);
}

void ConstantMaker::write(const ConstantPart& part, const StorageRef& target) {
  Storage& source = *part.storage;
  const Derivation* derivation = derivation_of(source);
  if (derivation == nullptr) {
    const Layout bytes(DType::u8, {static_cast<int64_t>(part.bytes)});
    copy_into(Tensor(bytes, part.storage, part.offset), Tensor(bytes, target, 0));
    put_away(part);
  } else if (derivation->op == nullptr) {
    const ConstantPart& whole = derivation->inputs[0].part;
    write({whole.storage, whole.offset + part.offset, part.bytes}, target);
  } else if (part.bytes == source.bytes() && &target->device() == &source.device()) {
    compute(*derivation, target);
  } else {
    const ConstantPart whole = fetch({part.storage, 0, source.bytes()}, source.device());
    write({whole.storage, part.offset, part.bytes}, target);
  }
}

void ConstantMaker::compute(const Derivation& derivation, const StorageRef& target) {
  Device& device = target->device();
  std::vector<od_value> args;
  args.reserve(derivation.attributes.size());
  for (const schema::Attribute& attribute : derivation.attributes)
    args.push_back(schema::box(attribute));

  std::vector<TensorRef> tensors;
  std::vector<od_tensor*> handles;  // Lists point into it, so it must not move.
  tensors.reserve(derivation.inputs.size());
  handles.reserve(derivation.inputs.size());
  for (const Derivation::Input& input : derivation.inputs) {
    od_value& arg = args[input.arg];
    if (!input.part.storage) {
      arg = input.number;
      continue;
    }
    const ConstantPart part = fetch(input.part, device);
    tensors.push_back(make_ref<Tensor>(input.layout, part.storage, part.offset));
    handles.push_back(tensors.back().get());
    if (derivation.op->args[input.arg].type == schema::Type::tensor) {
      arg = od_box_tensor(handles.back());
    } else if (arg.kind == OD_VALUE_TENSORS) {
      ++arg.count;
    } else {
      arg = od_box_tensors(&handles.back(), 1);
    }
  }
  const TensorRef result = make_ref<Tensor>(derivation.layout, target, 0);
  od_tensor* place = result.get();
  dispatch({*derivation.op, &device, args, {&place, 1}, threads_, OD_FALLBACK_ALLOW});
  for (const TensorRef& tensor : tensors)
    put_away({tensor->storage(), tensor->offset(), tensor->layout().reach()});
}

}  // namespace opdock::core
