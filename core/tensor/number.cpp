#include "tensor/number.hpp"

#include <cmath>
#include <limits>

#include "base/limits.hpp"
#include "tensor/transfer.hpp"

namespace opdock::core {
namespace {

template <class T, class Source>
bool fits(Source value) {
  if constexpr (!std::is_integral_v<T> || std::is_same_v<T, bool>) {
    return true;
  } else if constexpr (std::is_integral_v<Source>) {
    return std::in_range<T>(value);
  } else {
    using Limits = std::numeric_limits<T>;
    return value == std::trunc(value) && value >= static_cast<double>(Limits::min()) &&
           value < std::ldexp(1.0, Limits::digits);
  }
}

template <class T, class Source>
T convert(Source value) {
  if (!fits<T>(value))
    refuse("{} does not fit {}; use a dtype that holds it", value, name_of(dtype_of<T>));
  if constexpr (Half<T>) {
    return T(static_cast<float>(value));
  } else {
    return static_cast<T>(value);
  }
}

/// Shows `visit` the elements in row-major order, until it gives false. Gives whether it never did.
bool visit_numbers(const Tensor& tensor, const std::function<bool(double)>& visit) {
  const DType dtype = tensor.layout().dtype();
  std::vector<std::byte> bytes(tensor.layout().byte_count());
  read_tensor(tensor, bytes.data());
  for (size_t place = 0; place < bytes.size(); place += size_of(dtype)) {
    if (!visit(number_at(&bytes[place], dtype))) return false;
  }
  return true;
}

}  // namespace

bool can_store_number(const od_value& number, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T) {
    return number.kind == OD_VALUE_FLOAT ? fits<T>(number.as.real) : fits<T>(number.as.integer);
  });
}

void store_number(const od_value& number, DType dtype, std::byte* target) {
  visit_dtype(dtype, [&]<class T>(T) {
    const T element =
        number.kind == OD_VALUE_FLOAT ? convert<T>(number.as.real) : convert<T>(number.as.integer);
    std::memcpy(target, &element, sizeof(T));
  });
}

double number_at(const std::byte* place, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T element) {
    std::memcpy(&element, place, sizeof(T));
    return static_cast<double>(static_cast<std::conditional_t<Half<T>, float, T>>(element));
  });
}

std::vector<double> read_numbers(const Tensor& tensor) {
  std::vector<double> numbers;
  numbers.reserve(tensor.layout().element_count());
  visit_numbers(tensor, [&](double number) {
    numbers.push_back(number);
    return true;
  });
  return numbers;
}

bool all_numbers(const Tensor& tensor, const std::function<bool(double)>& test) {
  const Layout& layout = tensor.layout();
  // The first row alone decides for most large masks, and spares reading them.
  if (layout.rank() > 1 && layout.element_count() > 4096 && tensor.has_memory()) {
    const Layout row(layout.dtype(), layout.shape().last(1), &layout.strides().back());
    if (!visit_numbers(Tensor(row, tensor.storage(), tensor.offset()), test)) return false;
  }
  return visit_numbers(tensor, test);
}

TensorRef tensor_of_values(Device& device, const Layout& layout, const od_value& values) {
  const bool is_list = values.kind == OD_VALUE_INTS || values.kind == OD_VALUE_FLOATS;
  if (!is_list && !is_number(values))
    refuse("the values must be a number, or a list of ints or floats");
  if (is_list && values.count != layout.element_count()) {
    refuse("the shape {} has {} elements, but {} values were given", to_string(layout.shape()),
           layout.element_count(), values.count);
  }
  if (is_list) listed(values.as.ints, values.count, "the list of values");
  spend(layout.byte_count());
  TensorRef tensor = make_tensor(device, layout, device.current_stream());
  std::vector<std::byte> bytes(layout.byte_count());
  for (size_t i = 0, size = size_of(layout.dtype()); i * size < bytes.size(); ++i) {
    const od_value number = !is_list                       ? values
                            : values.kind == OD_VALUE_INTS ? od_box_int(values.as.ints[i])
                                                           : od_box_float(values.as.floats[i]);
    store_number(number, layout.dtype(), &bytes[i * size]);
  }
  write_tensor(*tensor, bytes.data());
  return tensor;
}

}  // namespace opdock::core
