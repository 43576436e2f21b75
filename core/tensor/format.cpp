#include "tensor/format.hpp"

#include <cmath>

#include "tensor/transfer.hpp"

namespace opdock::core {
namespace {

constexpr int64_t most_in_full = 200;
/// Shown at each end of an abridged axis.
constexpr int64_t edge = 3;

std::string format_element(DType dtype, const std::byte* bytes) {
  return visit_dtype(dtype, [&]<class T>(T element) {
    std::memcpy(&element, bytes, sizeof(T));
    if constexpr (std::is_integral_v<T>) {
      return fmt::format("{}", element);
    } else {
      const auto value = static_cast<std::conditional_t<Half<T>, float, T>>(element);
      return std::isnan(value) ? "nan" : fmt::format("{:.6g}", value);
    }
  });
}

/// Reads only the elements that it shows.
class Printer {
 public:
  explicit Printer(const Tensor& tensor) : tensor_(tensor), layout_(tensor.layout()) {}

  std::string print(size_t axis, int64_t position) const {
    if (axis == layout_.rank()) return element_at(position);
    const int64_t extent = layout_.shape()[axis];
    const bool abridged = layout_.element_count() > most_in_full && extent > 2 * edge;
    const size_t inner_axes = layout_.rank() - axis - 1;
    const std::string separator =
        inner_axes == 0
            ? ", "
            : "," + std::string(std::min<size_t>(inner_axes, 2), '\n') + std::string(axis + 1, ' ');
    std::string text = "[";
    for (int64_t i = 0; i < extent; ++i) {
      if (i > 0) text += separator;
      if (abridged && i == edge) {
        text += "..." + separator;
        i = extent - edge;
      }
      text += print(axis + 1, position + i * layout_.strides()[axis]);
    }
    return text + "]";
  }

 private:
  std::string element_at(int64_t position) const {
    const uint64_t offset =
        tensor_.offset() + static_cast<uint64_t>(position) * size_of(layout_.dtype());
    std::array<std::byte, 8> bytes{};
    read_tensor(Tensor(Layout(layout_.dtype(), {}), tensor_.storage(), offset), bytes.data());
    return format_element(layout_.dtype(), bytes.data());
  }

  const Tensor& tensor_;
  const Layout& layout_;
};

}  // namespace

std::string format_tensor(const Tensor& tensor) {
  const Layout& layout = tensor.layout();
  if (tensor.is_placeholder()) return "placeholder " + layout.text();
  const std::string elements = layout.element_count() == 0 ? "[]" : Printer(tensor).print(0, 0);
  return fmt::format("{} ({} on {})", elements, layout.text(), tensor.device().name());
}

}  // namespace opdock::core
