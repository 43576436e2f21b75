// attention, for a panel of queries and a block of keys at a time, so that the memory needed does
// not depend on the number of either. See Note [Queries in lanes].
#include "kernels/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "layout/loop_nest.hpp"
#include "machine/threads.hpp"
#include "simd/attention_loops.hpp"
#include "simd/copy_tile.hpp"

namespace opdock::cpu {
namespace {

/// Also what bounds the rounding error of a sum over keys, since blocks are added in f64.
constexpr int64_t keys_per_block = 128;
static_assert(keys_per_block % score_padding == 0);

constexpr float hidden_score = -std::numeric_limits<float>::infinity();

/// An operand as a matrix for each sample and head. Strides are in elements.
template <class T>
struct Heads {
  explicit Heads(sdk::Operand operand) {
    if (!operand || operand.element_count() == 0) return;
    data = operand.data<T>();
    for (int axis = 0; axis < 4; ++axis) {
      strides[axis] = operand.extent(axis) == 1 ? 0 : operand.stride(axis);
    }
  }

  T* row(int64_t sample, int64_t head, int64_t index) const {
    return data + sample * strides[0] + head * strides[1] + index * strides[2];
  }
  /// For copying between some rows and the columns of a panel.
  TileStrides transposed() const { return {strides[3] * size, strides[2] * size}; }

  static constexpr int64_t size = sizeof(T);
  T* data = nullptr;
  std::array<int64_t, 4> strides{};
};

/// Neighbouring queries of one head.
struct Queries {
  int64_t sample;
  int64_t head;
  int64_t first;
  int64_t count;
};

/// A mask or bias, as a panel. What the panel holds already is not copied again, so one that only
/// depends on the key is copied once.
template <class T>
class ScorePanel {
 public:
  explicit ScorePanel(sdk::Operand operand) : whole_(operand) {}

  const T* load(const Queries& queries, int64_t first_key, int64_t keys, int64_t width) {
    if (whole_.data == nullptr) return nullptr;
    const T* source = place(queries, 0, first_key);
    const TileShape shape{keys, queries.count};
    if (source != source_ || shape != shape_) {
      copy_tile_(reinterpret_cast<std::byte*>(panel_), {width * whole_.size, whole_.size},
                 reinterpret_cast<const std::byte*>(source), whole_.transposed(), shape);
      source_ = source;
      shape_ = shape;
    }
    return panel_;
  }

  bool holds(T value, const Queries& queries, int64_t lane, int64_t key) const {
    return whole_.data != nullptr && *place(queries, lane, key) == value;
  }

 private:
  const T* place(const Queries& queries, int64_t lane, int64_t key) const {
    return whole_.row(queries.sample, queries.head, queries.first + lane) + key * whole_.strides[3];
  }

  alignas(64) T panel_[keys_per_block * widest_query_panel];
  Heads<const T> whole_;
  CopyTile copy_tile_ = find_copy_tile(sizeof(T));
  const T* source_ = nullptr;
  TileShape shape_;
};

/// Multiplies each column of a panel by a factor of its own.
void scale_columns(float* panel, int64_t rows, int64_t width, const float* factors) {
  if (width == 1) {
    const float factor = factors[0];
#pragma omp simd
    for (int64_t row = 0; row < rows; ++row) panel[row] *= factor;
    return;
  }
  for (int64_t row = 0; row < rows; ++row, panel += width) {
#pragma omp simd
    for (int64_t lane = 0; lane < width; ++lane) panel[lane] *= factors[lane];
  }
}

/// One thread's share of a call.
class Attender {
 public:
  static int64_t workspace_bytes(const sdk::AttentionArgs& args) {
    constexpr int64_t row_bytes = widest_query_panel * sizeof(float);
    return (args.query().extent(3) + 3 * args.value().extent(3)) * row_bytes;
  }

  Attender(const sdk::AttentionArgs& args, std::byte* workspace)
      : bias_(args.bias()),
        mask_(args.mask()),
        args_(args),
        query_(args.query()),
        key_(args.key()),
        value_(args.value()),
        out_(args.out()),
        size_(args.query().extent(3)),
        value_size_(args.value().extent(3)),
        heads_per_group_(args.query().extent(1) / args.key().extent(1)),
        elements_(reinterpret_cast<float*>(workspace)),
        sums_(elements_ + size_ * widest_query_panel),
        long_sums_(reinterpret_cast<double*>(sums_ + value_size_ * widest_query_panel)) {}

