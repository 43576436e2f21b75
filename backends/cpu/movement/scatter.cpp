#include "kernels/scatter.hpp"

#include <cmath>
#include <opdock/sdk/gather_axes.hpp>

#include "layout/strided_copy.hpp"
#include "movement/indexed_axis.hpp"

namespace opdock::cpu {
namespace {

enum : size_t { updates_operand, target_operand, places_operand };

struct UpdateRow {
  std::byte* out;
  const std::byte* updates;
  const std::byte* indices;
  int64_t count;
};

template <class T>
T combined(T old, T update, ScatterReduction reduction) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const bool is_nan = std::is_floating_point_v<T> && std::isnan(update);
  const Wide sum = static_cast<Wide>(old) + static_cast<Wide>(update);
  const Wide product = static_cast<Wide>(old) * static_cast<Wide>(update);
  switch (reduction) {
    case ScatterReduction::replace: break;
    case ScatterReduction::add: return static_cast<T>(sum);
    case ScatterReduction::mul: return static_cast<T>(product);
    case ScatterReduction::max: return update > old || is_nan ? update : old;
    case ScatterReduction::min: return update < old || is_nan ? update : old;
  }
  return update;
}

template <class T>
void apply_updates(UpdateRow row, const Tiling& tiling, IndexedAxis axis,
                   ScatterReduction reduction) {
  const int64_t out_stride = tiling.strides(target_operand).column;
  const int64_t update_stride = tiling.strides(updates_operand).column;
  const int64_t index_stride = tiling.strides(places_operand).column;
  const auto target = [&](int64_t i) -> T& {
    return *reinterpret_cast<T*>(row.out + i * out_stride +
                                 axis.offset_of(row.indices + i * index_stride));
  };
  const auto update = [&](int64_t i) {
    return *reinterpret_cast<const T*>(row.updates + i * update_stride);
  };
  if (reduction == ScatterReduction::replace) {
    for (int64_t i = 0; i < row.count; ++i) target(i) = update(i);
    return;
  }
  for (int64_t i = 0; i < row.count; ++i) {
    T& element = target(i);
    element = combined(element, update(i), reduction);
  }
}

using ApplyUpdates = void (*)(UpdateRow, const Tiling&, IndexedAxis, ScatterReduction);

ApplyUpdates find_apply_updates(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) -> ApplyUpdates {
    if constexpr (Half<T>) {
      sdk::decline("halves are accumulated in f32");
    } else {
      return &apply_updates<T>;
    }
  });
}

/// The updates are applied by one thread, whose tiles go forwards along every axis.
class ScatterKernel final : public sdk::Prepared {
 public:
  explicit ScatterKernel(const sdk::ScatterArgs& args)
      : copy_(axes_of(args.x().shape(), {args.out(), args.x()}), args.x().dtype(), args.threads()),
        tiling_(sdk::gather_axes(args.updates(), args.out(), args.indices(), args.axis()), 4096),
        axis_{args.out().extent(args.axis()), byte_stride(args.out(), args.axis())},
        reduction_(args.reduction()),
        copy_tile_(find_copy_tile(size_of(args.x().dtype()))),
        apply_(find_apply_updates(args.x().dtype())) {}

  void run(const sdk::Invocation& call) const override {
    const sdk::ScatterArgs args(call.raw());
    if (args.out().data() != args.x().data()) {
      copy_.run(args.out().data(), args.x().data());
    } else {
      // In place, a bad index must be found before any of the caller's elements is lost.
      for_each_row(args, [&](UpdateRow row) { check_indices(row); });
    }
    for_each_row(args, [&](UpdateRow row) { put(row); });
  }

 private:
  template <class Visit>
  void for_each_row(const sdk::ScatterArgs& args, Visit visit) const {
    tiling_.for_each(0, tiling_.tile_count(), [&](const Offsets& offsets, TileShape shape) {
      for (int64_t row = 0; row < shape.rows; ++row) {
        const auto place = [&](size_t i) { return offsets[i] + row * tiling_.strides(i).row; };
        visit({args.out().data() + place(target_operand),
               args.updates().data() + place(updates_operand),
               args.indices().data() + place(places_operand), shape.columns});
      }
    });
  }

  void check_indices(UpdateRow row) const {
    const int64_t stride = tiling_.strides(places_operand).column;
    const int64_t distinct = stride != 0 ? row.count : 1;
    for (int64_t i = 0; i < distinct; ++i) axis_.offset_of(row.indices + i * stride);
  }

  void put(UpdateRow row) const {
    const TileStrides target = tiling_.strides(target_operand);
    if (reduction_ == ScatterReduction::replace && tiling_.strides(places_operand).column == 0 &&
        target.column != 0) {
      copy_tile_(row.out + axis_.offset_of(row.indices), target, row.updates,
                 tiling_.strides(updates_operand), {1, row.count});
    } else {
      apply_(row, tiling_, axis_, reduction_);
    }
  }

  StridedCopy copy_;
  Tiling tiling_;
  IndexedAxis axis_;
  ScatterReduction reduction_;
  CopyTile copy_tile_;
  ApplyUpdates apply_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::scatter(const sdk::ScatterArgs& args,
                                                sdk::Preparation& preparation) {
  preparation.allow_update_in_place();
  return std::make_unique<ScatterKernel>(args);
}

}  // namespace opdock::cpu
