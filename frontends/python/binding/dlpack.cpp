// DLPack's capsules, versioned and not. A consumer renames one to take over what it holds.
#include <opdock/cpp/interop.hpp>

#include "objects.hpp"

namespace opdock::python {
namespace {

constexpr const char* versioned_name = "dltensor_versioned";
constexpr const char* unversioned_name = "dltensor";

/// Laid out as a DLManagedTensor, which has neither a version nor flags.
struct Unversioned {
  dlpack::View view;
  void* context;
  void (*deleter)(Unversioned* self);
};

void release_unversioned(Unversioned* managed) {
  if (managed->deleter != nullptr) managed->deleter(managed);
}

void destroy_unused_capsule(PyObject* capsule) {
  const nb::error_scope pending;
  if (PyCapsule_IsValid(capsule, versioned_name) != 0)
    dlpack::release(static_cast<dlpack::Managed*>(PyCapsule_GetPointer(capsule, versioned_name)));
  if (PyCapsule_IsValid(capsule, unversioned_name) != 0)
    release_unversioned(static_cast<Unversioned*>(PyCapsule_GetPointer(capsule, unversioned_name)));
}

template <class Owner>
nb::object capsule_of(Owner owner, const char* name) {
  PyObject* capsule = PyCapsule_New(owner.get(), name, destroy_unused_capsule);
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = owner.release();  // The capsule has it now.
  return nb::steal(capsule);
}

nb::object to_capsule(const Tensor& tensor, od_native_stream stream, bool versioned, bool copied) {
  dlpack::Owned managed = without_gil([&] { return to_dlpack(tensor, stream); });
  if (copied) managed->flags |= dlpack::copied;
  if (versioned) return capsule_of(std::move(managed), versioned_name);
  if ((managed->flags & dlpack::read_only) != 0) {
    throw nb::buffer_error(
        "the tensor is read-only, which DLPack before 1.0 cannot say; ask for 1.0 or for a copy");
  }
  detail::Owned<Unversioned, release_unversioned> old(
      new Unversioned{managed->view, nullptr, [](Unversioned* self) {
                        dlpack::release(static_cast<dlpack::Managed*>(self->context));
                        delete self;
                      }});
  old->context = managed.release();
  return capsule_of(std::move(old), unversioned_name);
}

dlpack::Owned consume(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, versioned_name) != 0) {
    auto* managed = static_cast<dlpack::Managed*>(PyCapsule_GetPointer(capsule, versioned_name));
    PyCapsule_SetName(capsule, "used_dltensor_versioned");
    return dlpack::Owned(managed);
  }
  if (PyCapsule_IsValid(capsule, unversioned_name) == 0)
    throw nb::value_error("the capsule is not DLPack's, or was used before; ask for a new one");
  auto* old = static_cast<Unversioned*>(PyCapsule_GetPointer(capsule, unversioned_name));
  const auto deleter = [](dlpack::Managed* self) {
    release_unversioned(static_cast<Unversioned*>(self->context));
    delete self;
  };
  dlpack::Owned managed(new dlpack::Managed{dlpack::major_version, 0, old, deleter, 0, old->view});
  PyCapsule_SetName(capsule, "used_dltensor");
  return managed;
}

nb::object from_capsule(const nb::capsule& capsule, nb::handle choice, bool may_copy) {
  const Device device = device_in(choice);
  dlpack::Owned managed = consume(capsule.ptr());
  const uint32_t flags = may_copy ? 0 : uint32_t{OD_DLPACK_NO_COPY};
  return to_python(without_gil([&] { return from_dlpack(std::move(managed), device, flags); }));
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  module.def("to_capsule", to_capsule);
  module.def("from_capsule", from_capsule, nb::arg("capsule"), nb::arg("device").none(),
             nb::arg("may_copy"));
}

}  // namespace opdock::python
