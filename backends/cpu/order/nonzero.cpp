// nonzero. The size of its result is known only as it runs, so nothing is prepared.
#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "elementwise/cast.hpp"
#include "kernels/search.hpp"
#include "layout/loop_nest.hpp"
#include "layout/stage.hpp"

namespace opdock::cpu {
namespace {

constexpr int64_t piece_length = 1024;

/// Calls `visit(first, flags)` for pieces of x in row-major order. A flag is 1 unless its element
/// is zero, and `first` is the position of the first.
template <class Visit>
void for_each_piece(sdk::Operand x, Visit visit) {
  if (x.element_count() == 0) return;
  LoopNest rows(axes_of(x.shape(), {x}));
  const Axis row = rows.take_innermost();
  const Stage stage(x.dtype(), {0, row.strides[0]});
  const Loop to_flags = find_cast_loop(x.dtype(), DType::boolean);
  StageBuffer<piece_length> buffer;
  std::array<uint8_t, piece_length> flags;
  for (int64_t i = 0, count = rows.size(); i < count; ++i) {
    const std::byte* start = x.data() + rows.at(i)[0];
    for (int64_t j = 0; j < row.extent; j += piece_length) {
      const int64_t length = std::min(piece_length, row.extent - j);
      const void* elements = stage.read(start + j * row.strides[0], {1, length}, buffer.bytes);
      to_flags(flags.data(), &elements, length, nullptr);
      visit(i * row.extent + j, std::span<const uint8_t>(flags).first(length));
    }
  }
}

/// Writes where the flags are set, and gives how many are. No branch follows a single flag, since
/// those are often random.
size_t find_places(std::span<const uint8_t> flags, uint16_t* places) {
  size_t count = 0;
  for (size_t start = 0; start < flags.size(); start += sizeof(uint64_t)) {
    const size_t end = std::min(start + sizeof(uint64_t), flags.size());
    uint64_t group = 1;
    if (end - start == sizeof(group)) std::memcpy(&group, &flags[start], sizeof(group));
    if (group == 0) continue;
    for (size_t i = start; i < end; ++i) {
      places[count] = static_cast<uint16_t>(i);
      count += flags[i];
    }
  }
  return count;
}

}  // namespace

void kernels::nonzero(const sdk::NonzeroArgs& args) {
  const sdk::Operand x = args.x();
  int64_t count = 0;
  for_each_piece(x, [&](int64_t /*first*/, std::span<const uint8_t> flags) {
    uint16_t set = 0;
#pragma omp simd reduction(+ : set)
    for (size_t i = 0; i < flags.size(); ++i) set += flags[i];
    count += set;
  });
  auto* out = args.allocate_output(0, {x.rank(), count}).data<int64_t>();
  if (x.rank() == 0 || count == 0) return;

  const int64_t last = x.rank() - 1;
  const int64_t width = x.extent(last);
  // The position at which the current row starts, and its indices.
  int64_t row_start = 0;
  std::vector<int64_t> row(static_cast<size_t>(last));
  for_each_piece(x, [&](int64_t first, std::span<const uint8_t> flags) {
    std::array<uint16_t, piece_length> places;
    const size_t found = find_places(flags, places.data());
    for (size_t i = 0; i < found;) {
      if (const int64_t position = first + places[i]; position - row_start >= width) {
        int64_t rest = position / width;
        row_start = rest * width;
        for (int64_t axis = last; axis-- > 0; rest /= x.extent(axis))
          row[axis] = rest % x.extent(axis);
      }
      int64_t in_row = 0;
      for (const int64_t shift = first - row_start; i < found && shift + places[i] < width; ++i)
        out[last * count + in_row++] = shift + places[i];
      for (int64_t axis = 0; axis < last; ++axis)
        std::fill_n(out + axis * count, in_row, row[axis]);
      out += in_row;
    }
  });
}

}  // namespace opdock::cpu
