#include "kernels/movement.hpp"
#include "layout/strided_copy.hpp"

namespace opdock::cpu {
namespace {

class CopyKernel final : public sdk::Prepared {
 public:
  explicit CopyKernel(const sdk::CopyArgs& args)
      : copy_(axes_of(args.x().shape(), {args.out(), args.x()}), args.x().dtype(), args.threads()) {
  }

  void run(const sdk::Invocation& call) const override {
    copy_.run(call.output().data(), call.operand(0).data());
  }

 private:
  StridedCopy copy_;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::copy(const sdk::CopyArgs& args,
                                             sdk::Preparation& /*preparation*/) {
  return std::make_unique<CopyKernel>(args);
}

}  // namespace opdock::cpu
