#include "api/bools.hpp"

#include <array>
#include <forward_list>
#include <functional>
#include <numeric>

#include "base/settings.hpp"
#include "operators/registry.hpp"

namespace opdock::core {
namespace {

/// False where a look would cost more than a copy: on a device, or across gaps between elements.
bool is_seen_to_be_normalized(const Tensor& tensor) {
  const Layout& layout = tensor.layout();
  if (layout.element_count() == 0) return true;
  if (!tensor.device().is_host() || layout.span_bytes() > layout.byte_count()) return false;
  const auto* bytes = static_cast<const uint8_t*>(tensor.operand().memory) + tensor.offset();
  const uint8_t* const end = bytes + layout.span_bytes();
  // Compilers vectorise a loop of a fixed length, where they would take any other byte by byte.
  // With bits of its own for each place in a piece, no vector waits for the one before.
  constexpr ptrdiff_t piece = 128;
  std::array<uint8_t, piece> bits{};
  for (; end - bytes >= piece; bytes += piece) {
#pragma GCC unroll 8
    for (ptrdiff_t i = 0; i < piece; ++i) bits[i] |= bytes[i];
  }
  const std::bit_or<uint8_t> either;
  return std::reduce(bytes, end, std::reduce(bits.begin(), bits.end(), uint8_t{0}, either),
                     either) <= 1;
}

Request with_args(const Request& request, std::span<const od_value> args) {
  return {request.op, request.device, args, request.results, request.threads, request.fallback};
}

/// A view has to stay one of the caller's memory, so that writes to it arrive. It is normalized
/// when it is read in turn. Gives false if the strides allowed no view, and the call made a copy.
bool dispatch_as_view(const Request& request) {
  if (request.op.kind != schema::Kind::view || request.results[0] != nullptr ||
      request.args[0].kind != OD_VALUE_TENSOR || !has_shared_bools(request.args[0].as.tensor))
    return false;
  dispatch(request);
  TensorRef result(static_cast<Tensor*>(std::exchange(request.results[0], nullptr)));
  if (!has_shared_bools(result.get())) return false;
  request.results[0] = result.detach();
  return true;
}

}  // namespace

TensorRef with_normalized_bools(Tensor& tensor) {
  if (!has_shared_bools(&tensor) || is_seen_to_be_normalized(tensor)) return share(tensor);
  const Layout layout(DType::u8, tensor.layout().shape(), tensor.operand().strides);
  const TensorRef bytes = make_ref<Tensor>(layout, tensor.storage(), tensor.offset());
  const std::array args{od_box_tensor(bytes.get()), od_box_dtype(OD_BOOL)};
  od_tensor* result = nullptr;
  dispatch({Registry::instance().with_role(schema::Role::cast),
            nullptr,
            args,
            {&result, 1},
            resolve_threads(),
            OD_FALLBACK_ALLOW});
  return TensorRef(static_cast<Tensor*>(result));
}

NormalizedInputs::NormalizedInputs(std::span<od_tensor* const> tensors) : given_(tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!has_shared_bools(tensors[i])) continue;
    TensorRef normalized = with_normalized_bools(*static_cast<Tensor*>(tensors[i]));
    if (normalized.get() == tensors[i]) continue;
    if (copies_.empty()) replaced_.assign(tensors.begin(), tensors.end());
    replaced_[i] = normalized.get();
    copies_.push_back(std::move(normalized));
  }
}

bool dispatch_with_normalized_bools(const Request& request) {
  const auto tensors_in = [](const od_value& arg) -> std::span<od_tensor* const> {
    if (arg.kind == OD_VALUE_TENSOR) return {&arg.as.tensor, 1};
    if (arg.kind != OD_VALUE_TENSORS) return {};
    return listed(arg.as.tensors, arg.count, "a list of tensors");
  };
  const auto is_affected = [&](const od_value& arg) {
    return std::ranges::any_of(tensors_in(arg), has_shared_bools);
  };
  if (std::ranges::none_of(request.args, is_affected)) return false;
  if (dispatch_as_view(request)) return true;

  std::vector<od_value> args(request.args.begin(), request.args.end());
  std::forward_list<NormalizedInputs> inputs;
  for (od_value& arg : args) {
    if (!is_affected(arg)) continue;
    const std::span<od_tensor* const> tensors = inputs.emplace_front(tensors_in(arg)).tensors();
    arg = arg.kind == OD_VALUE_TENSOR ? od_box_tensor(tensors[0])
                                      : od_box_tensors(tensors.data(), arg.count);
  }
  dispatch(with_args(request, args));
  return true;
}

}  // namespace opdock::core
