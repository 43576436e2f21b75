#include "convolution/onednn_convolution.hpp"
#include "machine/threads.hpp"
#include "onednn/primitive.hpp"

namespace opdock::cpu::onednn {
namespace {

/// Whether `strides`, which are an operand's, are as `wanted`; if not, asks for that.
bool ask_for(sdk::Preparation& preparation, sdk::Operand operand, Ints strides, Ints wanted) {
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    if (operand.extent(axis) != 1 && strides[axis] != wanted[axis]) {
      preparation.request_strides(operand, wanted);
      return false;
    }
  }
  return true;
}

void require_layouts(const Convolution& conv, sdk::Preparation& preparation) {
  const bool x_fits =
      ask_for(preparation, conv.x, conv.x.strides(), channels_last_strides(conv.x.shape()));
  const bool weight_fits = ask_for(preparation, conv.weight, conv.weight.strides(),
                                   row_major_strides(conv.weight.shape()));
  const bool out_fits =
      ask_for(preparation, conv.out, conv.out_strides, channels_last_strides(conv.out.shape()));
  if (!x_fits || !weight_fits || !out_fits) {
    sdk::decline("oneDNN wants channels-last images and row-major weights");
  }
}

}  // namespace

std::unique_ptr<Product> make_convolution(const Convolution& conv, sdk::Preparation& preparation,
                                          int threads) {
  // oneDNN takes no empty operand, and some of its kernels keep offsets in 32 bits.
  const int64_t inputs = conv.x.element_count();
  if (inputs == 0 || std::max(inputs, conv.out.element_count()) >= INT32_MAX / 4) return nullptr;
  require_layouts(conv, preparation);

  dnnl::memory::dims strides;
  dnnl::memory::dims gaps;
  dnnl::memory::dims before;
  dnnl::memory::dims after;
  for (const WindowAxis& axis : conv.window) {
    strides.push_back(axis.stride);
    gaps.push_back(axis.dilation - 1);
    before.push_back(axis.pad_before);
    after.push_back(axis.pad_after);
  }
  std::vector<int64_t> weight_shape = conv.weight.shape().to_vector();
  weight_shape[0] /= conv.groups;
  weight_shape.insert(weight_shape.begin(), conv.groups);
  const auto channels_last = [](sdk::Operand image) {
    return strided_layout(image.shape(), channels_last_strides(image.shape()));
  };

  const ThreadBudget budget(threads);
  const dnnl::primitive_desc descriptor = describe<dnnl::convolution_forward>(
      engine(), attributes(), dnnl::prop_kind::forward_inference,
      dnnl::algorithm::convolution_direct, channels_last(conv.x), any_layout(weight_shape),
      channels_last(conv.out), strides, gaps, before, after);
  if (!descriptor) return nullptr;
  return std::make_unique<Primitive>(descriptor,
                                     strided_layout(weight_shape, row_major_strides(weight_shape)),
                                     conv.weight.is_constant(), threads);
}

}  // namespace opdock::cpu::onednn
