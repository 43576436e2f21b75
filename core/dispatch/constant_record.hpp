// What plans know of a constant's storage, and the copies that they have filed with it.
//
// Note [Copies of constants]
// A copy is filed under the name of the bytes that it was made of, with the largest storage among
// their sources. Names hold the storages' serial numbers, so two weights that merely look alike
// never share a copy. A copy lives while a program uses it. Only a mapped file is known never to
// change behind the runtime's back, so only its copies are also kept for later plans, until the
// storage goes. That is bounded, since each new shape may slice a weight anew.
#pragma once

#include <string>

#include "tensor/layout.hpp"
#include "tensor/storage.hpp"

namespace opdock::core {

struct Derivation;

/// Bytes of a storage, which may be derived.
struct ConstantPart {
  StorageRef storage;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

/// Equal texts stand for equal bytes.
struct ConstantName {
  std::string text;
  /// Where its copies are filed.
  StorageRef home;
  /// Whether all the storages that it names are mapped files.
  bool is_lasting = true;

  void add(uint64_t word) { text.append(reinterpret_cast<const char*>(&word), sizeof(word)); }
  void add_bytes(const void* bytes, size_t count);
  void add(const Layout& layout);
  void add(const ConstantPart& part);
  void offer_home(const StorageRef& storage) {
    if (!home || storage->bytes() > home->bytes()) home = storage;
  }
};

/// Both are for a storage that no other thread knows yet.
void mark_as_mapped(Storage& storage);
void mark_as_derived(Storage& storage, std::shared_ptr<const Derivation> derivation);

bool is_mapped(const Storage& storage);
/// Null for a storage that has memory.
const Derivation* derivation_of(const Storage& storage);

/// Null if there is none.
StorageRef find_copy(const ConstantName& name);
/// Gives the copy to use: another thread's, if that came first.
StorageRef file_copy(const ConstantName& name, StorageRef copy);

}  // namespace opdock::core
