// Kernels in C++. A generated table binds a backend's functions through the adapters here.
//
// A direct kernel is `void name(const NameArgs&)`. A prepared one is
// `std::unique_ptr<Prepared> name(const NameArgs&, Preparation&)`.
#pragma once

#include <memory>
#include <opdock/sdk/invocation.hpp>
#include <span>
#include <string>
#include <string_view>

namespace opdock::sdk {

/// See od_preparation.
class Preparation {
 public:
  explicit Preparation(od_preparation* preparation) : raw_(preparation) {}

  bool outputs_are_free() const { return raw_->outputs_are_free != 0; }
  void request_workspace(uint64_t bytes) { raw_->workspace_bytes = bytes; }
  void request_strides(Operand operand, Ints strides) {
    if (strides.size() != operand.shape().size()) {
      throw Error(OD_INTERNAL,
                  "the strides " + to_string(strides) + " have not the operand's rank");
    }
    check(raw_->request_strides(raw_, operand.raw(), strides.data()));
  }
  void request_packing(Operand constant, const std::string& format, uint64_t bytes) {
    check(raw_->request_packing(raw_, constant.raw(), format.c_str(), bytes));
  }

  /// Promises that Prepared::unpack undoes each packing.
  void allow_unpacking() {
    if (OD_HAS_FIELD(od_preparation, raw_, can_unpack)) raw_->can_unpack = 1;
  }
  /// Promises that the output may be the first input. See od_preparation.updates_in_place.
  void allow_update_in_place() {
    if (OD_HAS_FIELD(od_preparation, raw_, updates_in_place)) raw_->updates_in_place = 1;
  }
  /// For memory that the state holds beyond what the plugin declares for every state.
  void add_prepared_bytes(uint64_t bytes) {
    if (OD_HAS_FIELD(od_preparation, raw_, prepared_bytes)) raw_->prepared_bytes += bytes;
  }

  /// What the compile cache has for this signature, until `prepare` returns. Empty if nothing.
  std::span<const std::byte> find_compiled() {
    const void* data = nullptr;
    uint64_t bytes = 0;
    if (OD_HAS_FIELD(od_preparation, raw_, find_compiled))
      check(raw_->find_compiled(raw_, &data, &bytes));
    return {static_cast<const std::byte*>(data), static_cast<size_t>(bytes)};
  }
  void store_compiled(std::span<const std::byte> bytes) {
    if (OD_HAS_FIELD(od_preparation, raw_, store_compiled))
      check(raw_->store_compiled(raw_, bytes.data(), bytes.size()));
  }

 private:
  od_preparation* raw_;
};

/// What `prepare` worked out for one signature. Threads share it, so it never changes.
class Prepared {
 public:
  Prepared() = default;
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  virtual ~Prepared() = default;

  virtual void run(const Invocation& call) const = 0;

  /// Packs `call.operand(0)` into `call.output()`.
  virtual void pack(std::string_view format, const Invocation& /*call*/) const {
    throw Error(OD_INTERNAL, "the kernel asked for '" + std::string(format) + "' but cannot pack");
  }
  /// Unpacks `call.operand(0)` into `call.output()`.
  virtual void unpack(std::string_view format, const Invocation& /*call*/) const {
    throw Error(OD_INTERNAL,
                "the kernel offered to unpack '" + std::string(format) + "' but cannot");
  }
};

namespace adapters {

template <class Args, void (*kernel)(const Args&)>
od_status* run_direct(const void* /*state*/, const od_invocation* call) noexcept {
  return guard([&] { kernel(Args(call)); });
}

template <class Args, std::unique_ptr<Prepared> (*kernel)(const Args&, Preparation&)>
od_status* prepare(const od_invocation* signature, od_preparation* answer) noexcept {
  return guard([&] {
    Preparation preparation(answer);
    answer->state = kernel(Args(signature), preparation).release();
  });
}

inline od_status* run_prepared(const void* state, const od_invocation* call) noexcept {
  return guard([&] { static_cast<const Prepared*>(state)->run(Invocation(call)); });
}

inline od_status* pack(const void* state, const char* format, const od_invocation* call) noexcept {
  return guard([&] { static_cast<const Prepared*>(state)->pack(format, Invocation(call)); });
}

inline od_status* unpack(const void* state, const char* format,
                         const od_invocation* call) noexcept {
  return guard([&] { static_cast<const Prepared*>(state)->unpack(format, Invocation(call)); });
}

inline void release(const void* state) noexcept { delete static_cast<const Prepared*>(state); }

}  // namespace adapters
}  // namespace opdock::sdk
