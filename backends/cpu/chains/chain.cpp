#include "chains/chain.hpp"

#include <optional>
#include <utility>

#include "chains/chain_sum.hpp"
#include "layout/stage.hpp"
#include "layout/tiling.hpp"
#include "machine/cache_line.hpp"
#include "machine/threads.hpp"

namespace opdock::cpu {
namespace {

constexpr size_t most_input_operands = max_chain_steps * sdk::experimental::ChainNode::max_inputs;

/// The way to the tiles of an operand.
struct Access {
  uint32_t operand;
  size_t pattern;
  /// Bytes for each element of its pattern; 0 if it stays put.
  int64_t step;
  Stage stage;

  std::byte* tile(const od_operand* const* operands, const Offsets& offsets) const {
    return sdk::Operand(operands[operand]).data() + offsets[pattern] * step;
  }
};

/// The largest tile of which all the buffers in use stay in the first level cache.
int64_t capacity_for(const sdk::experimental::Chain& chain, const ChainProgram& program,
                     const sdk::experimental::StridePatterns& patterns) {
  constexpr int64_t room = 24 << 10;
  int64_t buffers = program.buffer_count;
  for (const sdk::experimental::ChainOperand& operand : chain.inputs)
    buffers +=
        is_half(operand.dtype) || operand.stays_put() || patterns.number_of(operand) != 0 ? 1 : 0;
  int64_t capacity = 1024;
  while (capacity > 256 && capacity * buffers * program.element_bytes > room) capacity /= 2;
  return capacity;
}

class ChainKernel final : public sdk::Prepared {
 public:
  ChainKernel(const sdk::experimental::Chain& chain, ChainProgram program,
              const sdk::experimental::StridePatterns& patterns, Ints shape, int thread_budget,
              std::optional<ChainSum> sum = {})
      : tiling_(patterns.axes(shape), capacity_for(chain, program, patterns)),
        inputs_(accesses(chain.inputs, patterns)),
        outputs_(accesses(chain.outputs, patterns)),
        steps_(std::move(program.steps)),
        args_(std::move(program.args)),
        sum_(sum),
        threads_(threads_for(tiling_.element_count() * std::ssize(steps_), thread_budget)),
        buffer_bytes_(in_whole_cache_lines(tiling_.largest_tile().size() * program.element_bytes)),
        part_bytes_(buffer_bytes_ * (std::ssize(inputs_) + program.buffer_count)) {
    calls_.reserve(steps_.size());
    for (const ChainStep& step : steps_) {
      calls_.push_back({.struct_size = sizeof(od_invocation),
                        .arg_count = step.arg_count,
                        .args = &args_[step.first_arg]});
    }
  }

  uint64_t workspace_bytes() const {
    const int64_t totals = sum_ ? sum_->output_count() * int64_t{sizeof(double)} : 0;
    return static_cast<uint64_t>(threads_ * (part_bytes_ + totals));
  }

  void run(const sdk::Invocation& call) const override {
    if (sum_) return run_with_sum(call, *sum_);
    if (tiling_.tile_count() == 1) return run_only_tile(*call.raw(), call.workspace());
    parallel_for(threads_, tiling_.tile_count(), [&](int64_t begin, int64_t end, int part) {
      run_tiles(*call.raw(), call.workspace() + part * part_bytes_, begin, end,
                [](const auto&...) {});
    });
  }

 private:
  /// Where the tile of each step, of a sum and then of each input is, dense and as computed.
  using Places = std::array<const void*, max_chain_steps + 1 + most_input_operands>;

  std::vector<Access> accesses(const std::vector<sdk::experimental::ChainOperand>& operands,
                               const sdk::experimental::StridePatterns& patterns) const {
    std::vector<Access> all;
    all.reserve(operands.size());
    for (const sdk::experimental::ChainOperand& operand : operands) {
      const size_t pattern = patterns.number_of(operand);
      const int64_t step = sdk::experimental::StridePatterns::step_of(operand);
      const TileStrides strides = tiling_.strides(pattern);
      all.push_back({operand.operand, pattern, step,
                     Stage(operand.dtype, {strides.row * step, strides.column * step})});
    }
    return all;
  }

  void run_with_sum(const sdk::Invocation& call, const ChainSum& sum) const {
    auto* const totals = reinterpret_cast<double*>(call.workspace() + threads_ * part_bytes_);
    std::fill_n(totals, threads_ * sum.output_count(), 0);
    const size_t pattern = outputs_[0].pattern;
    const uint32_t terms = steps_.back().inputs[0];
    parallel_for(threads_, tiling_.tile_count(), [&](int64_t begin, int64_t end, int part) {
      run_tiles(*call.raw(), call.workspace() + part * part_bytes_, begin, end,
                [&](const Places& places, const Offsets& offsets, TileShape shape) {
                  sum.add(totals + part * sum.output_count() + offsets[pattern],
                          tiling_.strides(pattern), static_cast<const float*>(places[terms]),
                          shape);
                });
    });
    sum.finish(call.output().data<float>(), totals, threads_);
  }

  void run_only_tile(const od_invocation& call, std::byte* buffers) const {
    constexpr Offsets origin{};
    const TileShape shape = tiling_.largest_tile();
    Places places;
    const void** place = &places[steps_.size()];
    for (const Access& input : inputs_) {
      *place++ = input.stage.read(input.tile(call.args[0].as.operands, origin), shape, buffers);
      buffers += buffer_bytes_;
    }
    run_links(call, places, buffers, origin, shape);
  }

