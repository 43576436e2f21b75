// concat and pad, which fill their output box by box.
#include "kernels/movement.hpp"
#include "layout/strided_copy.hpp"

namespace opdock::cpu {
namespace {

/// A copy into a part of the output.
struct OutputBox {
  OutputBox(sdk::Operand out, Ints corner, Ints shape, sdk::Operand source, int threads)
      : copy(axes_of(shape, {out, source}), out.dtype(), threads) {
    for (int64_t axis = 0; axis < out.rank(); ++axis)
      offset += corner[axis] * byte_stride(out, axis);
  }

  void fill(sdk::Operand out, const void* source) const { copy.run(out.data() + offset, source); }

  StridedCopy copy;
  int64_t offset = 0;
};

/// So that channels-last data stays channels-last.
void follow_layout(sdk::Operand out, sdk::Operand model, sdk::Preparation& preparation) {
  if (preparation.outputs_are_free() && !model.is_row_major())
    preparation.request_strides(out, strides_like(out.shape(), model));
}

class ConcatKernel final : public sdk::Prepared {
 public:
  explicit ConcatKernel(const sdk::ConcatArgs& args) {
    std::vector<int64_t> corner(args.out().shape().size());
    for (const sdk::Operand part : args.parts()) {
      boxes_.emplace_back(args.out(), corner, part.shape(), part, args.threads());
      corner[args.axis()] += part.extent(args.axis());
    }
  }

  void run(const sdk::Invocation& call) const override {
    const od_operand* const* parts = call.raw()->args[0].as.operands;
    for (size_t i = 0; i < boxes_.size(); ++i) {
      const sdk::Operand part(parts[i]);
      if (part.element_count() != 0) boxes_[i].fill(call.output(), part.data());
    }
  }

 private:
  std::vector<OutputBox> boxes_;
};

class PadKernel final : public sdk::Prepared {
 public:
  explicit PadKernel(const sdk::PadArgs& args)
      : inside_(args.out(), args.pads(), args.x().shape(), args.x(), args.threads()) {
    // Each axis in turn cuts its two borders off what is left.
    std::vector<int64_t> shape = args.out().shape().to_vector();
    std::vector<int64_t> corner(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto narrow = [&](int64_t start, int64_t extent) {
        corner[axis] = start;
        shape[axis] = extent;
      };
      const auto add_border = [&](int64_t start, int64_t extent) {
        narrow(start, extent);
        if (element_count(shape) != 0)
          borders_.emplace_back(args.out(), corner, shape, sdk::Operand(), args.threads());
      };
      const int64_t before = args.pads()[axis];
      add_border(0, before);
      add_border(before + args.x().shape()[axis], args.pads()[shape.size() + axis]);
      narrow(before, args.x().shape()[axis]);
    }
  }

  void run(const sdk::Invocation& call) const override {
    const sdk::PadArgs args(call.raw());
    alignas(8) const std::array<std::byte, 8> zero{};
    const std::byte* value = args.value() ? args.value().data() : zero.data();
    for (const OutputBox& border : borders_) border.fill(args.out(), value);
    if (args.x().element_count() != 0) inside_.fill(args.out(), args.x().data());
  }

 private:
  OutputBox inside_;
  std::vector<OutputBox> borders_;
};

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> concat(const sdk::ConcatArgs& args, sdk::Preparation& preparation) {
  follow_layout(args.out(), std::ranges::max(args.parts(), {}, &sdk::Operand::element_count),
                preparation);
  preparation.add_prepared_bytes(args.parts().size() * sizeof(OutputBox));
  return std::make_unique<ConcatKernel>(args);
}

std::unique_ptr<sdk::Prepared> pad(const sdk::PadArgs& args, sdk::Preparation& preparation) {
  follow_layout(args.out(), args.x(), preparation);
  return std::make_unique<PadKernel>(args);
}

}  // namespace kernels
}  // namespace opdock::cpu
