#include "elements.hpp"

#include <cstring>
#include <limits>
#include <numeric>

namespace opdock::reference {
namespace {

std::byte* address(Operand operand, const Index& index) {
  const int64_t position =
      std::inner_product(index.begin(), index.end(), operand.strides().begin(), int64_t{0});
  return operand.data() + position * static_cast<int64_t>(size_of(operand.dtype()));
}

template <class To, class From>
To convert(From value) {
  if constexpr (Half<From> || Half<To>) {
    return static_cast<To>(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class T, class Stored>
T read(const std::byte* place) {
  Stored element{};
  std::memcpy(&element, place, sizeof(element));
  return convert<T>(element);
}

}  // namespace

void for_each_along(Ints shape, const Index& start, Ints axes,
                    const std::function<void(const Index&)>& visit) {
  Index index = start;
  for (const int64_t axis : axes) {
    if (shape[axis] == 0) return;
    index[axis] = 0;
  }
  for (bool more = true; more;) {
    visit(index);
    more = false;
    for (auto axis = axes.rbegin(); axis != axes.rend() && !more; ++axis) {
      more = ++index[*axis] < shape[*axis];
      if (!more) index[*axis] = 0;
    }
  }
}

void for_each_index(Ints shape, const std::function<void(const Index&)>& visit) {
  Index axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  for_each_along(shape, axes, axes, visit);
}

template <class T>
T load(Operand operand, const Index& index) {
  return visit_dtype(operand.dtype(), [&]<class Stored>(Stored) {
    return read<T, Stored>(address(operand, index));
  });
}

template <class T>
void store(Operand operand, const Index& index, T value) {
  visit_dtype(operand.dtype(), [&]<class Stored>(Stored) {
    const auto element = convert<Stored>(value);
    std::memcpy(address(operand, index), &element, sizeof(element));
  });
}

void copy_element(Operand source, const Index& from, Operand target, const Index& to) {
  std::memmove(address(target, to), address(source, from), size_of(source.dtype()));
}

template <class T>
Line<T>::Line(Operand operand, const Index& start, size_t axis)
    : first_(address(operand, start)),
      step_(operand.strides()[axis] * static_cast<int64_t>(size_of(operand.dtype()))),
      read_(visit_dtype(operand.dtype(), []<class Stored>(Stored) { return &read<T, Stored>; })) {}

template class Line<double>;
template class Line<int64_t>;
template class Line<uint64_t>;
template double load(Operand, const Index&);
template int64_t load(Operand, const Index&);
template uint64_t load(Operand, const Index&);
template void store(Operand, const Index&, bool);
template void store(Operand, const Index&, double);
template void store(Operand, const Index&, int64_t);
template void store(Operand, const Index&, uint64_t);

}  // namespace opdock::reference