  template <class AfterSteps>
  void run_tiles(const od_invocation& call, std::byte* buffers, int64_t begin, int64_t end,
                 AfterSteps after_steps) const {
    Places places;
    // The tile in each input's buffer, so that a broadcast row or number is staged once.
    std::array<const std::byte*, most_input_operands> staged;
    TileShape staged_shape;
    tiling_.for_each(begin, end, [&](const Offsets& offsets, TileShape shape) {
      if (std::exchange(staged_shape, shape) != shape)
        std::fill_n(staged.begin(), inputs_.size(), nullptr);
      std::byte* buffer = buffers;
      for (size_t i = 0; i < inputs_.size(); ++i, buffer += buffer_bytes_) {
        const std::byte* source = inputs_[i].tile(call.args[0].as.operands, offsets);
        if (std::exchange(staged[i], source) != source)
          places[steps_.size() + i] = inputs_[i].stage.read(source, shape, buffer);
      }
      run_links(call, places, buffer, offsets, shape);
      after_steps(places, offsets, shape);
    });
  }

  void run_links(const od_invocation& call, Places& places, std::byte* buffers,
                 const Offsets& offsets, TileShape shape) const {
    const int64_t count = shape.size();
    const od_invocation* attributes = calls_.data();
    const void** place = places.data();
    for (const ChainStep& step : steps_) {
      if (step.loop == nullptr) return;
      std::array<const void*, sdk::experimental::ChainNode::max_inputs> sources;
      for (uint32_t i = 0; i < step.input_count; ++i) sources[i] = places[step.inputs[i]];
      std::byte* buffer = buffers + step.buffer * buffer_bytes_;
      void* result = buffer;
      if (step.output == ChainStep::no_output) {
        step.loop(result, sources.data(), count, attributes++);
      } else {
        const Access& output = outputs_[step.output];
        std::byte* target = output.tile(call.outputs, offsets);
        result = output.stage.place_for(target, shape, buffer);
        step.loop(result, sources.data(), count, attributes++);
        output.stage.write(target, shape, buffer);
      }
      *place++ = result;
      if (step.narrow == nullptr) continue;
      void* halves = buffer + count * sizeof(float);
      step.narrow(halves, &result, count, nullptr);
      step.widen(result, &halves, count, nullptr);
    }
  }

  Tiling tiling_;
  std::vector<Access> inputs_;
  std::vector<Access> outputs_;
  std::vector<ChainStep> steps_;
  std::vector<od_value> args_;
  /// For each step, a call that holds its attributes.
  std::vector<od_invocation> calls_;
  std::optional<ChainSum> sum_;
  int threads_;
  int64_t buffer_bytes_;
  int64_t part_bytes_;
};

std::unique_ptr<ChainKernel> elementwise_chain(sdk::Subgraph region,
                                               const sdk::Invocation& signature,
                                               sdk::Preparation& preparation) {
  const sdk::experimental::Chain chain(region, signature, preparation);
  return std::make_unique<ChainKernel>(chain, ChainProgram(region, chain),
                                       sdk::experimental::StridePatterns(chain),
                                       signature.output().shape(), signature.threads());
}

/// Its only output is that of its last node, whose strides are 0 along the reduced axes.
std::unique_ptr<ChainKernel> chain_with_sum(sdk::Subgraph region,
                                            const sdk::Invocation& signature) {
  if (!signature.output().is_row_major()) sdk::decline("the sums are not row-major");
  // With outputs that are not free, the chain chooses no layouts.
  od_preparation fixed_outputs{.struct_size = sizeof(od_preparation)};
  sdk::Preparation unused(&fixed_outputs);
  const sdk::experimental::Chain chain(region, signature, unused);
  const od_node& last = region.node(region.node_count() - 1);
  const sdk::Invocation call(last.call);
  const ChainSum sum(call, source_of(last).kind == LoopSource::Kind::mean);
  // Tiles follow the first pattern, which has to be that of the input that moves along most axes.
  sdk::experimental::Chain led_by_input = chain;
  led_by_input.outputs.insert(led_by_input.outputs.begin(),
                              std::ranges::min(chain.inputs, {}, [](const auto& input) {
                                return std::ranges::count(input.strides, 0);
                              }));
  return std::make_unique<ChainKernel>(
      chain, ChainProgram(region, chain), sdk::experimental::StridePatterns(led_by_input),
      call.operand(0).shape(), std::min<int>(signature.threads(), sum.most_threads()), sum);
}

}  // namespace

std::unique_ptr<sdk::Prepared> compile_chain(sdk::Subgraph region, const sdk::Invocation& signature,
                                             sdk::Preparation& preparation) {
  const bool has_sum = source_of(region.node(region.node_count() - 1)).is_reduction();
  auto kernel = has_sum ? chain_with_sum(region, signature)
                        : elementwise_chain(region, signature, preparation);
  preparation.add_prepared_bytes(region.node_count() * (sizeof(ChainStep) + sizeof(od_invocation)));
  preparation.request_workspace(kernel->workspace_bytes());
  return kernel;
}

}  // namespace opdock::cpu
