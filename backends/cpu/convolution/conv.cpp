// conv, its fused forms and conv_transpose: the choice of a product, and of the input that it
// reads.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "convolution/onednn_convolution.hpp"
#include "convolution/padded_input.hpp"
#include "convolution/planar_product.hpp"
#include "convolution/winograd.hpp"
#include "kernels/window.hpp"
#include "machine/threads.hpp"
#include "simd/long_sums.hpp"

namespace opdock::cpu {
namespace {

/// A product over a copy of its a.
class CopyingProduct final : public Product {
 public:
  CopyingProduct(PaddedInput copy, std::unique_ptr<Product> product)
      : copy_(std::move(copy)), product_(std::move(product)) {}

  ProductNeeds needs() const override {
    ProductNeeds needs = product_->needs();
    needs.workspace_bytes += copy_.bytes();
    return needs;
  }
  void pack(std::byte* packed, const std::byte* b) const override { product_->pack(packed, b); }
  void unpack(std::byte* b, const std::byte* packed) const override { product_->unpack(b, packed); }

  void run(const ProductData& data) const override {
    copy_.fill(data.workspace, data.a);
    product_->run({data.out, data.workspace, data.b, data.addend, data.bias,
                   data.workspace + copy_.bytes(), data.affine});
  }

 private:
  PaddedInput copy_;
  std::unique_ptr<Product> product_;
};

/// In floating point, since pads can make it overflow an integer.
bool is_mostly_padding(const Convolution& conv) {
  auto count = static_cast<double>(conv.x.extent(0) * conv.x.extent(1));
  for (const WindowAxis& axis : conv.window) {
    count *= static_cast<double>(axis.pad_before + axis.inputs + axis.pad_after);
  }
  const int64_t inputs = conv.x.element_count();
  return inputs == 0 || count > 16 * static_cast<double>(inputs) + 65536;
}

/// Parts spare the padded copy and its multiplications, but those of few rows are slow.
bool are_worth_it(const std::vector<ProductPart>& parts, const Convolution& conv) {
  int64_t largest = 0;
  for (const ProductPart& part : parts) largest = std::max(largest, LoopNest(part.rows).size());
  return 10 * largest >= 7 * (conv.out.element_count() / conv.out.extent(1));
}

std::unique_ptr<Product> make_direct_product(const Convolution& conv) {
  // An image with few channels is read well enough from a plane for each.
  constexpr int64_t few_channels = 8;
  const bool is_readable = byte_stride(conv.x, 1) == element_size(conv.x) ||
                           (conv.channels() < few_channels && !conv.is_depthwise());
  const bool must_not_pad = conv.is_transposed || is_mostly_padding(conv);
  if (is_readable || must_not_pad) {
    Window unpadded = conv.window;
    for (WindowAxis& axis : unpadded) axis.pad_before = axis.pad_after = 0;
    std::optional<PaddedInput> copy;
    const Ints x_strides = is_readable ? conv.x.strides() : copy.emplace(conv, unpadded).strides();
    constexpr int64_t most_parts = 64;
    // Each phase of a transposed convolution has parts of its own.
    const int64_t most = conv.is_transposed ? 64 * most_parts
                         : must_not_pad     ? INT64_MAX
                                            : most_parts;
    const auto parts = conv_parts(conv, x_strides, most);
    if (conv.is_transposed && parts.empty()) sdk::decline("its borders and phases are too many");
    if (must_not_pad || are_worth_it(parts, conv)) {
      // The parts say how a moves along the spatial axes.
      std::vector<int64_t> strides(x_strides.size());
      std::copy_n(x_strides.begin(), first_spatial_axis, strides.begin());
      auto product = std::make_unique<PanelProduct>(
          conv_layout(conv, strides), conv.weight.is_constant(), conv.thread_budget, parts);
      if (!copy) return product;
      return std::make_unique<CopyingProduct>(std::move(*copy), std::move(product));
    }
  }
  PaddedInput copy(conv, conv.window);
  const ProductLayout layout = conv_layout(conv, copy.strides());
  // A depthwise product uses an element too few times to fetch it from the cache of another core.
  if (conv.is_depthwise()) copy.share_rows(conv, layout.threads(conv.thread_budget));
  auto product =
      std::make_unique<PanelProduct>(layout, conv.weight.is_constant(), conv.thread_budget);
  return std::make_unique<CopyingProduct>(std::move(copy), std::move(product));
}

std::unique_ptr<Product> choose_product(const Convolution& conv, sdk::Preparation& preparation) {
  // The filters of a group lie side by side in a vector, which a few cannot fill.
  constexpr int64_t few_filters = 8;
  if (conv.is_transposed) {
    if (conv.filters() < few_filters && !conv.is_depthwise())
      sdk::decline("few filters are faster with all taps at once");
    return make_direct_product(conv);
  }
  // oneDNN adds all terms in one chain. See Note [Long sums].
  if (conv.groups > 1 && conv.filters() < few_filters && !conv.is_depthwise() &&
      conv.weight.element_count() <= lone_chain_terms * conv.weight.extent(0)) {
    const ProductLayout layout = conv_layout(conv, std::vector<int64_t>(conv.x.rank()));
    auto bare = onednn::make_convolution(conv, preparation, layout.threads(conv.thread_budget));
    if (bare) return with_epilogue(std::move(bare), layout, conv.thread_budget);
  }
  return with_winograd(make_direct_product(conv), conv);
}

sdk::Operand addend_of(const sdk::ConvArgs& /*args*/) { return {}; }
sdk::Operand addend_of(const sdk::ConvTransposeArgs& /*args*/) { return {}; }
sdk::Operand addend_of(const auto& args) { return args.addend(); }

/// The pre_shift, the scale and the shift.
std::array<sdk::Operand, 3> affine_of(const auto& /*args*/) { return {}; }
std::array<sdk::Operand, 3> affine_of(const sdk::FusedConvAffineArgs& args) {
  return {args.pre_shift(), args.scale(), args.shift()};
}

/// The stride in bytes that the vectors with a value for each filter share. If they differ, this
/// asks for dense copies and declines.
int64_t shared_stride(std::vector<sdk::Operand> vectors, sdk::Preparation& preparation) {
  std::erase_if(vectors, [](sdk::Operand vector) { return !vector; });
  const int64_t stride = vectors.empty() ? 0 : byte_stride(vectors[0], 0);
  if (std::ranges::all_of(vectors,
                          [&](sdk::Operand each) { return byte_stride(each, 0) == stride; }))
    return stride;
  for (const sdk::Operand vector : vectors) preparation.request_strides(vector, {1});
  sdk::decline("the bias, the pre_shift, the scale and the shift differ in their strides");
}

template <class Args>
class ConvKernel final : public sdk::Prepared {
 public:
  ConvKernel(const Args& args, sdk::Preparation& preparation, Activation activation) {
    const sdk::Operand out = args.out();
    const bool is_free = preparation.outputs_are_free();
    const auto [pre_shift, scale, shift] = affine_of(args);
    const Convolution conv{
        .x = args.x(),
        .weight = args.weight(),
        .bias_stride = shared_stride({args.bias(), pre_shift, scale, shift}, preparation),
        .addend = addend_of(args),
        .out = out,
        .out_strides = is_free ? channels_last_strides(out.shape()) : out.strides().to_vector(),
        .window = sdk::window_of(args, args.weight().shape().subspan(first_spatial_axis)),
        .groups = args.groups(),
        .activation = activation,
        .thread_budget = args.threads(),
        .is_transposed = std::is_same_v<Args, sdk::ConvTransposeArgs>};
    const bool has_epilogue =
        args.bias() || conv.addend || pre_shift || scale || shift || activation != Activation::none;
    if (!has_epilogue && suits_planar_product(conv)) {
      product_ = make_planar_product(conv);
    } else {
      if (is_free) preparation.request_strides(out, conv.out_strides);
      product_ = choose_product(conv, preparation);
    }
    product_->needs().request(preparation, conv.weight);
  }