  void attend(const Queries& queries, const AttentionLoops& loops) {
    const int64_t width = loops.width;
    load_queries(queries, width);
    // With this in place of -inf, a query that has seen no key yet has weights of 0.
    std::fill_n(largest_.begin(), width, std::numeric_limits<float>::lowest());
    const int64_t keys = keys_before_future(queries.first + queries.count - 1);
    if (keys <= keys_per_block) {
      attend_block(queries, 0, keys, loops);
    } else {
      attend_blocks(queries, keys, loops);
    }
    store_results(queries, width);
  }

 private:
  template <class T>
  using PerQuery = std::array<T, widest_query_panel>;

  int64_t keys_before_future(int64_t query) const {
    const int64_t keys = args_.key().extent(2);
    return args_.causal() ? std::clamp<int64_t>(query + args_.offset() + 1, 0, keys) : keys;
  }

  void load_queries(const Queries& queries, int64_t width) {
    if (queries.count < width) std::fill_n(elements_, size_ * width, 0.0F);
    const float* source = query_.row(queries.sample, queries.head, queries.first);
    copy_tile_(reinterpret_cast<std::byte*>(elements_), {width * query_.size, query_.size},
               reinterpret_cast<const std::byte*>(source), query_.transposed(),
               {size_, queries.count});
    PerQuery<float> scales;
    scales.fill(static_cast<float>(args_.scale()));
    scale_columns(elements_, size_, width, scales.data());
  }

  /// Leaves the block's weighted values in `sums_`, and the sum of its weights in `totals_`.
  void attend_block(const Queries& queries, int64_t first, int64_t keys,
                    const AttentionLoops& loops) {
    const int64_t width = loops.width;
    const int64_t group = queries.head / heads_per_group_;
    loops.multiply(
        scores_,
        {key_.row(queries.sample, group, first), keys, size_, key_.strides[2], key_.strides[3]},
        elements_);
    loops.change(scores_, keys,
                 {static_cast<float>(args_.softcap()), bias_.load(queries, first, keys, width),
                  mask_.load(queries, first, keys, width)});
    for (int64_t key = std::max(first, keys_before_future(queries.first)); key < first + keys;
         ++key) {
      const int64_t earlier_queries = key - args_.offset() - queries.first;
      std::fill_n(scores_ + (key - first) * width, earlier_queries, hidden_score);
    }
    loops.weigh(scores_, keys, largest_.data(), totals_.data());
    loops.multiply(sums_,
                   {value_.row(queries.sample, group, first), value_size_, keys, value_.strides[3],
                    value_.strides[2]},
                   scores_);
  }

  /// What earlier blocks gave fades whenever a later one has a larger score.
  void attend_blocks(const Queries& queries, int64_t keys, const AttentionLoops& loops) {
    const int64_t width = loops.width;
    const int64_t count = value_size_ * width;
    PerQuery<double> long_totals{};
    std::fill_n(long_sums_, count, 0.0);
    for (int64_t first = 0; first < keys; first += keys_per_block) {
      const PerQuery<float> before = largest_;
      attend_block(queries, first, std::min(keys_per_block, keys - first), loops);
      for (int64_t lane = 0; lane < queries.count; ++lane) {
        if (first != 0 && before[lane] != largest_[lane]) {
          const double fading = std::exp(static_cast<double>(before[lane]) - largest_[lane]);
          long_totals[lane] *= fading;
          for (int64_t i = lane; i < count; i += width) long_sums_[i] *= fading;
        }
        long_totals[lane] += totals_[lane];
      }
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) long_sums_[i] += sums_[i];
    }
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) sums_[i] = static_cast<float>(long_sums_[i]);
    for (int64_t lane = 0; lane < width; ++lane) {
      totals_[lane] = static_cast<float>(long_totals[lane]);
    }
  }

  bool sees_any_key(const Queries& queries, int64_t lane) const {
    const int64_t keys = keys_before_future(queries.first + lane);
    for (int64_t key = 0; key < keys; ++key) {
      if (!mask_.holds(0, queries, lane, key) && !bias_.holds(hidden_score, queries, lane, key))
        return true;
    }
    return false;
  }

