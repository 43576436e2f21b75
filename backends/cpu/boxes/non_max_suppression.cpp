// Non-maximum suppression. A heap gives the candidates, since the limit often leaves most unseen.
#include <algorithm>
#include <cmath>

#include "kernels/boxes.hpp"
#include "machine/threads.hpp"

namespace opdock::cpu {
namespace {

struct Rectangle {
  Rectangle(const float* corners, int64_t step)
      : top(std::min(corners[0], corners[2 * step])),
        left(std::min(corners[step], corners[3 * step])),
        bottom(std::max(corners[0], corners[2 * step])),
        right(std::max(corners[step], corners[3 * step])),
        area(std::abs(corners[0] - corners[2 * step]) *
             std::abs(corners[step] - corners[3 * step])) {}

  float top;
  float left;
  float bottom;
  float right;
  /// NaN if any corner has one.
  float area;
};

/// Each field lies side by side for a group of boxes, so that vectors compare a box with a group.
class KeptBoxes {
 public:
  int64_t size() const { return size_; }

  void add(const Rectangle& box) {
    const int64_t i = size_++ % group_size;
    if (i == 0) groups_.emplace_back();
    Group& group = groups_.back();
    group.top[i] = box.top;
    group.left[i] = box.left;
    group.bottom[i] = box.bottom;
    group.right[i] = box.right;
    group.area[i] = box.area;
  }

  bool overlap_more_than(float most, const Rectangle box) const {
    int64_t rest = size_;
    for (const Group& group : groups_) {
      const auto count = static_cast<int>(std::min<int64_t>(rest, group_size));
      rest -= count;
      int found = 0;
#pragma omp simd reduction(| : found)
      for (int i = 0; i < group_size; ++i) {
        const auto least = [](float a, float b) { return b < a ? b : a; };
        const auto largest = [](float a, float b) { return a < b ? b : a; };
        const float height = least(group.bottom[i], box.bottom) - largest(group.top[i], box.top);
        const float width = least(group.right[i], box.right) - largest(group.left[i], box.left);
        const float common = height * width;
        const float share = common / (group.area[i] + box.area - common);
        const float overlap = ((height <= 0) | (width <= 0)) ? 0 : share;
        found |= static_cast<int>(overlap > most) & static_cast<int>(i < count);
      }
      if (found != 0) return true;
    }
    return false;
  }

 private:
  static constexpr int group_size = 16;

  struct Group {
    float top[group_size];
    float left[group_size];
    float bottom[group_size];
    float right[group_size];
    float area[group_size];
  };

  std::vector<Group> groups_;
  int64_t size_ = 0;
};

struct Candidate {
  float score;
  int64_t box;

  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

void keep_boxes(const sdk::NonMaxSuppressionArgs& args, int64_t image, int64_t kind,
                std::vector<int64_t>& rows) {
  const sdk::Operand boxes = args.boxes();
  const sdk::Operand scores = args.scores();
  const float* threshold = args.score_threshold() ? args.score_threshold().data<float>() : nullptr;
  const float* lane = scores.data<float>() + image * scores.stride(0) + kind * scores.stride(1);
  std::vector<Candidate> candidates(scores.extent(2));
  size_t count = 0;
  for (int64_t box = 0, stride = scores.stride(2); box < std::ssize(candidates); ++box) {
    const float score = lane[box * stride];
    candidates[count] = {score, box};
    count += static_cast<size_t>(threshold != nullptr ? score > *threshold : !std::isnan(score));
  }
  candidates.resize(count);
  std::make_heap(candidates.begin(), candidates.end());

  const auto most = static_cast<float>(args.max_overlap());
  KeptBoxes kept;
  for (; !candidates.empty() && kept.size() < args.limit(); candidates.pop_back()) {
    std::pop_heap(candidates.begin(), candidates.end());
    const int64_t box = candidates.back().box;
    const Rectangle next(boxes.data<float>() + image * boxes.stride(0) + box * boxes.stride(1),
                         boxes.stride(2));
    if (kept.overlap_more_than(most, next)) continue;
    kept.add(next);
    rows.insert(rows.end(), {image, kind, box});
  }
}

}  // namespace

void kernels::non_max_suppression(const sdk::NonMaxSuppressionArgs& args) {
  const sdk::Operand scores = args.scores();
  const int64_t lanes = scores.element_count() == 0 ? 0 : scores.extent(0) * scores.extent(1);
  const int threads = threads_for(scores.element_count(), args.threads());
  std::vector<std::vector<int64_t>> rows(threads);
  parallel_for(threads, lanes, [&](int64_t begin, int64_t end, int part) {
    for (int64_t lane = begin; lane < end; ++lane)
      keep_boxes(args, lane / scores.extent(1), lane % scores.extent(1), rows[part]);
  });
  int64_t count = 0;
  for (const std::vector<int64_t>& own : rows) count += std::ssize(own) / 3;
  auto* out = args.allocate_output(0, {count, 3}).data<int64_t>();
  for (const std::vector<int64_t>& own : rows) out = std::ranges::copy(own, out).out;
}

}  // namespace opdock::cpu
