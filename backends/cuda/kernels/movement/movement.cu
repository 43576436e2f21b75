// The tiled transpose, gather, scatter, the boxes of concat and pad, and iota.
#include "kernels/device/element.cuh"
#include "kernels/device/threads.cuh"
#include "kernels/movement/boxes.hpp"
#include "kernels/movement/movement.hpp"
#include "kernels/movement/scatter.cuh"

namespace opdock::gpu {
namespace {

template <class Word, int edge>
__global__ void __launch_bounds__(block_threads)
    transpose_tiles(const TransposePlan plan, std::byte* out, const std::byte* x) {
  using Plan = TransposePlan;
  constexpr int lines_at_once = block_threads / edge;
  constexpr int rounds = edge / lines_at_once;
  // One more bank to each line, so that the elements of a column are in different ones.
  constexpr int padding = sizeof(Word) < 4 ? 4 / sizeof(Word) : 1;
  __shared__ Word tile[edge][edge + padding];
  const int along = static_cast<int>(threadIdx.x % edge);
  const int first_line = static_cast<int>(threadIdx.x / edge);

  for (int64_t step = blockIdx.x; step < plan.tiles.size(); step += gridDim.x) {
    const Offsets<3> corner = plan.tiles.at(step);
    const int64_t rows_left = plan.rows - corner[Plan::row];
    const int64_t columns_left = plan.columns - corner[Plan::column];
    Offsets<2> start = plan.planes.at(corner[Plan::plane]);
    start.advance(plan.row_strides, corner[Plan::row]);
    start.advance(plan.column_strides, corner[Plan::column]);

    const int64_t source = start[Plan::x] + along * plan.row_strides[Plan::x];
    Word words[rounds] = {};
#pragma unroll
    for (int i = 0; i < rounds; ++i) {
      const int column = first_line + i * lines_at_once;
      if (along < rows_left && column < columns_left) {
        words[i] = read<Word>(x + source + column * plan.column_strides[Plan::x]);
      }
    }
#pragma unroll
    for (int i = 0; i < rounds; ++i) tile[along][first_line + i * lines_at_once] = words[i];
    __syncthreads();

    const int64_t target = start[Plan::out] + along * plan.column_strides[Plan::out];
#pragma unroll
    for (int i = 0; i < rounds; ++i) {
      const int row = first_line + i * lines_at_once;
      if (row < rows_left && along < columns_left) {
        write<Word>(out + target + row * plan.row_strides[Plan::out], tile[row][along]);
      }
    }
    __syncthreads();
  }
}

template <class Word>
void launch_transpose(const TransposePlan& plan, const sdk::Invocation& call) {
  constexpr int edge = TransposePlan::tile_edge(sizeof(Word));
  transpose_tiles<Word, edge><<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
      plan, call.output().data(), call.operand(0).data());
  check_launch();
}

struct alignas(16) WidestWord {
  uint32_t parts[4];
};

/// A bad index gives zeros, and is recorded.
template <class Word>
__global__ void __launch_bounds__(block_threads)
    gather_words(const GatherPlan plan, std::byte* out, const std::byte* x,
                 const std::byte* indices, ErrorWord* error_word) {
  for_each_item(plan.words.size(), [&](int64_t item) {
    const Offsets<3> at = plan.words.at(item);
    const int64_t index = read<int64_t>(indices + at[GatherPlan::indices]);
    Word word{};
    if (index >= -plan.extent && index < plan.extent) {
      const int64_t position = index < 0 ? index + plan.extent : index;
      word = fetch<Word>(x + at[GatherPlan::x] + position * plan.stride);
    } else {
      error_word->record_bad_index(index, plan.extent);
    }
    write<Word>(out + at[GatherPlan::out], word);
  });
}

template <class Word>
void launch_gather(const GatherPlan& plan, const sdk::Invocation& call) {
  gather_words<Word><<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(
      plan, call.output().data(), call.operand(0).data(), call.operand(1).data(),
      error_word_of(call));
  check_launch();
}

__global__ void __launch_bounds__(block_threads)
    scatter_in_order(const ScatterPlan plan, const Scatter scatter) {
  for_each_item(plan.each_source.size(),
                [&](int64_t item) { scatter.run_in_order(plan, plan.each_source.at(item)); });
}

__global__ void __launch_bounds__(block_threads)
    scatter_in_batches(const ScatterPlan plan, const Scatter scatter) {
  scatter.run_batches(plan);
}

__global__ void __launch_bounds__(block_threads)
    locate_targets(const ScatterPlan plan, const Scatter scatter) {
  for_each_item(plan.each_source.size(),
                [&](int64_t item) { scatter.locate(plan, plan.each_source.at(item)); });
}

__global__ void __launch_bounds__(block_threads)
    scatter_sorted(const ScatterPlan plan, const Scatter scatter) {
  for_each_item(plan.each_update.size(),
                [&](int64_t item) { scatter.run_sorted(plan, plan.each_update.at(item)); });
}

__global__ void __launch_bounds__(block_threads)
    scatter_at_once(const ScatterPlan plan, const Scatter scatter, const Scatter::Pass pass) {
  for_each_item(plan.each_update.size(),
                [&](int64_t item) { scatter.run_pass(plan, plan.each_update.at(item), pass); });
}

__global__ void __launch_bounds__(block_threads)
    fill_boxes(const BoxesPlan plan, const BoxSources sources, std::byte* out) {
  for_each_item(plan.items, [&](int64_t item) {
    int index = 0;
    const std::byte* source = sources.of[0];
#pragma unroll
    for (int i = 1; i < BoxesPlan::capacity; ++i) {
      if (i >= plan.count || item < plan.boxes[i].first_item) continue;
      index = i;
      source = sources.of[i];
    }
    const BoxesPlan::Box& box = plan.boxes[index];
    const Offsets<2> at = box.words.at(item - box.first_item);
    const auto move = [&](auto word) {
      using Word = decltype(word);
      if (source != nullptr) word = fetch<Word>(source + at[BoxesPlan::source]);
      write<Word>(out + box.corner + at[BoxesPlan::out], word);
    };
    switch (box.word_size) {
      case 1: return move(uint8_t{});
      case 2: return move(uint16_t{});
      case 4: return move(uint32_t{});
      case 8: return move(uint64_t{});
      default: return move(WidestWord{});
    }
  });
}

__global__ void __launch_bounds__(block_threads) count_up(const IotaPlan plan, std::byte* out) {
  for_each_item(plan.count, [&](int64_t item) {
    write<Any<int64_t>>(out + item * plan.stride, item, plan.dtype);
  });
}

}  // namespace

