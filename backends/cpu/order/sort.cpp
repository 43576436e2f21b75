// sort and top_k.
#include <cstring>

#include "kernels/order.hpp"
#include "layout/lanes.hpp"
#include "layout/range.hpp"
#include "machine/threads.hpp"
#include "order/keys.hpp"
#include "order/shortlist.hpp"

namespace opdock::cpu {
namespace {

template <class Key>
class SortKernel final : public sdk::Prepared {
 public:
  SortKernel(const sdk::Invocation& call, int64_t axis, bool descending,
             sdk::Preparation& preparation)
      : lanes_({call.operand(0), call.output(0), call.output(1)}, axis),
        kept_(call.output(0).extent(axis)),
        flip_(descending ? ~Key{0} : 0),
        read_keys_(find_read_keys<Key>(call.operand(0).dtype())),
        write_(visit_dtype(call.operand(0).dtype(),
                           [](auto type) { return &write_lane<sizeof(type)>; })) {
    const int64_t extent = lanes_.along.extent;
    const int64_t lane_count = lanes_.starts.size();
    threads_ = threads_for((extent + 8 * kept_) * lane_count, call.threads());
    // Joining the threads' results must be a small part of the work.
    shares_lanes_ = lane_count < threads_ && extent / threads_ / 16 >= kept_;
    if (!shares_lanes_) threads_ = static_cast<int>(std::clamp<int64_t>(lane_count, 1, threads_));
    capacity_ = List::capacity_for(kept_, extent) + (shares_lanes_ ? threads_ * kept_ : 0);
    preparation.request_workspace(sizeof(Entry) * threads_ * part_size());
  }

  void run(const sdk::Invocation& call) const override {
    if (shares_lanes_) {
      for (int64_t lane = 0; lane < lanes_.starts.size(); ++lane)
        rank_together(call, lanes_.starts.at(lane));
      return;
    }
    parallel_for(threads_, lanes_.starts.size(), [&](int64_t begin, int64_t end, int part) {
      for (int64_t lane = begin; lane < end; ++lane) {
        const Offsets start = lanes_.starts.at(lane);
        write_(call, start, lanes_.along,
               shortlist_of(call, start, {0, lanes_.along.extent}, part).finish());
      }
    });
  }

 private:
  using List = Shortlist<Key>;
  using Entry = Ranked<Key>;

  /// The entries of one thread, with a gap that keeps it out of the next one's cache lines.
  int64_t part_size() const { return 2 * capacity_ + 8; }
  Entry* memory_of(const sdk::Invocation& call, int64_t part) const {
    return call.workspace<Entry>() + part * part_size();
  }

  List shortlist_of(const sdk::Invocation& call, const Offsets& start, Range range,
                    int64_t part) const {
    constexpr int64_t block = 256;
    const int64_t stride = lanes_.along.strides[0];
    const std::byte* x = call.operand(0).data() + start[0];
    List list(kept_, memory_of(call, part), capacity_);
    Key keys[block];
    for (int64_t first = range.begin; first < range.end; first += block) {
      const int64_t count = std::min(block, range.end - first);
      read_keys_(keys, x + first * stride, stride, count, flip_);
      list.offer(keys, count, first);
    }
    return list;
  }

  /// Each thread ranks a piece of one lane.
  void rank_together(const sdk::Invocation& call, const Offsets& start) const {
    parallel_for(threads_, threads_, [&](int64_t begin, int64_t end, int /*part*/) {
      for (int64_t piece = begin; piece < end; ++piece)
        shortlist_of(call, start, Range{0, lanes_.along.extent}.part(piece, threads_), piece)
            .finish();
    });
    List joined(kept_, memory_of(call, 0), capacity_);
    for (int piece = 0; piece < threads_; ++piece)
      joined.append({memory_of(call, piece), static_cast<size_t>(kept_)});
    write_(call, start, lanes_.along, joined.finish());
  }

  template <size_t size>
  static void write_lane(const sdk::Invocation& call, const Offsets& start, Axis along,
                         std::span<const Entry> ranked) {
    const std::byte* x = call.operand(0).data() + start[0];
    std::byte* values = call.output(0).data() + start[1];
    std::byte* indices = call.output(1).data() + start[2];
    for (int64_t i = 0; i < std::ssize(ranked); ++i) {
      const int64_t index = ranked[i].index();
      std::memcpy(values + i * along.strides[1], x + index * along.strides[0], size);
      std::memcpy(indices + i * along.strides[2], &index, sizeof(index));
    }
  }

  Lanes lanes_;
  int64_t kept_;
  Key flip_;
  ReadKeys<Key> read_keys_;
  decltype(&write_lane<1>) write_;
  int threads_;
  /// Whether all threads work on one lane at a time, since there are too few for one each.
  bool shares_lanes_;
  int64_t capacity_;
};

std::unique_ptr<sdk::Prepared> make_sort(const sdk::Invocation& call, int64_t axis, bool descending,
                                         sdk::Preparation& preparation) {
  const sdk::Operand x = call.operand(0);
  if (size_of(x.dtype()) <= sizeof(uint32_t) && x.extent(axis) <= UINT32_MAX)
    return std::make_unique<SortKernel<uint32_t>>(call, axis, descending, preparation);
  return std::make_unique<SortKernel<uint64_t>>(call, axis, descending, preparation);
}

}  // namespace

namespace kernels {

std::unique_ptr<sdk::Prepared> sort(const sdk::SortArgs& args, sdk::Preparation& preparation) {
  return make_sort(args, args.axis(), args.descending(), preparation);
}

std::unique_ptr<sdk::Prepared> top_k(const sdk::TopKArgs& args, sdk::Preparation& preparation) {
  return make_sort(args, args.axis(), args.largest(), preparation);
}

}  // namespace kernels
}  // namespace opdock::cpu
