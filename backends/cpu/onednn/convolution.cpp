#include "onednn/convolution.hpp"

#include "machine/threads.hpp"
#include "onednn/primitive.hpp"
#include "window/window.hpp"

namespace opdock::cpu::onednn {

std::unique_ptr<Product> make_convolution(const sdk::ConvArgs& args, int threads) {
  dnnl::memory::dims strides;
  dnnl::memory::dims gaps;
  dnnl::memory::dims before;
  dnnl::memory::dims after;
  for (const WindowAxis& axis : window_of(args)) {
    strides.push_back(axis.stride);
    gaps.push_back(axis.dilation - 1);
    before.push_back(axis.pad_before);
    after.push_back(axis.pad_after);
  }
  std::vector<int64_t> weight_shape = args.weight().shape().to_vector();
  if (args.groups() != 1) {
    weight_shape[0] /= args.groups();
    weight_shape.insert(weight_shape.begin(), args.groups());
  }
  const auto channels_last = [](sdk::Operand image) {
    return strided_layout(image.shape(), channels_last_strides(image.shape()));
  };

  const ThreadBudget budget(threads);
  const dnnl::primitive_desc descriptor = describe<dnnl::convolution_forward>(
      engine(), attributes(), dnnl::prop_kind::forward_inference,
      dnnl::algorithm::convolution_direct, channels_last(args.x()), any_layout(weight_shape),
      args.bias() ? strided_layout({args.out().extent(1)}, {1}) : dnnl::memory::desc(),
      channels_last(args.out()), strides, gaps, before, after);
  if (!descriptor) return nullptr;
  return std::make_unique<Primitive>(descriptor,
                                     strided_layout(weight_shape, row_major_strides(weight_shape)),
                                     args.weight().is_constant(), threads);
}

}  // namespace opdock::cpu::onednn
