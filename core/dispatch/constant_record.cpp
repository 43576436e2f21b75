#include "dispatch/constant_record.hpp"

#include <list>
#include <unordered_map>

#include "dispatch/derivation.hpp"

namespace opdock::core {

struct ConstantRecord {
  uint64_t serial = 0;
  bool is_mapped = false;
  std::shared_ptr<const Derivation> derivation;

  std::unordered_map<std::string, std::weak_ptr<Storage>> copies;
  /// The size of `copies` at which those that are gone are next swept out.
  size_t sweep_at = 8;
  /// The oldest first.
  std::list<StorageRef> kept;
  uint64_t kept_bytes = 0;
};

namespace {

/// So many copies of one storage are kept whatever their size, and more within twice its own.
constexpr size_t always_kept = 4;

/// The mutex guards every storage's `constant`, and the copies in it.
struct Records {
  ForkSafeMutex mutex;
  uint64_t count = 0;
};

ConstantRecord& record_of(Storage& storage) {
  Records& records = immortal<Records>();
  const std::lock_guard lock(records.mutex);
  if (!storage.constant) {
    storage.constant = std::make_shared<ConstantRecord>();
    storage.constant->serial = ++records.count;
  }
  return *storage.constant;
}

/// Mapped and derived storages are read-only, which spares all others the lock.
const ConstantRecord* marks_of(const Storage& storage) {
  if (!storage.is_read_only()) return nullptr;
  const std::lock_guard lock(immortal<Records>().mutex);
  return storage.constant.get();
}

}  // namespace

void ConstantName::add_bytes(const void* bytes, size_t count) {
  add(count);
  if (count != 0) text.append(static_cast<const char*>(bytes), count);
}

void ConstantName::add(const Layout& layout) {
  add(raw(layout.dtype()));
  for (const Ints list : {layout.shape(), layout.strides()})
    add_bytes(list.data(), list.size() * sizeof(int64_t));
}

void ConstantName::add(const ConstantPart& part) {
  const ConstantRecord& record = record_of(*part.storage);
  if (record.derivation) {
    const ConstantName& inner = record.derivation->name;
    add(0);
    add_bytes(inner.text.data(), inner.text.size());
    offer_home(inner.home);
    is_lasting &= inner.is_lasting;
  } else {
    add(record.serial);
    add(part.storage->version());
    offer_home(part.storage);
    is_lasting &= record.is_mapped;
  }
  add(part.offset);
  add(part.bytes);
}

void mark_as_mapped(Storage& storage) { record_of(storage).is_mapped = true; }

void mark_as_derived(Storage& storage, std::shared_ptr<const Derivation> derivation) {
  record_of(storage).derivation = std::move(derivation);
}

bool is_mapped(const Storage& storage) {
  const ConstantRecord* record = marks_of(storage);
  return record != nullptr && record->is_mapped;
}

const Derivation* derivation_of(const Storage& storage) {
  const ConstantRecord* record = marks_of(storage);
  return record != nullptr ? record->derivation.get() : nullptr;
}

StorageRef find_copy(const ConstantName& name) {
  const ConstantRecord& record = record_of(*name.home);
  const std::lock_guard lock(immortal<Records>().mutex);
  const auto found = record.copies.find(name.text);
  return found != record.copies.end() ? found->second.lock() : nullptr;
}

StorageRef file_copy(const ConstantName& name, StorageRef copy) {
  ConstantRecord& record = record_of(*name.home);
  std::list<StorageRef> dropped;  // Outlives the lock: freeing may wait for a device.
  const std::lock_guard lock(immortal<Records>().mutex);
  if (record.copies.size() >= record.sweep_at) {
    std::erase_if(record.copies, [](const auto& entry) { return entry.second.expired(); });
    record.sweep_at = 2 * record.copies.size() + 8;
  }
  std::weak_ptr<Storage>& place = record.copies[name.text];
  if (StorageRef earlier = place.lock()) return earlier;
  place = copy;
  if (!name.is_lasting) return copy;

  record.kept.push_back(copy);
  record.kept_bytes += copy->bytes();
  while (record.kept.size() > always_kept && record.kept_bytes > 2 * name.home->bytes()) {
    record.kept_bytes -= record.kept.front()->bytes();
    dropped.splice(dropped.end(), record.kept, record.kept.begin());
  }
  return copy;
}

}  // namespace opdock::core
