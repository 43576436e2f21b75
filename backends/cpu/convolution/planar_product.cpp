#include "convolution/planar_product.hpp"

#include <algorithm>
#include <optional>

#include "layout/strided_copy.hpp"
#include "machine/cache_line.hpp"

namespace opdock::cpu {
namespace {

int64_t pixels_of(const Convolution& conv) {
  return element_count(conv.x.shape().subspan(first_spatial_axis));
}

class PlanarProduct final : public Product {
 public:
  explicit PlanarProduct(const Convolution& conv)
      : product_(layout_of(conv), false, conv.thread_budget) {
    if (!conv.is_transposed && conv.weight.is_row_major()) return;
    const int64_t row_bytes = conv.channels() * element_bytes;
    const int64_t filter_axis = conv.is_transposed ? 1 : 0;
    weight_copy_.emplace(
        Axes{{conv.filters(), {row_bytes, byte_stride(conv.weight, filter_axis)}},
             {conv.channels(), {element_bytes, byte_stride(conv.weight, 1 - filter_axis)}}},
        DType::f32, conv.thread_budget);
    copy_bytes_ = in_whole_cache_lines(conv.filters() * row_bytes);
  }

  ProductNeeds needs() const override {
    ProductNeeds needs = product_.needs();
    needs.workspace_bytes += copy_bytes_;
    return needs;
  }

  void run(const ProductData& data) const override {
    if (weight_copy_) weight_copy_->run(data.workspace, data.b);
    product_.run({data.out, weight_copy_ ? data.workspace : data.b, data.a, nullptr, nullptr,
                  data.workspace + copy_bytes_});
  }

 private:
  static constexpr int64_t element_bytes = sizeof(float);

  /// Its a is the weight, with a dense row for each filter, and its b is x.
  static ProductLayout layout_of(const Convolution& conv) {
    const int64_t plane = pixels_of(conv) * element_bytes;
    ProductLayout layout;
    layout.batches = {
        {conv.x.extent(0), product_steps(conv.filters() * plane, 0, conv.channels() * plane)}};
    layout.rows = {{conv.filters(), product_steps(plane, conv.channels() * element_bytes, 0)}};
    layout.depth = {{conv.channels(), product_steps(0, element_bytes, plane)}};
    layout.columns = {pixels_of(conv), product_steps(element_bytes, 0, element_bytes)};
    return layout;
  }

  PanelProduct product_;
  std::optional<StridedCopy> weight_copy_;
  int64_t copy_bytes_ = 0;
};

}  // namespace

bool suits_planar_product(const Convolution& conv) {
  const auto keeps_pixels = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad_before == 0 &&
           axis.outputs == axis.inputs;
  };
  // With fewer, much of the last panel of each image would be empty.
  constexpr int64_t fewest_pixels = 128;
  // A constant weight is packed once, and belongs to a model that gains from channels-last images.
  return !conv.weight.is_constant() && conv.groups == 1 && conv.x.is_row_major() &&
         conv.out.is_row_major() && conv.channels() > 1 && conv.out.element_count() > 0 &&
         pixels_of(conv) >= fewest_pixels && std::ranges::all_of(conv.window, keeps_pixels);
}

std::unique_ptr<Product> make_planar_product(const Convolution& conv) {
  return std::make_unique<PlanarProduct>(conv);
}

}  // namespace opdock::cpu
