// The buffer protocol, for tensors in host memory.
#include <opdock/cpp/interop.hpp>

#include "objects.hpp"
#include "slots.hpp"

namespace opdock::python {
namespace {

struct LentBuffer {
  dlpack::Owned exported;
  std::vector<Py_ssize_t> shape;
  std::vector<Py_ssize_t> strides;
};

int refuse_buffer(const char* reason) {
  PyErr_SetString(PyExc_BufferError, reason);
  return -1;
}

bool is_requested(int flags, int request) { return (flags & request) == request; }

bool has_requested_order(const Py_buffer& view, int flags) {
  if (!is_requested(flags, PyBUF_STRIDES) || is_requested(flags, PyBUF_C_CONTIGUOUS))
    return PyBuffer_IsContiguous(&view, 'C') != 0;
  if (is_requested(flags, PyBUF_F_CONTIGUOUS)) return PyBuffer_IsContiguous(&view, 'F') != 0;
  return !is_requested(flags, PyBUF_ANY_CONTIGUOUS) || PyBuffer_IsContiguous(&view, 'A') != 0;
}

int fill_buffer(PyObject* self, Py_buffer& view, int flags) {
  const Tensor tensor = Tensor::share(tensor_in(self));
  const char* format = buffer_format(tensor.dtype());
  if (format == nullptr) return refuse_buffer("a buffer cannot hold bf16; cast the tensor to f32");
  if ((tensor.device().info().flags & OD_DEVICE_HOST_MEMORY) == 0)
    return refuse_buffer("the tensor is not in host memory; call numpy() for a copy that is");
  auto lent = std::make_unique<LentBuffer>();
  lent->exported = to_dlpack(tensor);
  const bool is_read_only = (lent->exported->flags & dlpack::read_only) != 0;
  if (is_read_only && is_requested(flags, PyBUF_WRITABLE))
    return refuse_buffer("the tensor is read-only; write to a copy");

  const auto size = static_cast<Py_ssize_t>(size_of(tensor.dtype()));
  lent->shape.assign(tensor.shape().begin(), tensor.shape().end());
  lent->strides.assign(tensor.strides().begin(), tensor.strides().end());
  for (Py_ssize_t& stride : lent->strides) stride *= size;
  // Some consumers take a null buffer for a failure, even if it is empty.
  view.buf = lent->exported->view.data != nullptr ? lent->exported->view.data : lent.get();
  view.len = static_cast<Py_ssize_t>(tensor.byte_count());
  view.itemsize = size;
  view.readonly = static_cast<int>(is_read_only);
  view.ndim = static_cast<int>(tensor.rank());
  view.format = is_requested(flags, PyBUF_FORMAT) ? const_cast<char*>(format) : nullptr;
  view.shape = lent->shape.data();
  view.strides = lent->strides.data();
  view.suboffsets = nullptr;
  if (!has_requested_order(view, flags))
    return refuse_buffer("the tensor is not contiguous; opdock.copy gives one that is");
  if (!is_requested(flags, PyBUF_STRIDES)) view.strides = nullptr;
  if (!is_requested(flags, PyBUF_ND)) {
    view.ndim = 1;
    view.shape = nullptr;
  }
  view.internal = lent.release();
  view.obj = Py_NewRef(self);
  return 0;
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  return in_slot(-1, [&] { return fill_buffer(self, *view, flags); });
}

void release_buffer(PyObject* /*self*/, Py_buffer* view) {
  delete static_cast<LentBuffer*>(view->internal);
}

}  // namespace

const char* buffer_format(DType dtype) {
  switch (dtype) {
    case DType::boolean: return "?";
    case DType::i8: return "b";
    case DType::i16: return "h";
    case DType::i32: return "i";
    case DType::i64: return sizeof(long) == 8 ? "l" : "q";
    case DType::u8: return "B";
    case DType::u16: return "H";
    case DType::u32: return "I";
    case DType::u64: return sizeof(long) == 8 ? "L" : "Q";
    case DType::f16: return "e";
    case DType::f32: return "f";
    case DType::f64: return "d";
    case DType::bf16: break;
  }
  return nullptr;
}

void add_buffer_slots(std::vector<PyType_Slot>& slots) {
  slots.insert(slots.end(),
               {slot(Py_bf_getbuffer, get_buffer), slot(Py_bf_releasebuffer, release_buffer)});
}

}  // namespace opdock::python