  void store_results(const Queries& queries, int64_t width) {
    PerQuery<float> factors{};
    for (int64_t lane = 0; lane < queries.count; ++lane) {
      // A query that sees only scores of -inf gives NaN, as a softmax does.
      if (totals_[lane] != 0 || sees_any_key(queries, lane)) factors[lane] = 1 / totals_[lane];
    }
    scale_columns(sums_, value_size_, width, factors.data());
    float* target = out_.row(queries.sample, queries.head, queries.first);
    copy_tile_(reinterpret_cast<std::byte*>(target), out_.transposed(),
               reinterpret_cast<const std::byte*>(sums_), {width * out_.size, out_.size},
               {value_size_, queries.count});
  }

  alignas(64) float scores_[keys_per_block * widest_query_panel];
  ScorePanel<float> bias_;
  ScorePanel<uint8_t> mask_;
  sdk::AttentionArgs args_;
  Heads<const float> query_;
  Heads<const float> key_;
  Heads<const float> value_;
  Heads<float> out_;
  int64_t size_;
  int64_t value_size_;
  int64_t heads_per_group_;
  float* elements_;
  float* sums_;
  double* long_sums_;
  CopyTile copy_tile_ = find_copy_tile(sizeof(float));
  PerQuery<float> largest_{};
  PerQuery<float> totals_{};
};

class AttentionKernel final : public sdk::Prepared {
 public:
  AttentionKernel(const sdk::AttentionArgs& args, sdk::Preparation& preparation)
      : heads_(args.out().extent(1)),
        queries_(args.out().extent(2)),
        panels_per_head_(ceil_div(queries_, panel_.width)),
        panel_count_(args.out().extent(0) * heads_ * panels_per_head_) {
    // A panel costs about as much as four queries alone, each of which reads all keys and values.
    const double work = static_cast<double>(panel_count_ * std::min<int64_t>(queries_, 4)) *
                        static_cast<double>(args.key().extent(2)) *
                        static_cast<double>(args.key().extent(3) + args.value().extent(3));
    threads_ = threads_for(static_cast<int64_t>(std::min(work, 1e18)), args.threads());
    preparation.request_workspace(threads_ * Attender::workspace_bytes(args));
  }

  void run(const sdk::Invocation& call) const override {
    const sdk::AttentionArgs args(call);
    parallel_for(threads_, panel_count_, [&](int64_t begin, int64_t end, int part) {
      Attender attender(args, call.workspace() + part * Attender::workspace_bytes(args));
      for (int64_t index = begin; index < end; ++index) {
        const Queries queries = queries_of(index);
        if (queries.count > std::max<int64_t>(panel_.width / 4, 1)) {
          attender.attend(queries, panel_);
          continue;
        }
        for (int64_t i = 0; i < queries.count; ++i) {
          attender.attend({queries.sample, queries.head, queries.first + i, 1}, lone_);
        }
      }
    });
  }

 private:
  /// Early and late panels alternate, so that causal work is shared evenly.
  Queries queries_of(int64_t index) const {
    const int64_t matrix = index / panels_per_head_;
    const int64_t turn = index % panels_per_head_;
    const int64_t panel = turn % 2 == 0 ? turn / 2 : panels_per_head_ - 1 - turn / 2;
    const int64_t first = panel * panel_.width;
    return {matrix / heads_, matrix % heads_, first, std::min(panel_.width, queries_ - first)};
  }

  AttentionLoops panel_ = find_attention_loops(false);
  AttentionLoops lone_ = find_attention_loops(true);
  int64_t heads_;
  int64_t queries_;
  int64_t panels_per_head_;
  int64_t panel_count_;
  int threads_ = 1;
};

}  // namespace

std::unique_ptr<sdk::Prepared> kernels::attention(const sdk::AttentionArgs& args,
                                                  sdk::Preparation& preparation) {
  const int64_t size = args.out().extent(3);
  if (std::max(size, args.key().extent(3)) > 65536) sdk::decline("a head has over 65536 elements");
  if (args.softcap() != 0 && !(args.softcap() > 1e-30 && args.softcap() < 1e30))
    sdk::decline("the softcap is too near the ends of f32's range");
  if (preparation.outputs_are_free()) {
    // [batch, queries, heads, size], in which the heads can be joined by a view.
    const int64_t row = args.out().extent(1) * size;
    preparation.request_strides(args.out(), {args.out().extent(2) * row, size, row, 1});
  }
  return std::make_unique<AttentionKernel>(args, preparation);
}

}  // namespace opdock::cpu
