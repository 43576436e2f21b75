#include "operators/scan_output.hpp"

#include <fmt/core.h>

#include <opdock/opdock.hpp>

#include "operators/node_call.hpp"
#include "reading/element_type.hpp"

namespace opdock::onnx {

ScanOutput::ScanOutput(const Declaration& declared, const PlanOptions& options, int64_t most_rows,
                       Order order)
    : declared_(&declared),
      options_(&options),
      host_(options.device.host()),
      most_rows_(most_rows),
      order_(order) {}

void ScanOutput::start(const NodeValue& row) {
  constexpr size_t first_buffer_bytes = size_t{64} * 1024;
  // On the host, copying a smaller row takes less time than making a view of its place.
  constexpr size_t least_bytes_in_place = 4096;
  dtype_ = row.dtype();
  row_shape_ = row.shape().to_vector();
  row_bytes_ = static_cast<size_t>(element_count(row_shape_)) * size_of(dtype_);
  // A plan writes only to aligned memory, and would copy to any other.
  offers_destinations_ = row_bytes_ != 0 && row_bytes_ % options_->device.info().alignment == 0 &&
                         (options_->device != host_ || row_bytes_ >= least_bytes_in_place);
  const auto fitting = static_cast<int64_t>(first_buffer_bytes / (row_bytes_ + 1) + 1);
  reserve(order_ == Order::open_ended ? std::min(fitting, most_rows_) : most_rows_);
}

void ScanOutput::reserve(int64_t rows) {
  std::vector<int64_t> shape = row_shape_;
  shape.insert(shape.begin(), rows);
  const Tensor larger = empty(shape, dtype_, options_->device);
  if (count_ != 0) copy_on_device(slice(larger, 0, 0, count_), buffer_, *options_);
  buffer_ = larger;
  capacity_ = rows;
  if (options_->device == host_ && row_bytes_ != 0)
    address_ = static_cast<std::byte*>(buffer_.layout().memory) + buffer_.layout().offset;
}

Tensor ScanOutput::next_row() const {
  const Ints strides = buffer_.strides();
  return buffer_.view(row_shape_, strides.subspan(1), next_index() * strides[0]);
}

Tensor ScanOutput::destination() {
  if (offers_destinations_ && count_ < capacity_) offered_ = next_row();
  return offered_;
}

void ScanOutput::add(const NodeValue& row) {
  const Tensor offered = std::exchange(offered_, {});
  if (!buffer_) start(row);
  if (row.dtype() != dtype_ || row.shape() != Ints(row_shape_)) {
    reject(fmt::format("the body's output '{}' must keep its shape, but is {}{} after {}{}",
                       declared_->name, name_of(row.dtype()), to_string(row.shape()),
                       name_of(dtype_), to_string(row_shape_)));
  }
  if (count_ == capacity_) reserve(capacity_ + std::min(capacity_, most_rows_ - capacity_));
  const bool is_in_place = offered && offered.raw() == row.tensor().raw();
  if (is_in_place || row_bytes_ == 0) {
    // Nothing is left to write.
  } else if (address_ == nullptr) {
    copy_on_device(next_row(), row.as_tensor(host_).to(options_->device), *options_);
  } else {
    const std::span place(address_ + static_cast<size_t>(next_index()) * row_bytes_, row_bytes_);
    row.integers() != nullptr ? row.integers()->store(place) : row.tensor().read(place);
  }
  ++count_;
}

void ScanOutput::pad() {
  if (count_ == most_rows_) return;
  const Tensor zero_row = zeros_like_a_row();
  if (!buffer_) start(zero_row);
  const Tensor rest = slice(buffer_, 0, count_);
  copy_on_device(rest, expand(zeros({}, dtype_, options_->device), rest.shape()), *options_);
  count_ = most_rows_;
}

Tensor ScanOutput::zeros_like_a_row() const {
  if (buffer_) return expand(zeros({}, dtype_, host_), row_shape_);
  if (declared_->element_type == 0) {
    reject(fmt::format("the body never ran, and does not declare the dtype of its output '{}'",
                       declared_->name));
  }
  std::vector<int64_t> shape;
  for (const Dimension& dimension : declared_->shape.value_or(std::vector<Dimension>()))
    shape.push_back(std::max<int64_t>(dimension.extent, 0));
  return expand(zeros({}, storage_dtype_of(declared_->element_type), host_), shape);
}

Tensor ScanOutput::stacked(int64_t axis) const {
  Tensor rows = buffer_;
  if (!rows) {
    const Tensor row = zeros_like_a_row();
    std::vector<int64_t> shape = row.shape().to_vector();
    shape.insert(shape.begin(), 0);
    rows = empty(shape, row.dtype(), host_);
  } else if (count_ != capacity_) {
    rows = slice(rows, 0, 0, count_);
  }
  const auto place = static_cast<ptrdiff_t>(axis_index(axis, rows.rank()));
  if (place == 0) return rows;
  std::vector<int64_t> order = axes_between(1, rows.rank());
  order.insert(order.begin() + place, 0);
  return permute(rows, order);
}

}  // namespace opdock::onnx
