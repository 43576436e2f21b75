#include "tensor/layout.hpp"

#include "base/status.hpp"

namespace opdock::core {

DType checked_dtype(od_dtype dtype) {
  if (name_of(static_cast<DType>(dtype)).empty()) {
    refuse("unknown dtype (code {}, {} bits); pass a constant such as OD_F32", OD_DTYPE_CODE(dtype),
           OD_DTYPE_BITS(dtype));
  }
  return static_cast<DType>(dtype);
}

Layout checked_layout(od_dtype dtype, uint32_t rank, const int64_t* shape, const int64_t* strides) {
  return {checked_dtype(dtype), listed(shape, rank, "the shape"), strides};
}

Layout::Layout(DType dtype, Ints shape, const int64_t* strides)
    : dtype_(dtype), rank_(shape.count()) {
  if (shape.size() > max_rank)
    refuse("a rank of {} is over the limit of {}", shape.size(), max_rank);
  const auto most = static_cast<int64_t>(max_bytes / size_of(dtype));
  int64_t step = 1;
  int64_t last = 0;
  bool is_empty = false;
  for (size_t axis = rank_; axis-- > 0;) {
    const int64_t extent = shape_[axis] = shape[axis];
    const int64_t stride = strides_[axis] = strides != nullptr ? strides[axis] : step;
    if (extent < 0) refuse("the shape {} has a negative extent", to_string(shape));
    if (stride < 0)
      refuse("the strides {} are negative; copy the data first",
             to_string({strides, shape.size()}));
    is_empty |= extent == 0;
    if (extent <= 1) continue;
    if (extent > most / step || stride > (most - last) / (extent - 1)) {
      refuse("a tensor of shape {} is over the limit of 2^58 bytes", to_string(shape));
    }
    step *= extent;
    last += stride * (extent - 1);
  }
  reach_ = is_empty ? 0 : static_cast<uint64_t>(last + 1) * size_of(dtype);
}

Layout Layout::dynamic(DType dtype, Ints shape) {
  std::vector<int64_t> least = shape.to_vector();
  std::ranges::replace(least, OD_DYNAMIC, 0);
  Layout layout(dtype, least);
  std::ranges::copy(shape, layout.shape_.begin());
  return layout;
}

bool Layout::is_dynamic() const { return std::ranges::count(shape(), OD_DYNAMIC) != 0; }

bool Layout::overlaps_itself() const {
  if (reach_ == 0 || is_row_major()) return false;
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < rank_; ++axis) {
    if (shape_[axis] > 1) axes.emplace_back(strides_[axis], shape_[axis]);
  }
  std::ranges::sort(axes);
  int64_t last = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= last) return true;
    last += stride * (extent - 1);
  }
  return false;
}

bool Layout::walks_like(const Layout& other) const {
  if (dtype_ != other.dtype_ || shape() != other.shape()) return false;
  for (size_t axis = 0; axis < rank_; ++axis) {
    if (shape_[axis] > 1 && strides_[axis] != other.strides_[axis]) return false;
  }
  return true;
}

Layout Layout::without_repeats() const {
  Layout compact = *this;
  for (size_t axis = 0; axis < rank_; ++axis) {
    if (strides_[axis] == 0 && shape_[axis] > 1) compact.shape_[axis] = 1;
  }
  return compact;
}

Layout Layout::repeated_to(Ints shape) const {
  auto strides = strides_;
  for (size_t axis = 0; axis < rank_; ++axis) {
    if (shape_[axis] != shape[axis]) strides[axis] = 0;
  }
  return {dtype_, shape, strides.data()};
}

Layout Layout::with_units_as_in(Ints shape) const {
  if (shape == this->shape()) return *this;
  std::vector<int64_t> strides(shape.size(), 1);
  size_t own = rank_;
  bool matches = true;
  for (size_t axis = shape.size(); matches && axis-- > 0;) {
    if (shape[axis] == 1) {
      if (axis + 1 < shape.size())
        strides[axis] = strides[axis + 1] * std::max<int64_t>(shape[axis + 1], 1);
      continue;
    }
    while (own > 0 && shape_[own - 1] == 1) --own;
    matches = own > 0 && shape_[own - 1] == shape[axis];
    if (matches) strides[axis] = strides_[--own];
  }
  if (!matches || std::ranges::count(this->shape().first(own), 1) != static_cast<ptrdiff_t>(own)) {
    fail(OD_INTERNAL, "the shapes {} and {} differ in more than extents of 1",
         to_string(this->shape()), to_string(shape));
  }
  return {dtype_, shape, strides.data()};
}

std::string Layout::text() const { return std::string(name_of(dtype_)) + to_string(shape()); }

void Layout::add_to(Signature& signature) const {
  signature.add(raw(dtype_) | uint64_t{rank_} << 32);
  for (size_t axis = 0; axis < rank_; ++axis) {
    signature.add(static_cast<uint64_t>(shape_[axis]));
    signature.add(static_cast<uint64_t>(strides_[axis]));
  }
}

od_operand Layout::operand() const {
  return {.struct_size = sizeof(od_operand),
          .dtype = raw(dtype_),
          .rank = rank_,
          .shape = shape_.data(),
          .strides = strides_.data(),
          .alignment = size_of(dtype_)};
}

}  // namespace opdock::core
