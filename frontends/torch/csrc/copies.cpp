// Copies between any two devices, of any dtype.
#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <torch/library.h>

#include "allocator.hpp"
#include "calls.hpp"
#include "devices.hpp"
#include "errors.hpp"
#include "recording.hpp"
#include "values.hpp"

namespace opdock::pytorch {
namespace {

/// PyTorch negates and conjugates lazily, by a flag that a copy has to act on.
bool has_same_encoding(const at::Tensor& a, const at::Tensor& b) {
  return a.scalar_type() == b.scalar_type() && a.is_neg() == b.is_neg() &&
         a.is_conj() == b.is_conj();
}

/// A view of the tensor's elements. In a dtype that opdock lacks, each is a row of bytes.
Tensor bits_of(const at::Tensor& tensor) {
  if (find_dtype(tensor.scalar_type())) return value_of(tensor);
  decline_unless(!is_recording(), "a plan holds only the dtypes that opdock has");
  const int64_t size = tensor.element_size();
  at::DimVector shape(tensor.sizes()), strides(tensor.strides());
  for (int64_t& stride : strides) stride *= size;
  shape.push_back(size);
  strides.push_back(1);
  return reinterpret(block_of(tensor.storage()).elements, DType::u8, ints(shape), ints(strides),
                     tensor.storage_offset() * size);
}

/// How a tensor on a device is sent to or from the CPU: without a change of layout if it is dense.
class Transfer {
 public:
  explicit Transfer(const at::Tensor& tensor)
      : tensor_(tensor), is_dense_(tensor.is_non_overlapping_and_dense()) {}

  /// Whether the memory of `host` holds the bytes in the order in which they are sent.
  bool fits(const at::Tensor& host) const {
    return host.is_cpu() && has_same_encoding(host, tensor_) && host.sizes() == tensor_.sizes() &&
           (is_dense_ ? host.strides() == tensor_.strides() : host.is_contiguous());
  }
  /// A new CPU tensor that fits.
  at::Tensor staging() const {
    const at::ScalarType type = tensor_.scalar_type();
    at::Tensor host = is_dense_
                          ? at::detail::empty_strided_cpu(tensor_.sizes(), tensor_.strides(), type)
                          : at::detail::empty_cpu(tensor_.sizes(), type);
    host._set_neg(tensor_.is_neg());
    host._set_conj(tensor_.is_conj());
    return host;
  }

  void download(const at::Tensor& host) const {
    elements().read({static_cast<std::byte*>(host.mutable_data_ptr()), host.nbytes()});
  }
  void upload(const at::Tensor& host) const {
    elements().write({static_cast<const std::byte*>(host.const_data_ptr()), host.nbytes()});
  }

 private:
  Tensor elements() const {
    decline_unless(!is_recording(), "a plan has no values until it runs");
    if (!is_dense_) return bits_of(tensor_);
    return reinterpret(block_of(tensor_.storage()).elements, DType::u8,
                       {static_cast<int64_t>(tensor_.nbytes())}, {1},
                       tensor_.storage_offset() * tensor_.element_size());
  }

  const at::Tensor& tensor_;
  bool is_dense_;
};

at::Tensor downloaded(const at::Tensor& source) {
  const Transfer transfer(source);
  at::Tensor host = transfer.staging();
  transfer.download(host);
  return host;
}

void copy_from_device(const at::Tensor& target, const at::Tensor& source) {
  const Transfer transfer(source);
  if (transfer.fits(target)) return transfer.download(target);
  target.copy_(downloaded(source));
}

void copy_to_device(const at::Tensor& target, const at::Tensor& source) {
  if (is_recording()) {
    const at::Tensor constant = at::detail::empty_cpu(source.sizes(), target.scalar_type());
    constant.copy_(source);
    const Device device = device_at(target.device().index());
    return store(target, wrap_host_tensor(constant, device).to(device));
  }
  const Transfer transfer(target);
  transfer.upload(transfer.fits(source) ? source : transfer.staging().copy_(source));
}

void copy_between_devices(const at::Tensor& target, const at::Tensor& source) {
  const Device device = device_at(target.device().index());
  const auto moved = [&](const Tensor& value) {
    return source.device() == target.device() ? value : value.to(device);
  };
  const std::optional<DType> dtype = find_dtype(target.scalar_type());
  if (dtype && find_dtype(source.scalar_type())) {
    const Tensor value = converted(moved(value_of(source)), *dtype);
    return store(target, source.is_neg() != target.is_neg() ? call<"neg">(value) : value);
  }
  if (has_same_encoding(source, target)) {
    const Tensor bits = bits_of(target);
    return call_into<"copy">(bits, expanded(moved(bits_of(source)), bits.shape()));
  }
  const at::Tensor host = downloaded(source);
  note_fallback({"aten::copy_",
                 c10::str("opdock has no dtype for ", (dtype ? source : target).scalar_type())});
  copy_to_device(target, host);
}

at::Tensor copy_from(const at::Tensor& source, const at::Tensor& target, bool /*non_blocking*/) {
  TORCH_CHECK(at::is_expandable_to(source.sizes(), target.sizes()), "a tensor of shape ",
              source.sizes(), " cannot be copied to one of shape ", target.sizes());
  if (target.numel() == 0) return target;
  note_write(target);
  with_torch_errors([&] {
    if (!target.is_privateuseone()) return copy_from_device(target, source);
    if (!source.is_privateuseone()) return copy_to_device(target, source);
    copy_between_devices(target, source);
  });
  return target;
}

at::Scalar read_scalar(const at::Tensor& tensor) {
  TORCH_CHECK(tensor.numel() > 0, "a tensor without elements cannot be converted to a number");
  return with_torch_errors([&] { return downloaded(tensor.as_strided({}, {})).item(); });
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_copy_from", TORCH_FN(copy_from));
  library.impl("_local_scalar_dense", TORCH_FN(read_scalar));
}

// These would resolve a flag by a copy, and so call `_copy_from` without end.
TORCH_LIBRARY_IMPL(aten, Negative, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}
TORCH_LIBRARY_IMPL(aten, Conjugate, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

}  // namespace opdock::pytorch
