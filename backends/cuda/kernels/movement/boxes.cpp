#include "kernels/movement/boxes.hpp"

#include "kernels/movement.hpp"
#include "kernels/movement/words.hpp"

namespace opdock::gpu {
namespace {

class BoxesKernel final : public sdk::Prepared {
 public:
  /// Gives an operand of a call by the number that `add` was told.
  using FindSource = sdk::Operand (*)(const sdk::Invocation& call, uint32_t source);

  explicit BoxesKernel(FindSource find_source) : find_source_(find_source) {}

  /// The source is broadcast to `shape`, and lands in the output from the index `corner` on.
  void add(const sdk::Invocation& call, uint32_t source, Ints shape, Ints corner) {
    if (element_count(shape) == 0) return;
    if (launches_.empty() || launches_.back().plan.count == BoxesPlan::capacity) {
      launches_.emplace_back();
    }
    BoxesPlan& plan = launches_.back().plan;
    launches_.back().sources.push_back(source);
    BoxesPlan::Box& box = plan.boxes[plan.count++];

    const sdk::Operand from = find_source_(call, source);
    sdk::Axes axes = sdk::axes_of(shape, {call.output(), from});
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      box.corner += corner[axis] * axes[axis].strides[BoxesPlan::out];
    }
    box.word_size = static_cast<int>(merge_into_words(axes, call.output(), from, box.corner));
    box.words = Walk<2>(axes);
    box.first_item = plan.items;
    plan.items += box.words.size();
    plan.grid = one_thread_each(plan.items);
  }

  void run(const sdk::Invocation& call) const override {
    for (const Launch& launch : launches_) {
      BoxSources addresses;
      for (int i = 0; i < launch.plan.count; ++i) {
        addresses.of[i] = address_of(find_source_(call, launch.sources[i]));
      }
      launch_boxes(launch.plan, addresses, call);
    }
  }

 private:
  struct Launch {
    BoxesPlan plan;
    std::vector<uint32_t> sources;
  };

  FindSource find_source_;
  std::vector<Launch> launches_;
};

/// Without the list that `parts()` allocates.
sdk::Operand part(const sdk::Invocation& call, uint32_t index) {
  return sdk::Operand(call.raw()->args[sdk::ConcatArgs::parts_index].as.operands[index]);
}

sdk::Operand argument(const sdk::Invocation& call, uint32_t index) { return call.operand(index); }

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> concat(const sdk::ConcatArgs& args, sdk::Preparation& preparation) {
  preparation.add_prepared_bytes(args.parts().size() * sizeof(Walk<2>));
  auto kernel = std::make_unique<BoxesKernel>(part);
  std::vector<int64_t> corner(args.out().rank());
  uint32_t index = 0;
  for (const sdk::Operand one : args.parts()) {
    kernel->add(args, index++, one.shape(), corner);
    corner[args.axis()] += one.extent(args.axis());
  }
  return kernel;
}

std::unique_ptr<sdk::Prepared> pad(const sdk::PadArgs& args, sdk::Preparation& /*preparation*/) {
  auto kernel = std::make_unique<BoxesKernel>(argument);
  // Each axis peels two slabs off what is left, which ends as the place of x.
  std::vector<int64_t> shape = args.out().shape().to_vector();
  std::vector<int64_t> corner(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t before = args.pads()[axis];
    const int64_t inside = args.x().shape()[axis];
    shape[axis] = before;
    kernel->add(args, sdk::PadArgs::value_index, shape, corner);
    shape[axis] = args.pads()[shape.size() + axis];
    corner[axis] = before + inside;
    kernel->add(args, sdk::PadArgs::value_index, shape, corner);
    shape[axis] = inside;
    corner[axis] = before;
  }
  kernel->add(args, sdk::PadArgs::x_index, shape, corner);
  return kernel;
}

}  // namespace kernels
}  // namespace opdock::gpu
