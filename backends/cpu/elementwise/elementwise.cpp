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

/// For operands that are all row-major, on one thread: what a tiny call costs is decided here.
template <uint32_t input_count>
class OneLoopKernel final : public sdk::Prepared {
 public:
  OneLoopKernel(Loop loop, int64_t count) : loop_(loop), count_(count) {}

  void run(const sdk::Invocation& call) const override {
    std::array<const void*, input_count> inputs;
    for (uint32_t i = 0; i < input_count; ++i) inputs[i] = call.operand(i).data();
    loop_(call.output().data(), inputs.data(), count_, call.raw());
  }

 private:
  Loop loop_;
  int64_t count_;
};

/// Null unless one call of the loop does it all.
std::unique_ptr<sdk::Prepared> as_one_loop(Loop loop, size_t input_count,
                                           const sdk::Invocation& call, bool as_stored) {
  const auto is_direct = [&](sdk::Operand operand) {
    return operand.is_row_major() && (as_stored || !is_half(operand.dtype()));
  };
  const int64_t count = call.output().element_count();
  if (!is_direct(call.output()) || threads_for(count, call.threads()) > 1) return nullptr;
  for (uint32_t i = 0; i < input_count; ++i) {
    if (!is_direct(call.operand(i))) return nullptr;
  }
  switch (input_count) {
    case 1: return std::make_unique<OneLoopKernel<1>>(loop, count);
    case 2: return std::make_unique<OneLoopKernel<2>>(loop, count);
    case 3: return std::make_unique<OneLoopKernel<3>>(loop, count);
    default: return nullptr;
  }
}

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
      threads_(threads_for(tiling_.element_count(), thread_budget)) {
  bool is_dense = tiling_.is_one_row();
  for (size_t i = 0; i < dtypes.size(); ++i) {
    stages_.at(i) = Stage(dtypes[i], tiling_.strides(i));
    is_dense = is_dense && stages_[i].is_direct(tiling_.largest_tile());
  }
  if (is_dense) {
    walk_ = &Elementwise::run_dense;
  } else if (tiling_.tile_count() == 1) {
    walk_ = &Elementwise::run_one_tile;
  }
}

void Elementwise::run_dense(std::byte* out, const void* const* inputs,
                            const od_invocation* call) const {
  constexpr int64_t grain = 64;  // Threads share no cache line, and only the last has a tail.
  const int64_t count = tiling_.element_count();
  parallel_for(threads_, ceil_div(count, grain), [&](int64_t begin, int64_t end, int /*part*/) {
    const int64_t first = begin * grain;
    std::array<const void*, max_inputs> parts;
    for (size_t i = 0; i < input_count_; ++i) {
      parts[i] = static_cast<const std::byte*>(inputs[i]) + first * tiling_.strides(i + 1).column;
    }
    loop_(out + first * tiling_.strides(0).column, parts.data(),
          std::min(end * grain, count) - first, call);
  });
}

void Elementwise::run_one_tile(std::byte* out, const void* const* inputs,
                               const od_invocation* call) const {
  const TileShape shape = tiling_.largest_tile();
  std::array<StageBuffer<tile_capacity>, max_operands> buffers;
  std::array<const void*, max_inputs> dense;
  for (size_t i = 0; i < input_count_; ++i) {
    dense[i] =
        stages_[i + 1].read(static_cast<const std::byte*>(inputs[i]), shape, buffers[i + 1].bytes);
  }
  loop_(stages_[0].place_for(out, shape, buffers[0].bytes), dense.data(), shape.size(), call);
  stages_[0].write(out, shape, buffers[0].bytes);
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
  if (auto kernel = as_one_loop(loop, input_count, call, as_stored)) return kernel;
  const sdk::Operand out = call.output();
  const size_t operand_count = input_count + 1;
  std::array<sdk::Operand, max_operands> operands{out};
  sdk::Operand largest = call.operand(0);
  for (uint32_t i = 0; i < input_count; ++i) {
    operands.at(i + 1) = call.operand(i);
    if (distinct_elements(call.operand(i)) > distinct_elements(largest)) largest = call.operand(i);
  }
  Axes axes = axes_of(out.shape(), operands);
  if (preparation.outputs_are_free() && !largest.is_row_major()) {
    choose_output_strides(preparation, out, strides_like(out.shape(), largest), axes);
  }
  std::array<DType, max_operands> dtypes{};
  for (size_t i = 0; i < operand_count; ++i) {
    dtypes[i] = as_stored && is_half(operands[i].dtype()) ? DType::u16 : operands[i].dtype();
  }
  return std::make_unique<ElementwiseKernel>(
      Elementwise(loop, std::move(axes), {dtypes.data(), operand_count}, call.threads()),
      input_count);
}

}  // namespace opdock::cpu