  void run(const sdk::Invocation& call) const override {
    const Args args(call);
    const auto [pre_shift, scale, shift] = affine_of(args);
    product_->run({args.out().data(),
                   args.x().data(),
                   args.weight().data(),
                   data_or_null(addend_of(args)),
                   data_or_null(args.bias()),
                   call.workspace(),
                   {data_or_null(pre_shift), data_or_null(scale), data_or_null(shift)}});
  }

  void pack(std::string_view /*format*/, const sdk::Invocation& call) const override {
    product_->pack(call.output().data(), call.operand(0).data());
  }
  void unpack(std::string_view /*format*/, const sdk::Invocation& call) const override {
    product_->unpack(call.output().data(), call.operand(0).data());
  }

 private:
  std::unique_ptr<Product> product_;
};

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> conv(const sdk::ConvArgs& args, sdk::Preparation& preparation) {
  return std::make_unique<ConvKernel<sdk::ConvArgs>>(args, preparation, Activation::none);
}

std::unique_ptr<sdk::Prepared> fused_conv(const sdk::FusedConvArgs& args,
                                          sdk::Preparation& preparation) {
  return std::make_unique<ConvKernel<sdk::FusedConvArgs>>(args, preparation,
                                                          activation_of(args.activation()));
}

std::unique_ptr<sdk::Prepared> fused_conv_affine(const sdk::FusedConvAffineArgs& args,
                                                 sdk::Preparation& preparation) {
  return std::make_unique<ConvKernel<sdk::FusedConvAffineArgs>>(args, preparation,
                                                                activation_of(args.activation()));
}

std::unique_ptr<sdk::Prepared> conv_transpose(const sdk::ConvTransposeArgs& args,
                                              sdk::Preparation& preparation) {
  return std::make_unique<ConvKernel<sdk::ConvTransposeArgs>>(args, preparation, Activation::none);
}

}  // namespace kernels
}  // namespace opdock::cpu
