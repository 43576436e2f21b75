// Convolution: by the backend's own product over a padded input, or by oneDNN.
#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "kernels/window.hpp"
#include "layout/strided_copy.hpp"
#include "machine/target.hpp"
#include "machine/threads.hpp"
#include "matrix/product.hpp"
#include "onednn/convolution.hpp"
#include "window/window.hpp"

namespace opdock::cpu {
namespace {

using Layout = ProductLayout;

constexpr int64_t element = sizeof(float);

bool has_strides(sdk::Operand operand, Ints strides) {
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    if (operand.extent(axis) != 1 && operand.stride(axis) != strides[axis]) return false;
  }
  return true;
}

/// Whether an operand has these strides; if not, asks for them.
bool ask_for(sdk::Preparation& preparation, sdk::Operand operand, Ints strides) {
  if (has_strides(operand, strides)) return true;
  preparation.request_strides(operand, strides);
  return false;
}

std::vector<int64_t> padded_shape(const sdk::ConvArgs& args) {
  std::vector<int64_t> shape{args.x().extent(0), args.x().extent(1)};
  for (const WindowAxis& axis : window_of(args)) {
    shape.push_back(axis.pad_before + axis.inputs + axis.pad_after);
  }
  return shape;
}

/// In floating point, since pads can make it overflow an integer.
double padded_count(const sdk::ConvArgs& args) {
  double count = 1;
  for (const int64_t extent : padded_shape(args)) count *= static_cast<double>(extent);
  return count;
}

/// A channels-last copy of x among zeros, in which every tap of every output is an element.
class PaddedInput {
 public:
  explicit PaddedInput(const sdk::ConvArgs& args)
      : shape_(padded_shape(args)),
        strides_(channels_last_strides(shape_)),
        copy_(copied_axes(args.x()), DType::f32, args.threads()) {
    const Window window = window_of(args);
    // Along each axis the padding is two dense slabs, repeated along the axes before it.
    Axes outer{{shape_[0], {strides_[0] * element}}};
    for (size_t i = 0; i < window.size(); ++i) {
      const WindowAxis& axis = window[i];
      const int64_t step = strides_[first_spatial_axis + i] * element;
      borders_.push_back({LoopNest(outer), interior_, axis.pad_before * step});
      interior_ += axis.pad_before * step;
      borders_.push_back({LoopNest(outer), interior_ + axis.inputs * step, axis.pad_after * step});
      outer.push_back({axis.inputs, {step}});
    }
  }

  Ints strides() const { return strides_; }
  int64_t bytes() const { return ceil_div(element_count(shape_) * element, 64) * 64; }

  void fill(std::byte* padded, const std::byte* x) const {
    for (const Border& border : borders_) {
      const int64_t count = border.bytes == 0 ? 0 : border.places.size();
      for (int64_t i = 0; i < count; ++i) {
        std::memset(padded + border.offset + border.places.at(i)[0], 0, border.bytes);
      }
    }
    copy_.run(padded + interior_, x);
  }

 private:
  struct Border {
    LoopNest places;
    int64_t offset;
    int64_t bytes;
  };

