#include "elementwise/elementwise.hpp"

#include <utility>

#include "machine/threads.hpp"

namespace opdock::cpu {
namespace {

constexpr int64_t tile_capacity = 1024;
constexpr size_t max_inputs = max_operands - 1;

/// Remembers the tile in its buffer, so that a broadcast row or number is staged once.
class InputBuffer {
 public:
  const void* read(const Stage& stage, const std::byte* source, TileShape shape) {
    if (stage.is_direct(shape)) return source;
    if (source != source_ || shape != shape_) {
      stage.load(buffer_.bytes, source, shape);
      source_ = source;
      shape_ = shape;
    }
    return buffer_.bytes;
  }

 private:
  StageBuffer<tile_capacity> buffer_;
  const std::byte* source_ = nullptr;
  TileShape shape_;
};

class ElementwiseKernel final : public sdk::Prepared {
 public:
  ElementwiseKernel(Elementwise elementwise, size_t input_count)
      : elementwise_(std::move(elementwise)), input_count_(input_count) {}

  void run(const sdk::Invocation& call) const override {
    std::array<const void*, max_inputs> inputs;
    for (uint32_t i = 0; i < input_count_; ++i) inputs[i] = call.operand(i).data();
    elementwise_.run(call.output().data(), inputs.data(), call.raw());
  }

 private:
  Elementwise elementwise_;
  size_t input_count_;
};

int64_t distinct_elements(sdk::Operand operand) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    if (operand.stride(axis) != 0) count *= operand.extent(axis);
  }
  return count;
}

}  // namespace

Elementwise::Elementwise(Loop loop, Axes axes, List<DType> dtypes, int thread_budget)
    : loop_(loop),
      tiling_(std::move(axes), tile_capacity),
      input_count_(dtypes.size() - 1),
      threads_(threads_for(tiling_.element_count(), thread_budget)),
      is_one_direct_tile_(tiling_.tile_count() == 1) {
  for (size_t i = 0; i < dtypes.size(); ++i) {
    stages_.at(i) = Stage(dtypes[i], tiling_.strides(i));
    is_one_direct_tile_ = is_one_direct_tile_ && stages_[i].is_direct(tiling_.largest_tile());
  }
}

void Elementwise::run_tiles(std::byte* out, const void* const* inputs,
                            const od_invocation* call) const {
  parallel_for(threads_, tiling_.tile_count(), [&](int64_t begin, int64_t end, int /*part*/) {
    std::array<InputBuffer, max_inputs> buffers;
    StageBuffer<tile_capacity> results;
    tiling_.for_each(begin, end, [&](const Offsets& offsets, TileShape shape) {
      std::array<const void*, max_inputs> dense;
      for (size_t i = 0; i < input_count_; ++i) {
        const std::byte* source = static_cast<const std::byte*>(inputs[i]) + offsets[i + 1];
        dense[i] = buffers[i].read(stages_[i + 1], source, shape);
      }
      std::byte* target = out + offsets[0];
      loop_(stages_[0].place_for(target, shape, results.bytes), dense.data(), shape.size(), call);
      stages_[0].write(target, shape, results.bytes);
    });
  });
}

std::unique_ptr<sdk::Prepared> prepare_elementwise(Loop loop, size_t input_count,
                                                   const sdk::Invocation& call,
                                                   sdk::Preparation& preparation, bool as_stored) {
  const sdk::Operand out = call.output();
  std::vector<sdk::Operand> operands{out};
  sdk::Operand largest = call.operand(0);
  for (uint32_t i = 0; i < input_count; ++i) {
    operands.push_back(call.operand(i));
    if (distinct_elements(call.operand(i)) > distinct_elements(largest)) largest = call.operand(i);
  }
  Axes axes = axes_of(out.shape(), operands);
  if (preparation.outputs_are_free()) {
    choose_output_strides(preparation, out, strides_like(out.shape(), largest), axes);
  }
  std::vector<DType> dtypes;
  dtypes.reserve(operands.size());
  for (const sdk::Operand operand : operands) {
    dtypes.push_back(as_stored && is_half(operand.dtype()) ? DType::u16 : operand.dtype());
  }
  return std::make_unique<ElementwiseKernel>(
      Elementwise(loop, std::move(axes), dtypes, call.threads()), input_count);
}

}  // namespace opdock::cpu