Launcher<TransposePlan> transpose_launcher(size_t element_size) {
  switch (element_size) {
    case 1: return launch_transpose<uint8_t>;
    case 2: return launch_transpose<uint16_t>;
    case 4: return launch_transpose<uint32_t>;
    case 8: return launch_transpose<uint64_t>;
    default: return nullptr;
  }
}

Launcher<GatherPlan> gather_launcher(int64_t word_size) {
  switch (word_size) {
    case 1: return launch_gather<uint8_t>;
    case 2: return launch_gather<uint16_t>;
    case 4: return launch_gather<uint32_t>;
    case 8: return launch_gather<uint64_t>;
    case 16: return launch_gather<WidestWord>;
    default: return nullptr;
  }
}

void launch_scatter(const ScatterPlan& plan, const std::optional<SortPlan>& sort,
                    const sdk::Invocation& call) {
  using Method = ScatterPlan::Method;
  using Pass = Scatter::Pass;
  auto* const workspace = call.workspace<std::byte>();
  Scatter scatter{call.output().data(), call.operand(1).data(), call.operand(2).data(), workspace,
                  error_word_of(call)};
  const cudaStream_t stream = stream_of(call);
  const Grid updates = one_thread_each(plan.each_update.size());
  const Grid sources = one_thread_each(plan.each_source.size());
  if (sort) {
    const int64_t slot_bytes = plan.each_source.size() * ScatterPlan::slot_size;
    scatter.sorted_turns = workspace + sort->workspace_bytes();
    scatter.sorted_positions = scatter.sorted_turns + 2 * slot_bytes;
    scatter.slots = scatter.sorted_positions + slot_bytes;
    locate_targets<<<sources.blocks, sources.threads, 0, stream>>>(plan, scatter);
    check_launch();
    launch_sort(*sort, {scatter.slots, scatter.sorted_positions, scatter.sorted_turns, workspace},
                stream);
    scatter_sorted<<<updates.blocks, updates.threads, 0, stream>>>(plan, scatter);
    return check_launch();
  }

  const auto launch_pass = [&](Pass pass) {
    scatter_at_once<<<updates.blocks, updates.threads, 0, stream>>>(plan, scatter, pass);
    check_launch();
  };
  if (plan.method == Method::last_writer) {
    for (const Pass pass : {Pass::clear, Pass::claim, Pass::write_if_last}) launch_pass(pass);
    return;
  }
  if (plan.widens) launch_pass(Pass::widen);
  if (plan.method == Method::batched) {
    const unsigned blocks = one_block_each(plan.each_source.size()).blocks;
    const unsigned threads = one_thread_each(plan.turns).threads;
    scatter_in_batches<<<blocks, threads, 0, stream>>>(plan, scatter);
  } else {
    scatter_in_order<<<sources.blocks, sources.threads, 0, stream>>>(plan, scatter);
  }
  check_launch();
  if (plan.widens) launch_pass(Pass::narrow);
}

void launch_boxes(const BoxesPlan& plan, const BoxSources& sources, const sdk::Invocation& call) {
  fill_boxes<<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(plan, sources,
                                                                          call.output().data());
  check_launch();
}

void launch_iota(const IotaPlan& plan, const sdk::Invocation& call) {
  count_up<<<plan.grid.blocks, plan.grid.threads, 0, stream_of(call)>>>(plan, call.output().data());
  check_launch();
}

}  // namespace opdock::gpu