  Axes copied_axes(sdk::Operand x) const {
    Axes axes = axes_of(x.shape(), {sdk::Operand(), x});
    for (size_t i = 0; i < axes.size(); ++i) axes[i].strides[0] = strides_[i] * element;
    return axes;
  }

  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
  StridedCopy copy_;
  std::vector<Border> borders_;
  int64_t interior_ = 0;
};

/// Rows are the places of the output, terms the taps and channels, and batches the groups.
Layout conv_layout(const sdk::ConvArgs& args, Ints x_strides, Ints out_strides) {
  const sdk::Operand weight = args.weight();
  const int64_t filters = weight.extent(0) / args.groups();
  const int64_t channels = weight.extent(1);
  const auto axis_of = [](int64_t extent, const Offsets& element_strides) {
    Axis axis{extent};
    if (extent != 1) advance(axis.strides, {1, element_strides}, element);
    return axis;
  };
  const auto moving = [](int64_t extent, int64_t stride) { return extent == 1 ? 0 : stride; };
  const int64_t filter_stride = moving(weight.extent(0), weight.stride(0));
  const int64_t channel_stride = moving(args.x().extent(1), x_strides[1]);
  const int64_t out_stride = moving(weight.extent(0), out_strides[1]);

  Layout layout;
  layout.columns = axis_of(filters, {out_stride, 0, 1, filter_stride});
  layout.batches = {axis_of(args.groups(), {filters * out_stride, channels * channel_stride,
                                            filters, filters * filter_stride})};
  layout.rows = {axis_of(args.x().extent(0), {out_strides[0], x_strides[0]})};
  size_t spatial = first_spatial_axis;
  for (const WindowAxis& axis : window_of(args)) {
    const int64_t step = moving(axis.pad_before + axis.inputs + axis.pad_after, x_strides[spatial]);
    layout.rows.push_back(
        axis_of(axis.outputs, {out_strides[spatial], moving(axis.outputs, axis.stride) * step}));
    layout.depth.push_back(axis_of(
        axis.taps, {0, moving(axis.taps, axis.dilation) * step, 0, weight.strides()[spatial]}));
    ++spatial;
  }
  layout.depth.push_back(axis_of(channels, {0, channel_stride, 0, weight.stride(1)}));
  return layout;
}

bool prefers_panels(const sdk::ConvArgs& args) {
  // oneDNN takes no empty operand, and some of its kernels keep offsets in 32 bits.
  const int64_t inputs = args.x().element_count();
  const int64_t outputs = args.out().element_count();
  if (inputs == 0 || std::max(inputs, outputs) >= INT32_MAX / element) return true;

  const bool is_mostly_padding = padded_count(args) > 16 * static_cast<double>(inputs) + 65536;
  // The filters of a group lie side by side in a vector, which a depthwise convolution cannot fill.
  const bool fills_vectors = args.groups() == 1 || args.weight().extent(0) / args.groups() >= 8;
  return target_is_avx2() && fills_vectors && !is_mostly_padding;
}

class ConvKernel final : public sdk::Prepared {
 public:
  ConvKernel(const sdk::ConvArgs& args, sdk::Preparation& preparation) {
    const sdk::Operand out = args.out();
    const std::vector<int64_t> out_strides = preparation.outputs_are_free()
                                                 ? channels_last_strides(out.shape())
                                                 : out.strides().to_vector();
    if (preparation.outputs_are_free()) preparation.request_strides(out, out_strides);
    if (args.bias() && !ask_for(preparation, args.bias(), {1}))
      sdk::decline("the bias is not dense");

    if (prefers_panels(args)) {
      use_panels(args, out_strides);
    } else {
      use_onednn(args, preparation);
    }
    product_->needs().request(preparation, args.weight(), padded_bytes());
  }

  void run(const sdk::Invocation& call) const override {
    const sdk::ConvArgs args(call);
    if (padded_) padded_->fill(call.workspace(), args.x().data());
    product_->run({args.out().data(), padded_ ? call.workspace() : args.x().data(),
                   args.weight().data(), args.bias() ? args.bias().data() : nullptr,
                   call.workspace() + padded_bytes()});
  }

  void pack(std::string_view /*format*/, const sdk::Invocation& call) const override {
    product_->pack(call.output().data(), call.operand(0).data());
  }

 private:
  int64_t padded_bytes() const { return padded_ ? padded_->bytes() : 0; }

  void use_panels(const sdk::ConvArgs& args, Ints out_strides) {
    const sdk::Operand x = args.x();
    Ints x_strides = x.strides();
    const bool has_terms = x.extent(1) != 0;
    if (has_terms && (Ints(padded_shape(args)) != x.shape() || byte_stride(x, 1) > element)) {
      if (padded_count(args) > 0x1p56)
        throw Error(OD_OUT_OF_MEMORY, "the padded input is too large");
      x_strides = padded_.emplace(args).strides();
    }
    product_ = make_panel_product(conv_layout(args, x_strides, out_strides),
                                  args.weight().is_constant(), args.threads());
  }

  void use_onednn(const sdk::ConvArgs& args, sdk::Preparation& preparation) {
    const sdk::Operand x = args.x();
    const sdk::Operand weight = args.weight();
    const sdk::Operand out = args.out();
    const bool x_fits = ask_for(preparation, x, channels_last_strides(x.shape()));
    const bool weight_fits = ask_for(preparation, weight, row_major_strides(weight.shape()));
    const bool out_fits = preparation.outputs_are_free() ||
                          ask_for(preparation, out, channels_last_strides(out.shape()));
    if (!x_fits || !weight_fits || !out_fits) {
      sdk::decline("oneDNN wants channels-last images and row-major weights");
    }
    product_ = onednn::make_convolution(
        args, conv_layout(args, x.strides(), out.strides()).threads(args.threads()));
    if (!product_) sdk::decline("oneDNN has no such convolution");
  }

  std::optional<PaddedInput> padded_;
  std::unique_ptr<Product> product_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::conv(const sdk::ConvArgs& args,
                                             sdk::Preparation& preparation) {
  return std::make_unique<ConvKernel>(args, preparation);
}

}  // namespace opdock::cpu
